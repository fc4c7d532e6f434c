"""Pages show and accept times in the reader's time zone, which the browser sends in a cookie."""

import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from django.http import HttpRequest
from django.utils import timezone

_COOKIE = "memoryreview_timezone"
_LOCAL_TIME = re.compile(r"\d{4}-\d\d-\d\d(?P<minute>[T ]\d\d:\d\d(?P<second>:\d\d)?)?", re.ASCII)
# The fields that take a time. One that ends a period includes the whole of its last day, minute or second.
_STARTS, _ENDS = ("since", "start", "good"), ("until", "as_of", "end", "bad")


def zone_of(request: HttpRequest) -> tzinfo:
    with suppress(LookupError, ValueError, OSError):
        return ZoneInfo(unquote(request.COOKIES[_COOKIE]))
    return UTC


def to_local(moment: datetime) -> datetime:
    # The last hours of the year 9999, which some programs send for "never", exist only in UTC.
    with suppress(OverflowError):
        return timezone.localtime(moment)
    return moment


def format_time(moment: datetime, *, seconds: bool = False) -> str:
    return to_local(moment).strftime("%Y-%m-%d %H:%M:%S %Z" if seconds else "%Y-%m-%d %H:%M %Z")


def with_zones(typed: dict[str, str | None]) -> dict[str, str | None]:
    """Return a form's values, with the reader's UTC offset added to each time that has none."""
    return {name: _zoned(name, value) if value else value for name, value in typed.items()}


def _zoned(name: str, text: str) -> str:
    if name in (*_STARTS, *_ENDS) and (match := _LOCAL_TIME.fullmatch(text.strip())):
        rest = ".999999" if match["second"] else ":59.999999" if match["minute"] else " 23:59:59.999999"
        with suppress(ValueError):
            return timezone.make_aware(datetime.fromisoformat(match[0] + rest * (name in _ENDS))).isoformat()
    return text
