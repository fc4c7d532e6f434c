"""Makes whatever an agent produced safe to send: valid JSON, within the server's limits."""

import dataclasses
import json
import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import pydantic_core
from pydantic import BaseModel

from .text import map_strings

# The server takes 100 levels, and an episode of 10 MB.
_MAX_DEPTH = 90
_MAX_EPISODE_BYTES = 9_000_000
_STRING_LIMITS = (1_000_000, 100_000, 10_000, 1000)
_CONTENT = ("task", "messages", "tools", "metadata", "feedback")


def jsonable(value: Any, parents: tuple[int, ...] = ()) -> Any:
    """Convert any value to JSON's types. What JSON cannot hold becomes a description of itself."""
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if id(value) in parents or len(parents) >= _MAX_DEPTH:
        return "[nested too deeply]"
    try:
        return _convert(value, (*parents, id(value)))
    except Exception:
        return f"[{type(value).__name__}]"


def _convert(value: Any, parents: tuple[int, ...]) -> Any:
    if isinstance(value, Mapping):
        return {as_text(key): jsonable(item, parents) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [jsonable(item, parents) for item in value]
    if isinstance(value, bytes | bytearray):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return f"[{len(value)} bytes]"
    try:
        # An SDK's message object has many null fields.
        return jsonable(pydantic_core.to_jsonable_python(value, exclude_none=True, fallback=str), parents)
    except ValueError:
        # One odd field must not cost the others.
        return jsonable({name: item for name, item in _fields(value) if item is not None}, parents)


def _fields(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, BaseModel):
        return list(value)
    return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]


def as_text(value: Any) -> str:
    plain = jsonable(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def shorten(text: str, limit: int) -> str:
    """Keep both ends of a long text, and say how much was left out."""
    half = limit // 2
    if len(text) <= limit:
        return text
    return f"{text[:half]}\n[{len(text) - 2 * half} characters left out]\n{text[-half:]}"


def fit_episode(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the episode, changed only as far as the server needs it to be. Its texts are cut first."""
    whole = jsonable({name: fields[name] for name in _CONTENT if name in fields})
    whole["messages"] = [_with_role(message) for message in whole.get("messages") or ()]
    content = whole
    for limit in _STRING_LIMITS:
        if not _is_too_large(content):
            break
        content = map_strings(whole, partial(shorten, limit=limit))
    messages = content["messages"]
    kept = len(messages) // 2
    while _is_too_large(content) and (kept := kept // 2):
        gap = {"role": "system", "content": f"[{len(messages) - 2 * kept} messages left out]"}
        content["messages"] = [*messages[:kept], gap, *messages[-kept:]]
    if isinstance(score := fields.get("score"), float) and not math.isfinite(score):
        content["score"] = None
    return {**fields, **content}


def _with_role(message: Any) -> Any:
    has_role = isinstance(message, dict) and isinstance(message.get("role", message.get("type")), str)
    return message if has_role else {"role": "unknown", "content": as_text(message)}


def _is_too_large(content: Any) -> bool:
    return len(json.dumps(content)) > _MAX_EPISODE_BYTES
