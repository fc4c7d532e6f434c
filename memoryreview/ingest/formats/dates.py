"""Parses dates and times in their common spellings, and never guesses which number is the month."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import lru_cache

from dateutil import parser

from memoryreview.lib.errors import Invalid

_NUMERIC = re.compile(r"(\d{1,4}) ?([-/.年]) ?(\d{1,2}) ?[-/.月] ?(\d{1,4})[.日]?")
_CLOCK = re.compile(
    r"(?:(?<=\d)T|\bat |(?<![\d:]))(?P<hour>\d{1,2})(?::(?P<minute>\d\d)|(?= ?[ap]\.?m\b))"
    r"(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)? ?(?:(?P<half>[ap])\.?m\b\.?)? ?"
    r"(?P<zone>(?-i:Z|[A-Z]{3,4})\b)? ?(?:(?P<sign>[-+])(?P<hours>\d{1,2}):?(?P<minutes>\d\d)?)?"
    r"(?: UTC| \([\w ]+\))?",
    re.IGNORECASE,
)
# Hours from UTC. CST, IST and BST are missing because each names several zones.
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "JST": 9}
_ZONES |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_MAX_LENGTH = 80


class AmbiguousDate(Invalid):
    """Raised for a date that is valid both day first and month first."""


def read_time(text: str, order: Callable[[], str | None] = lambda: None) -> datetime:
    """Parse a time into UTC. `order` is called only if it is ambiguous, and returns "dmy", "mdy" or None."""
    try:
        moment = _parse(" ".join(text[:_MAX_LENGTH].split()), order)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, ArithmeticError, OSError) as error:
        raise Invalid(f"{text[:_MAX_LENGTH]!r} is not a date. Write it as 2026-03-01T09:30:00Z.") from error


def detect_order(values: Iterable[str]) -> str | None:
    """Return "dmy" or "mdy" if some of a column's dates show the order and none disagrees."""
    orders = set()
    for value in values:
        if (found := _NUMERIC.search(value[:_MAX_LENGTH])) and len(found[1]) <= 2:
            orders.add(_evident_order(int(found[1]), int(found[3])))
    orders.discard(None)
    return orders.pop() if len(orders) == 1 else None


def _evident_order(first: int, second: int) -> str | None:
    return "dmy" if first > 12 else "mdy" if second > 12 else None


def _parse(text: str, order: Callable[[], str | None]) -> datetime:
    if re.fullmatch(r"(\d{5}|\d{10}|\d{13}|\d{16}|\d{19})([.,]\d+)?", text):
        return _from_number(text.replace(",", "."))
    with suppress(ValueError):
        return datetime.fromisoformat(text.upper())
    clock = _CLOCK.search(text)
    rest = f"{text[: clock.start()]} {text[clock.end() :]}" if clock else text
    day = _day(rest.strip(" ,").removesuffix("T"), order)
    return datetime.combine(day, _time_of_day(clock) if clock else time())


def _from_number(number: str) -> datetime:
    """Convert a spreadsheet's day number, or a Unix time in seconds, milli-, micro- or nanoseconds."""
    digits = len(number.partition(".")[0])
    if digits == 5:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(number) * 86_400))
    return datetime.fromtimestamp(float(number) / 10 ** (digits - 10), UTC)


def _day(text: str, order: Callable[[], str | None]) -> date:
    if not (found := _NUMERIC.fullmatch(text)):
        return _day_with_month_name(text)
    first, second, last = int(found[1]), int(found[3]), int(found[4])
    if len(found[1]) == 4:
        return date(first, second, last)
    if len(found[4]) not in (2, 4):
        raise ValueError(text)
    year = last if len(found[4]) == 4 else last + (2000 if last < 70 else 1900)
    chosen = _evident_order(first, second) or ("dmy" if first == second else order())
    # Wherever dates are written with dots, the day comes first.
    if chosen is None and found[2] != ".":
        raise AmbiguousDate(f"{text!r} could be day first or month first. Pass --date-order dmy or mdy.")
    return date(year, first, second) if chosen == "mdy" else date(year, second, first)


@lru_cache(maxsize=4096)
def _day_with_month_name(text: str) -> date:
    """Parse a date with a month name. dateutil fills in missing parts, so two defaults reveal any gap."""
    defaults = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 2, tzinfo=UTC))
    days = {parser.parse(text, default=default, ignoretz=True).date() for default in defaults}
    if len(days) > 1 or not re.search("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", text.lower()):
        raise ValueError(text)
    return days.pop()


def _time_of_day(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"].lower() == "p" else 0)
    microsecond = int((clock["fraction"] or "").ljust(6, "0")[:6])
    return time(hour, int(clock["minute"] or 0), int(clock["second"] or 0), microsecond, _zone(clock))


def _zone(clock: re.Match[str]) -> timezone:
    if clock["sign"]:
        offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
        return timezone(-offset if clock["sign"] == "-" else offset)
    if (name := clock["zone"] or "UTC") not in _ZONES:
        raise Invalid(
            f"{clock.string!r} is in an unclear time zone. Write an offset, such as +05:30, for {name}."
        )
    return timezone(timedelta(hours=_ZONES[name]))
