"""Parses the outcomes, flags, lists and numbers in table cells."""

import ast
import json
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any

from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.lib.text.cleaning import parse_json, squash
from memoryreview.vocabulary import Outcome

# What programs write where a value is missing.
_MISSING = {"", "-", "–", "—", "?", "n/a", "#n/a", "na", "nan", "nat", "none", "null", "nil", "\\n"}
_YES = {"true", "yes", "y", "t", "1", "1.0", "1,0", "✓", "✔", "✅", "wahr", "vrai", "verdadero", "ja", "oui"}
_NO = {"false", "no", "n", "f", "0", "0.0", "0,0", "✗", "✘", "❌", "falsch", "faux", "falso", "nein", "non"}
_SUCCEEDED = {"success", "successful", "succeeded", "pass", "passed", "correct", "resolved", "solved"}
_FAILED = {"failure", "fail", "failed", "unsuccessful", "incorrect", "wrong", "unresolved", "unsolved"}
_OUTCOMES = {
    **dict.fromkeys({*_SUCCEEDED, *_YES, "ok"}, Outcome.SUCCESS),
    **dict.fromkeys({*_FAILED, *_NO, "error"}, Outcome.FAILURE),
    **dict.fromkeys({*_MISSING, "unknown"}, Outcome.UNKNOWN),
}
# These say how a run ended, but not whether it did its task.
_UNDECIDED = {
    *("partial", "pending", "running", "skipped", "cancelled", "canceled", "timeout", "timed out"),
    *("done", "complete", "completed", "finished", "submitted", "escalated"),
}
_MAX_LITERAL_LENGTH = 1_000_000

_NUMBER_PATTERNS = {
    ".": re.compile(r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,2})?"),
    ",": re.compile(r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?|,\d+)(?:[eE][-+]?\d{1,2})?"),
}
_GROUPING = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))|\s*%$")


def _normalise(text: str) -> str:
    # U+FE0F is the invisible character that makes "✔" an emoji.
    return squash(unicodedata.normalize("NFKC", text)).rstrip(".!\ufe0f")


def is_missing(text: str) -> bool:
    return text.lower() in _MISSING


def is_verdict(text: str) -> bool:
    """Return whether the text can only be an outcome. "Yes" may be an answer, and 0 an exit code."""
    return _normalise(text) in _SUCCEEDED | _FAILED


def parse_outcome(text: str) -> Outcome | None:
    """Return the outcome, or None for a word such as "timeout" that is neither success nor failure."""
    word = _normalise(text)
    if word not in _OUTCOMES and word not in _UNDECIDED:
        raise Invalid(f"{text[:60]!r} is not an outcome. Write success, failure or unknown.")
    return _OUTCOMES.get(word)


def parse_flag(value: Any) -> bool:
    word = _normalise(str(value))
    if word not in _YES | _NO | _MISSING | {"x"}:
        raise Invalid(f"{word[:60]!r} is neither yes nor no.", field="guard")
    return word in _YES or word == "x"


def parse_tags(value: Any) -> Any:
    if isinstance(value, str) and isinstance(value := parse_literal(value), str):
        return [tag.strip() for tag in re.split(r"[,;|\n]", value) if tag.strip()]
    return value


def parse_literal(text: str) -> Any:
    """Parse a list or object written as JSON, or as Python by pandas. Return other text unchanged."""
    if not text.startswith(("[", "{")):
        return text
    with suppress(Refusal):
        return parse_json(text)
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError, Refusal):
        if len(text) <= _MAX_LITERAL_LENGTH:
            return parse_json(json.dumps(ast.literal_eval(text)))
    return text


def parse_metadata(cell: Any) -> dict[str, Any]:
    value = parse_literal(cell) if isinstance(cell, str) else cell
    return value if isinstance(value, dict) else {"metadata": value} if value else {}


def is_conversation(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(m, dict) and "role" in m for m in value)


def parse_number(text: str, decimal_mark: Callable[[], str | None]) -> float:
    """Parse a number. `decimal_mark` is called only if it is ambiguous, and returns ".", "," or None."""
    possible = _possible_values(text)
    if not possible:
        raise Invalid(f"{text[:60]!r} is not a number.")
    if len(set(possible.values())) == 1:
        return possible.popitem()[1]
    if chosen := decimal_mark():
        return possible[chosen]
    small, large = sorted(possible.values())
    raise Invalid(f"{text!r} could be {small:g} or {large:g}. Write it as {small:.4f} or as {large:g}.")


def decimal_marks_in(values: Iterable[str]) -> set[str]:
    """Return the decimal marks used by a column's unambiguous numbers."""
    return {next(iter(possible)) for value in values if len(possible := _possible_values(value)) == 1}


def _possible_values(text: str) -> dict[str, float]:
    text = unicodedata.normalize("NFKC", text)
    bare, scale = _GROUPING.sub("", text).replace("−", "-"), 100 if text.endswith("%") else 1
    return {
        mark: float(Decimal(bare.replace("," if mark == "." else ".", "").replace(",", ".")) / scale)
        for mark, pattern in _NUMBER_PATTERNS.items()
        if len(bare) < 100 and pattern.fullmatch(bare)
    }
