"""Reads a time however it is spelt, and refuses to guess which number is the month."""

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
_LONGEST = 80


class Ambiguous(Invalid):
    """The date is sound both day first and month first."""


def read_time(text: str, order: Callable[[], str | None] = lambda: None) -> datetime:
    """`order` answers "dmy", "mdy" or None. It is asked only about a date that needs it."""
    try:
        moment = _moment(" ".join(text[:_LONGEST].split()), order)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, ArithmeticError, OSError) as error:
        raise Invalid(f"{text[:_LONGEST]!r} is not a date. Write it as 2026-03-01T09:30:00Z.") from error


def order_shown(values: Iterable[str]) -> str | None:
    """The order of day and month in a column, if some of its dates show it and none disagrees."""
    shown = set()
    for value in values:
        if (found := _NUMERIC.search(value[:_LONGEST])) and len(found[1]) <= 2:
            shown.add(_evident_order(int(found[1]), int(found[3])))
    shown.discard(None)
    return shown.pop() if len(shown) == 1 else None


def _evident_order(first: int, second: int) -> str | None:
    return "dmy" if first > 12 else "mdy" if second > 12 else None


def _moment(text: str, order: Callable[[], str | None]) -> datetime:
    if re.fullmatch(r"(\d{5}|\d{10}|\d{13}|\d{16}|\d{19})([.,]\d+)?", text):
        return _counted(text.replace(",", "."))
    with suppress(ValueError):
        return datetime.fromisoformat(text.upper())
    clock = _CLOCK.search(text)
    rest = f"{text[: clock.start()]} {text[clock.end() :]}" if clock else text
    day = _day(rest.strip(" ,").removesuffix("T"), order)
    return datetime.combine(day, _time_of_day(clock) if clock else time())


def _counted(number: str) -> datetime:
    """A spreadsheet's count of days; or Unix time, in seconds or in any of its thousandths."""
    digits = len(number.partition(".")[0])
    if digits == 5:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(number) * 86_400))
    return datetime.fromtimestamp(float(number) / 10 ** (digits - 10), UTC)


def _day(text: str, order: Callable[[], str | None]) -> date:
    if not (found := _NUMERIC.fullmatch(text)):
        return _named_day(text)
    first, second, last = int(found[1]), int(found[3]), int(found[4])
    if len(found[1]) == 4:
        return date(first, second, last)
    if len(found[4]) not in (2, 4):
        raise ValueError(text)
    year = last if len(found[4]) == 4 else last + (2000 if last < 70 else 1900)
    chosen = _evident_order(first, second) or ("dmy" if first == second else order())
    # Wherever dates are written with dots, the day comes first.
    if chosen is None and found[2] != ".":
        raise Ambiguous(f"{text!r} could be day first or month first. Pass --date-order dmy or mdy.")
    return date(year, first, second) if chosen == "mdy" else date(year, second, first)


@lru_cache(maxsize=4096)
def _named_day(text: str) -> date:
    """One with its month in words. The parser fills in missing parts, which two defaults bring to light."""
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
