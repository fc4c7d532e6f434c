"""Scores an answer against the expected one, without a model.

A wrong or unreadable answer scores 0. A case that cannot be graded raises instead, because a 0 would count as
evidence.
"""

import math
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from typing import Any

import regex

from memoryreview.lib.errors import Invalid
from memoryreview.lib.text.cleaning import parse_json, squash

PATTERN_SECONDS = 1.0

_NUMBER = regex.compile(
    r"""
    (?<![A-Za-z_\d\#]) (?<!\d[.,]) (?<![A-Za-z]-)  # Not the tail of a name such as A17, #17 or RMA-17.
    (?P<minus>[-−])?
    (?: (?:[A-Z]{1,2}(?=\$))? (?P<currency>\p{Sc}) [ ]? (?P<minus>[-−])? )?
    (?P<digits> (?: \d{1,3}(?:,\d{3})+(?!\d) | \d++ ) (?:\.\d++)? | (?<!\.)\.\d++ )
    (?P<exponent>[eE][-+]?\d{1,3}(?!\d))?
    (?P<currency>[ ]?\p{Sc}(?![ ]?\d))?
    """,
    regex.VERBOSE,
)
_UNREADABLE = object()


class GradingError(Exception):
    """The fault is in the case or the grader, and not in the answer."""


def grade(grader: str, output: str, expected: Any, *, tolerance: float = 0.0) -> float:
    if grader not in GRADERS:
        raise GradingError(f"There is no grader called {grader!r}. Choose from {', '.join(GRADERS)}.")
    if expected is None:
        raise GradingError(f"The {grader} grader needs an expected answer, and this case has none.")
    match expected:
        case {"any_of": [_, *_] as answers} if len(expected) == 1:
            return float(any(GRADERS[grader](output, each, tolerance) for each in answers))
    return float(GRADERS[grader](output, expected, tolerance))


def is_rubric(expected: Any) -> bool:
    """Return whether this describes a good answer for the judge, and is no answer itself."""
    return isinstance(expected, dict) and expected.keys() == {"rubric"}


def read_json(text: str) -> Any:
    """Parse the text as JSON, or else the code fence in it. Raise Invalid if neither parses."""
    try:
        return parse_json(text)
    except Invalid:
        # From the first fence to the last, since a string in the JSON may itself hold one.
        fenced = text.partition("```")[2].rpartition("```")[0]
        return parse_json(regex.sub(r"(?i)^ *json[c5]?", "", fenced))


def _exact(output: str, expected: Any, tolerance: float) -> bool:
    if isinstance(expected, str):
        return squash(output) == squash(expected)
    return _same(_folded(_json_in(output.lower())), _folded(expected))


def _contains(output: str, expected: Any, tolerance: float) -> bool:
    phrases = expected if isinstance(expected, list) else [expected]
    if not phrases or not all(_is_number(phrase) or _is_text(phrase) for phrase in phrases):
        raise GradingError("The contains grader expects a phrase, or a list of phrases, none of them empty.")
    said = squash(output)
    return all(squash(str(phrase)) in said for phrase in phrases)


def _regex(output: str, expected: Any, tolerance: float) -> bool:
    if not _is_text(expected):
        raise GradingError("The regex grader expects a pattern, written as text.")
    try:
        return regex.search(expected, output.strip(), timeout=PATTERN_SECONDS) is not None
    except TimeoutError as error:
        raise GradingError(f"The pattern ran for more than {PATTERN_SECONDS:g} s. Simplify it.") from error
    except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
        raise GradingError(f"The pattern is not a valid regular expression: {error}.") from error


def _number(output: str, expected: Any, tolerance: float) -> bool:
    if not 0 <= tolerance < math.inf:
        raise GradingError("The tolerance must be a number, 0 or more.")
    wanted = _expected_number(expected)
    found = list(_NUMBER.finditer(output))
    # Only one number counts, or an answer that listed every guess would be right. Take the last, since
    # working comes before its result, and prefer money, as in "$40 within 5 days".
    chosen = [match for match in found if match["currency"]] or found
    margin = Decimal(str(tolerance))
    return bool(chosen) and wanted - margin <= _value(chosen[-1]) <= wanted + margin


def _expected_number(expected: Any) -> Decimal:
    # Decimal, because in floats 1.1 is further than 0.1 from 1.
    if _is_number(expected):
        return Decimal(str(expected))
    found = list(_NUMBER.finditer(expected)) if isinstance(expected, str) else []
    if len(found) != 1:
        raise GradingError("The number grader expects one number.")
    return _value(found[0])


def _value(match: "regex.Match[str]") -> Decimal:
    sign = "-" if match["minus"] else ""
    try:
        return Decimal(sign + match["digits"].replace(",", "") + (match["exponent"] or ""))
    except InvalidOperation:
        # Digits from a newer Unicode than Python knows. This is within no margin.
        return Decimal("Infinity")


def _json(output: str, expected: Any, tolerance: float) -> bool:
    answer = _json_in(output)
    # A form or a spreadsheet can give the expected JSON only as text.
    return _same(answer, expected) or (isinstance(expected, str) and _same(answer, _json_in(expected)))


def _json_in(text: str) -> Any:
    try:
        return read_json(text)
    except Invalid:
        return _UNREADABLE


def _same(left: Any, right: Any) -> bool:
    """Compare as JSON does: 1 equals 1.0, but does not equal true as it would in Python."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_same(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_same, left, right))
    return left is not _UNREADABLE and isinstance(left, bool) == isinstance(right, bool) and left == right


def _folded(value: Any) -> Any:
    if isinstance(value, dict):
        return {squash(key): _folded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_folded(item) for item in value]
    return squash(value) if isinstance(value, str) else value


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


GRADERS: dict[str, Callable[[str, Any, float], bool]] = {
    "exact": _exact,
    "contains": _contains,
    "regex": _regex,
    "number": _number,
    "json": _json,
}
