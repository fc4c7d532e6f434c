"""Reads and writes the values that langmem keeps in a store, so that their conditions survive.

Its managers store `{"kind": SCHEMA, "content": {...}}`, and read nothing else of a value. Its tools store
`{"content": ...}`. Both give each new memory a random key.
"""

import re
import sys
from collections.abc import Mapping
from typing import Any

from memoryreview.adapters.langgraph_items import to_text
from memoryreview.client import File

Value = dict[str, Any]

_DEFAULT_KIND = "Memory"
# In stored text, the fields of a schema that became the memory's conditions.
_MOVED = "_conditions"
_LABELS = {"applies_when": "Applies when", "not_when": "Not when", "invalid_if": "Invalid if"}
_UNVERIFIED = "Status: unverified"
_RANDOM_KEY = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")


class _Readable(Value):
    """A value that a manager did not write. It still answers a manager's two lookups, and equals itself."""

    notes = ""

    def __missing__(self, key: str) -> Any:
        if key == "kind":
            return _DEFAULT_KIND
        if key == "content":
            stored = {name: each for name, each in self.items() if name != "_review"}
            return {"content": to_text(stored) + self.notes}
        raise KeyError(key)


def with_conditions(value: Value, file: File) -> Value:
    """Return a stored value with its approved conditions where langmem will pass them on."""
    if _is_langmem(value) and isinstance(moved := value.get(_MOVED), list):
        conditions = {name: getattr(file, name) for name in (*_LABELS, "confidence") if name in moved}
        value = _without(value, _MOVED) | {"content": value["content"] | conditions}
    if (text := _default_text(value)) is not None:
        return value | {"content": {"content": text + _notes(file)}}
    # Other programs get a plain dict, since some serialisers refuse a subclass.
    if ("kind" in value and "content" in value) or "langmem" not in sys.modules:
        return value
    readable = _Readable(value)
    readable.notes = _notes(file)
    return readable


def split_conditions(value: Value, file: File | None, stored: Mapping[str, Any]) -> tuple[Value, Value]:
    """Reverse `with_conditions`: return what to store in place of `stored`, and the conditions to propose."""
    if (text := _default_text(value)) is not None:
        text, conditions = _split_notes(text, to_text(stored)) if file else (text, {})
        # A manager's edit of a plain memory leaves it plain.
        plain = stored.keys() == {"text"}
        return {"text": text} if plain else value | {"content": {"content": text}}, conditions
    if not _is_langmem(value):
        return value, {}
    content = value["content"]
    moved = {name: each for name, each in content.items() if _is_condition(name, each)}
    if not moved:
        return value, {}
    given = {name: each for name, each in moved.items() if each is not None}
    return value | {"content": _without(content, *moved), _MOVED: list(moved)}, given


def has_random_key(key: str, value: Value) -> bool:
    return "content" in value and bool(_RANDOM_KEY.fullmatch(key))


def _is_langmem(value: Value) -> bool:
    return value.keys() <= {"kind", "content", _MOVED} and isinstance(value.get("content"), dict)


def _default_text(value: Value) -> str | None:
    """Return the text of a value in langmem's default schema, which has no other field."""
    if _is_langmem(value) and value.get("kind") == _DEFAULT_KIND and value["content"].keys() == {"content"}:
        return text if isinstance(text := value["content"]["content"], str) else None
    return None


def _is_condition(name: str, value: Any) -> bool:
    if name == "confidence":
        return type(value) in (int, float) and 0 <= value <= 1
    return name in _LABELS and isinstance(value, str | None)


def _notes(file: File) -> str:
    lines = [
        f"{label}: {' '.join(condition.split())}"
        for name, label in _LABELS.items()
        if (condition := getattr(file, name))
    ]
    lines += [_UNVERIFIED] if file.status == "tentative" else []
    return "".join(f"\n{line}" for line in lines)


def _split_notes(text: str, stored: str) -> tuple[str, Value]:
    """Take the notes back out. A model may have changed them, or written below them.

    A line that looks like a note, but is in the `stored` text, is the memory's own.
    """
    names = {label: name for name, label in _LABELS.items()}
    first, *rest = text.split("\n")
    kept, conditions = [first], {}
    for line in rest:
        label, _, condition = line.partition(": ")
        if label in names and line not in stored:
            conditions[names[label]] = condition
        elif line != _UNVERIFIED:
            kept.append(line)
    return "\n".join(kept), conditions


def _without(value: Value, *names: str) -> Value:
    return {name: each for name, each in value.items() if name not in names}
