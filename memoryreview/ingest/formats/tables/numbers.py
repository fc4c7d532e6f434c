"""Reads a number with a decimal point or a decimal comma, and refuses to guess which."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal

from memoryreview.lib.errors import Invalid

_SPELLINGS = {
    ".": re.compile(r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,2})?"),
    ",": re.compile(r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?|,\d+)(?:[eE][-+]?\d{1,2})?"),
}
_GROUPING = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))|\s*%$")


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
