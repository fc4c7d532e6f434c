"""Gets JSON values out of a file, and reads their parts without trusting their shape."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from memoryreview.ingest.formats.tables.dates import Ambiguous, read_time
from memoryreview.ingest.source import Source
from memoryreview.ingest.text_files import numbered_lines, parsed
from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.lib.text.cleaning import parse_json

Json = dict[str, Any]

# Far above an episode's limit: inline images and repeated prompts are taken out after parsing.
_LONGEST_LINE = 200 * limits.MB
_RANDOM = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|(?<![^_-])[A-Za-z0-9]{20,}$")
_EARLIEST_UNIX_TIME = 1e9


def top_level(source: Source) -> Iterator[tuple[str, Any]]:
    """Each top-level value with its place, arrays left whole. JSON Lines are streamed."""
    first = next(_lines(source.unwatched()), None)
    if first and isinstance(first[1], Refusal):
        return source.documents()
    return _lines(source)


def records(source: Source) -> Iterator[tuple[str, Any]]:
    """As `top_level`, but the items of an array are streamed one by one."""
    return source.objects() if source.head.lstrip().startswith("[") else top_level(source)


def _lines(source: Source) -> Iterator[tuple[str, Any]]:
    with source.text() as text:
        for number, line in numbered_lines(text):
            if line.strip():
                yield f"{source.name}, line {number}", parsed(line, number, _LONGEST_LINE)


def opens_with(source: Source, *keys: str) -> bool:
    """Whether these keys occur early on. It recognises what is too large to sample, or is cut short."""
    unsampled = source.looks_like_json and not source.sample
    return unsampled and all(re.search(rf'"{key}"\s*:', source.head) for key in keys)


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def as_word(value: Any) -> str:
    """An id or a name, which some writers give as a number."""
    return str(value).strip() if type(value) in (str, int) else ""


def as_number(value: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        return number if type(value) is not bool and math.isfinite(number := float(value)) else None
    return None


def as_time(value: Any, date_order: str | None = None) -> datetime | None:
    """None for what is no time at all. A date that could be read in two ways is refused."""
    # In a log, a small number called "time" is a duration, not a spreadsheet's count of days.
    if type(value) not in (str, int, float) or 0 < (as_number(value) or 0) < _EARLIEST_UNIX_TIME:
        return None
    try:
        return read_time(str(value), lambda: date_order)
    except Ambiguous:
        raise
    except Invalid:
        return None


def unquoted(value: Any) -> Any:
    """Loggers and data sets often hold JSON in a string."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(Refusal):
            return parse_json(value)
    return value


def dig(value: Any, *path: str) -> Any:
    for key in path:
        value = as_object(value).get(key)
    return value


def first_of(record: Mapping[str, Any], *keys: str) -> Any:
    return next((record[key] for key in keys if record.get(key) not in (None, "")), None)


def objects_in(record: Json, key: str) -> list[Json]:
    """A list that the format requires, so that any other shape is refused."""
    items = record.get(key)
    if not isinstance(items, list):
        raise Invalid("This must be a list." if key in record else "This field is required.", field=key)
    for position, item in enumerate(items):
        if not isinstance(item, dict):
            raise Invalid("This must be a JSON object.", field=f"{key}.{position}")
    return items


def picked(record: Mapping[str, Any], *keys: str) -> Json:
    return filled({key: record.get(key) for key in keys})


def without(record: Mapping[str, Any], *keys: str) -> Json:
    return {key: value for key, value in record.items() if key not in keys}


def filled(record: Mapping[str, Any]) -> Json:
    return {key: value for key, value in record.items() if value not in (None, "", [], {})}


def if_unique(value: Any) -> str:
    """The id if it is a random one. Another file may well have its own "1" or "request-1"."""
    return as_word(value) if _RANDOM.search(as_word(value)) else ""
