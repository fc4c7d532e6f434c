"""Reads the words and lists that cells hold."""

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
_NOTHING = {"", "-", "–", "—", "?", "n/a", "#n/a", "na", "nan", "nat", "none", "null", "nil", "\\n"}
_YES = {"true", "yes", "y", "t", "1", "1.0", "1,0", "✓", "✔", "✅", "wahr", "vrai", "verdadero", "ja", "oui"}
_NO = {"false", "no", "n", "f", "0", "0.0", "0,0", "✗", "✘", "❌", "falsch", "faux", "falso", "nein", "non"}
_SUCCEEDED = {"success", "successful", "succeeded", "pass", "passed", "correct", "resolved", "solved"}
_FAILED = {"failure", "fail", "failed", "unsuccessful", "incorrect", "wrong", "unresolved", "unsolved"}
_OUTCOMES = {
    **dict.fromkeys({*_SUCCEEDED, *_YES, "ok"}, Outcome.SUCCESS),
    **dict.fromkeys({*_FAILED, *_NO, "error"}, Outcome.FAILURE),
    **dict.fromkeys({*_NOTHING, "unknown"}, Outcome.UNKNOWN),
}
# These say how a run ended, but not whether it did its task.
_UNDECIDED = {
    *("partial", "pending", "running", "skipped", "cancelled", "canceled", "timeout", "timed out"),
    *("done", "complete", "completed", "finished", "submitted", "escalated"),
}
_LONGEST_LITERAL = 1_000_000

_SPELLINGS = {
    ".": re.compile(r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,2})?"),
    ",": re.compile(r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?|,\d+)(?:[eE][-+]?\d{1,2})?"),
}
_GROUPING = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))|\s*%$")


def _word(text: str) -> str:
    # The last is the invisible mark that asks for "✔" to be drawn as an emoji.
    return squash(unicodedata.normalize("NFKC", text)).rstrip(".!\ufe0f")


def is_missing(text: str) -> bool:
    return text.lower() in _NOTHING


def is_verdict(text: str) -> bool:
    """Whether it is an outcome under any header. "Yes" may be an answer, and 0 an exit code."""
    return _word(text) in _SUCCEEDED | _FAILED


def outcome(text: str) -> Outcome | None:
    """None for a word that leaves it open."""
    word = _word(text)
    if word not in _OUTCOMES and word not in _UNDECIDED:
        raise Invalid(f"{text[:60]!r} is not an outcome. Write success, failure or unknown.")
    return _OUTCOMES.get(word)


def flag(value: Any) -> bool:
    word = _word(str(value))
    if word not in _YES | _NO | _NOTHING | {"x"}:
        raise Invalid(f"{word[:60]!r} is neither yes nor no.", field="guard")
    return word in _YES or word == "x"


def tags(value: Any) -> Any:
    if isinstance(value, str) and isinstance(value := structure(value), str):
        return [tag.strip() for tag in re.split(r"[,;|\n]", value) if tag.strip()]
    return value


def structure(text: str) -> Any:
    """The list or object that a cell spells in JSON, or in Python as pandas writes it. Otherwise the text."""
    if not text.startswith(("[", "{")):
        return text
    with suppress(Refusal):
        return parse_json(text)
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError, Refusal):
        if len(text) <= _LONGEST_LITERAL:
            return parse_json(json.dumps(ast.literal_eval(text)))
    return text


def is_conversation(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(m, dict) and "role" in m for m in value)


def read_number(text: str, mark: Callable[[], str | None]) -> float:
    """`mark` answers the decimal mark, or None. It is asked only about a number that needs it."""
    readings = _readings(text)
    if not readings:
        raise Invalid(f"{text[:60]!r} is not a number.")
    if len(set(readings.values())) == 1:
        return readings.popitem()[1]
    if chosen := mark():
        return readings[chosen]
    small, large = sorted(readings.values())
    raise Invalid(f"{text!r} could be {small:g} or {large:g}. Write it as {small:.4f} or as {large:g}.")


def mark_shown(values: Iterable[str]) -> set[str]:
    """The decimal marks that some number in a column must be using."""
    return {next(iter(readings)) for value in values if len(readings := _readings(value)) == 1}


def _readings(text: str) -> dict[str, float]:
    text = unicodedata.normalize("NFKC", text)
    bare, scale = _GROUPING.sub("", text).replace("−", "-"), 100 if text.endswith("%") else 1
    return {
        mark: float(Decimal(bare.replace("," if mark == "." else ".", "").replace(",", ".")) / scale)
        for mark, spelling in _SPELLINGS.items()
        if len(bare) < 100 and spelling.fullmatch(bare)
    }
