"""Reads dates in English and Chinese, and decides whether some sources give a date."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import cached_property
from typing import NamedTuple

from memoryreview.evidence.checks.matching.patterns import MONTH, RELATIVE_DATE, THESE_DAYS, WEEKDAY, phrases

_MONTHS = [name[:3] for name in MONTH.split("|")]
_HAN_MONTHS = ["一", "二", "三", "四", "五", "六", "七", "八", "九", "十", "十一", "十二"]
_WEEKDAYS = {"mon": "一", "tue": "二", "wed": "三", "thu": "四", "fri": "五", "sat": "六", "sun": "[日天]"}
_YEAR = r"(?:19|20)\d\d"
_DAY = r"[0-3]?\d(?!\d|[:.,]\d)"
_NAME = rf"(?:{MONTH}|(?:{'|'.join(_MONTHS)}|sept)\b\.?)"
_ORDINAL = "(?:st|nd|rd|th)?"
_FORMS = [
    re.compile(rf"(?<![a-z\d]){form}", re.IGNORECASE | re.ASCII)
    for form in (
        rf"(?P<year>{_YEAR})[-/](?P<month>[01]?\d)[-/](?P<day>{_DAY})",
        rf"(?<!\.)(?P<day>[0-3]?\d)\.(?P<month>0?[1-9]|1[0-2])\.(?P<year>{_YEAR})(?!\.?\d)",
        rf"(?P<day>{_DAY}){_ORDINAL} (?:of )?(?P<month>{_NAME})(?![a-z])(?:,? (?P<year>{_YEAR})\b)?",
        rf"(?P<month>{_NAME}) (?:the )?(?P<day>{_DAY}){_ORDINAL}\b(?:,? (?P<year>{_YEAR})\b)?",
        rf"(?P<month>{_NAME}),? (?:of )?(?P<year>{_YEAR})\b",
        rf"""(?:(?P<year>{_YEAR}) ?年 ?)?(?P<month>[01]?\d|十?[一二]|[三四五六七八九十]) ?月"""
        rf"(?: ?(?P<day>{_DAY}) ?[日号])?",
        rf"(?:in|since|until|during) (?P<only>(?P<month>{MONTH})|(?P<year>{_YEAR})(?! ?[a-z]+s\b))\b",
        rf"(?P<year>{_YEAR}) ?年",
    )
]
_ANY_WEEKDAY = re.compile(rf"\b{WEEKDAY}s?\b", re.IGNORECASE)
_COUNTED = phrases(r"(?:in|for|after) (?:\w+ ){1,3}(?:day|week|month)s?", "[天周月][之以]?[前后]")
_YEARS_AWAY = phrases(r"years?|decades?|aged?|born|turn(?:ed|s)? \d+", "年|岁")
_MONTHS_AWAY = phrases(
    rf"years?|months?|weeks|\d+ days|quarter|season|spring|summer|autumn|fall|winter|{MONTH}",
    "年|月|季|周[前后]",
)
_NEAR_DAYS, _FAR_DAYS = 21, 400


class WrittenDate(NamedTuple):
    start: int
    end: int
    year: int | None
    month: int | None
    day: int | None


def find_dates(text: str) -> list[WrittenDate]:
    """Return the dates in the text, whole or partial, in order. The fullest reading of each is kept."""
    found = []
    for form in _FORMS:
        found += [_read(match) for match in form.finditer(text)]
        text = form.sub(lambda match: "\0" * len(match[0]), text)
    return sorted(found, key=lambda each: each.start)


def find_weekdays(text: str) -> Iterator[re.Match[str]]:
    return _ANY_WEEKDAY.finditer(text)


def _read(match: re.Match[str]) -> WrittenDate:
    parts = match.groupdict()
    year, day = (int(number) if (number := parts.get(name)) else None for name in ("year", "day"))
    start, end = match.span("only" if "only" in parts else 0)
    return WrittenDate(start, end, year, _month(parts.get("month")), day)


def _month(written: str | None) -> int | None:
    if not written:
        return None
    if written in _HAN_MONTHS:
        return _HAN_MONTHS.index(written) + 1
    return int(written) if written.isdigit() else _MONTHS.index(written[:3].lower()) + 1


class SourceDates:
    """The dates that sources give: in any spelling, or relative to the days on which they happened."""

    def __init__(self, text: str, days: Sequence[date]) -> None:
        """`text` must be in lower case."""
        self.text, self.days = text, days

    def gives(self, wanted: WrittenDate) -> bool:
        if self._is_within(wanted, 1) or (self._names(wanted) and self._gives_year(wanted.year)):
            return True
        if wanted.month is None and _YEARS_AWAY.search(self.text):
            # A count of years can give a year, but no day or month.
            return True
        # Turning "next Tuesday" into a date is what the one-off check asks for.
        return self._reach is not None and self._is_within(wanted, self._reach)

    def may_give(self, wanted: WrittenDate) -> bool:
        """Judge by the day's digits alone, for sources whose words for months and days are unknown."""
        # The first of a month is often spelled out, and "tomorrow" may be there unseen.
        if not wanted.day or wanted.day == 1 or self._is_within(wanted, _NEAR_DAYS):
            return True
        return bool(re.search(rf"(?<!\d)0?{wanted.day}(?!\d)", self.text))

    def gives_weekday(self, name: str) -> bool:
        short = name[:3].lower()
        implied = rf"\b{short}|(?:周|星期|礼拜){_WEEKDAYS[short]}|week ?(?:end|day)|周末|工作日|{_YEAR}-\d\d"
        if re.search(implied, self.text):
            return True
        # Any weekday can be worked out from a date or from "tomorrow", but not from another weekday.
        undated = _ANY_WEEKDAY.sub(" ", self.text)
        return any(d.day for d in self._dates) or any(p.search(undated) for p in (RELATIVE_DATE, THESE_DAYS))

    @cached_property
    def _dates(self) -> list[WrittenDate]:
        return find_dates(self.text)

    def _names(self, wanted: WrittenDate) -> bool:
        """Return whether the sources have its month and its day, as far as it has them."""
        if wanted.month is None or not 1 <= wanted.month <= len(_MONTHS):
            return True
        if any(wanted.month == each.month and wanted.day in (None, each.day) for each in self._dates):
            return True
        month, day = f"0?{wanted.month}", f"0?{wanted.day}" if wanted.day else r"\d{1,4}"
        if re.search(rf"(?<!\d)(?:{month}[-/.]{day}|{day}[-/.]{month})(?!\d)", self.text):
            return True
        # In a range, or in an answer to a question, the day stands apart from its month.
        named = any(wanted.month == each.month for each in self._dates) or re.search(
            rf"\b{MONTH.split('|')[wanted.month - 1]}\b", self.text
        )
        return bool(named and (not wanted.day or re.search(rf"(?<!\d){day}(?!\d)", self.text)))

    def _gives_year(self, year: int | None) -> bool:
        if year is None or re.search(rf"(?<!\d)(?:{year}|['/.]{year % 100:02})(?!\d)", self.text):
            return True
        # A date without a year is the last or the next such date.
        implied = any(each.month and not each.year for each in self._dates)
        return implied and any(abs(day.year - year) <= 1 for day in self.days)

    @cached_property
    def _reach(self) -> int | None:
        """Return how many days away the sources' relative dates can point, or None if they have none."""
        relative = [m[0] for each in (RELATIVE_DATE, THESE_DAYS, _COUNTED) for m in each.finditer(self.text)]
        if not relative and not re.search(f"{WEEKDAY}|(?:周|星期)[一二三四五六日天末]", self.text):
            return None
        return _FAR_DAYS if any(map(_MONTHS_AWAY.search, relative)) else _NEAR_DAYS

    def _is_within(self, wanted: WrittenDate, reach: int) -> bool:
        return any(abs((near - day).days) <= reach for day in self.days for near in _readings(wanted, day))


def _readings(wanted: WrittenDate, today: date) -> Iterator[date]:
    """Yield the days near `today` that a partial date could mean."""
    for year in (wanted.year,) if wanted.year else range(today.year - 1, today.year + 2):
        with suppress(ValueError):
            yield date(year, wanted.month or today.month, wanted.day or min(today.day, 28))
