"""Helpers that read parsed JSON without trusting its shape: any value may be missing or of any type."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from memoryreview.ingest.formats.dates import AmbiguousDate, read_time
from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.lib.text.cleaning import parse_json

Json = dict[str, Any]

_RANDOM_ID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|(?<![^_-])[A-Za-z0-9]{20,}$")
_JSON_START = re.compile(r'\s*[\[{"]')
_MAX_JSON_LAYERS = 3
_EARLIEST_UNIX_TIME = 1e9


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def as_name(value: Any) -> str:
    """Return an id or a name as text. Some tools write these as integers."""
    return str(value).strip() if type(value) in (str, int) else ""


def scalar_text(value: Any) -> str:
    """Return any string, number or boolean as text, and "" for everything else."""
    return str(value).strip() if isinstance(value, str | int | float) else ""


def as_number(value: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        return number if type(value) is not bool and math.isfinite(number := float(value)) else None
    return None


def as_time(value: Any, date_order: str | None = None) -> datetime | None:
    """Return None if the value is not a time. Raise AmbiguousDate if its day and month could be swapped."""
    # In a log, a small number called "time" is a duration, not a spreadsheet's count of days.
    if type(value) not in (str, int, float) or 0 < (as_number(value) or 0) < _EARLIEST_UNIX_TIME:
        return None
    try:
        return read_time(str(value), lambda: date_order)
    except AmbiguousDate:
        raise
    except Invalid:
        return None


def unique_id(value: Any) -> str:
    """Return the id only if it looks random, because another file may have its own "1" or "request-1"."""
    return as_name(value) if _RANDOM_ID.search(as_name(value)) else ""


def decode_json(value: Any) -> Any:
    """Parse JSON that was stored in a string, even more than once. Return anything else unchanged."""
    with suppress(Refusal):
        for _ in range(_MAX_JSON_LAYERS):
            if isinstance(value, str) and _JSON_START.match(value):
                value = parse_json(value)
    return value


def is_empty(value: Any) -> bool:
    return value in (None, "", [], {})


def dig(value: Any, *path: str) -> Any:
    """Follow the keys through nested objects. Return None if one is missing."""
    for key in path:
        value = as_object(value).get(key)
    return value


def first_of(record: Mapping[str, Any], *keys: str) -> Any:
    """Return the first non-empty value among these keys."""
    for key in keys:
        if key in record and not is_empty(record[key]):
            return record[key]
    return None


def pick(record: Mapping[str, Any], *keys: str) -> Json:
    """Return a copy with only these keys, and only where they have a value."""
    return drop_empty({key: record.get(key) for key in keys})


def without(record: Mapping[str, Any], *keys: str) -> Json:
    return {key: value for key, value in record.items() if key not in keys}


def drop_empty(record: Mapping[str, Any]) -> Json:
    return {key: value for key, value in record.items() if not is_empty(value)}


def objects_in(record: Json, key: str) -> list[Json]:
    """Return a required list of objects. Any other shape raises Invalid, naming the field."""
    items = record.get(key)
    if not isinstance(items, list):
        raise Invalid("This must be a list." if key in record else "This field is required.", field=key)
    for position, item in enumerate(items):
        if not isinstance(item, dict):
            raise Invalid("This must be a JSON object.", field=f"{key}.{position}")
    return items


def optional_objects_in(record: Json, key: str) -> list[Json]:
    return objects_in(record, key) if record.get(key) else []


def any_of(answers: Any) -> Any:
    """Return the expected answer for a list in which any one is right, as with Inspect's targets."""
    listed = as_list(answers)
    return {"any_of": listed} if len(listed) > 1 else listed[0] if listed else None
