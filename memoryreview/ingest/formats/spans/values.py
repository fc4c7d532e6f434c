"""Tolerant access to what tracers write. Any value may be missing, or of any type."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.lib.text.cleaning import parse_json
from memoryreview.schemas.fields import parse_time

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_JSON_START = re.compile(r'\s*[\[{"]')
_MOST_WRAPPINGS = 3
_MOST_KEY_PARTS = 12


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def is_empty(value: Any) -> bool:
    return value in (None, "", [], {})


def first(record: Mapping[str, Any], *names: str) -> Any:
    for name in names:
        if name in record and not is_empty(record[name]):
            return record[name]
    return None


def word(value: Any) -> str:
    """A name or an id, as text."""
    return str(value).strip() if isinstance(value, str | int | float) else ""


def unpacked(value: Any) -> Any:
    """JSON in a string, perhaps more than once over. Other text, and JSON that was cut short, stays."""
    for _ in range(_MOST_WRAPPINGS):
        if not isinstance(value, str) or not _JSON_START.match(value):
            break
        try:
            value = parse_json(value)
        except Refusal:
            break
    return value


def branch(attributes: Mapping[str, Any], name: str) -> Any:
    """An attribute, put together again if it was flattened to `name.0.role`, `name.0.content` and so on."""
    tree: dict[str, Any] = {}
    for key, value in attributes.items():
        if key.startswith(name) and re.match(r"\.[0-9]", key[len(name) :]):
            *path, leaf = key[len(name) + 1 :].split(".", _MOST_KEY_PARTS)
            node = tree
            for part in path:
                if not isinstance(node.get(part), dict):
                    node[part] = {}
                node = node[part]
            node[leaf] = value
    return _with_lists(tree) if tree else attributes.get(name)


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(map(str.isdecimal, node)):
        return [_with_lists(node[key]) for key in sorted(node, key=lambda key: (len(key), key))]
    return {key: _with_lists(value) for key, value in node.items()}


def moment(value: Any) -> datetime | None:
    """From nanoseconds since 1970, where 0 means unset, or from RFC 3339."""
    if is_empty(value):
        return None
    try:
        if isinstance(value, int | float) or (isinstance(value, str) and value.isdecimal()):
            return _EPOCH + timedelta(microseconds=int(value) // 1000) if int(value) else None
        return parse_time(value)
    except (ValueError, OverflowError) as error:
        shown = str(value)[:40]
        raise Invalid(
            f"The time {shown!r} must be written like 2026-03-01T09:30:00Z, as it was exported."
        ) from error
