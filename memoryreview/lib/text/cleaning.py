"""Turns outside text into text that both databases store alike."""

import hashlib
import json
import math
import re
import unicodedata
from typing import Any

import orjson
import regex

from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_UNSTORABLE_ESCAPE = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")
_VISIBLE = regex.compile(r"[^\s\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}\u2800]")
_CANONICAL = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":"))
_COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
_PLAIN_TYPES = frozenset({str, int, bool, type(None)})
_TOO_DEEP = f"The JSON is nested more than {limits.JSON_DEPTH} deep."


def clean(text: str) -> str:
    """Replace NUL and lone surrogates, which PostgreSQL refuses."""
    return text if text.isascii() and "\x00" not in text else _UNSTORABLE.sub("\ufffd", text)


def clean_name(text: str) -> str:
    return unicodedata.normalize("NFC", clean(text)).strip()


def is_blank(text: str) -> bool:
    """Return whether a reader would see nothing. Zero-width and filler characters count as space."""
    # By default `regex` lets other threads run, which costs more than this search.
    return not _VISIBLE.search(text, concurrent=False)


def squash(text: str | None) -> str:
    """Normalise case and spacing, for comparing two texts."""
    return " ".join(unicodedata.normalize("NFC", text or "").casefold().split())


def canonical(value: Any) -> bytes:
    """Serialize a value as canonical JSON. Stored hashes depend on this, so it can never change."""
    return _quick_json(value, orjson.OPT_SORT_KEYS) or _CANONICAL.encode(value).encode()


def compact_json(value: Any) -> str:
    return quick.decode() if (quick := _quick_json(value)) else _COMPACT.encode(value)


def _quick_json(value: Any, options: int = 0) -> bytes | None:
    """Return orjson's encoding where it is the standard library's: it spells some floats differently."""
    try:
        encoded = orjson.dumps(value, option=options)
    except orjson.JSONEncodeError:
        return None
    return encoded if _is_plain(value) else None


def _is_plain(value: Any) -> bool:
    """Return whether it holds only dicts, lists, strings, integers, booleans and None."""
    for each in (unseen := [value]):
        if (kind := type(each)) is dict:
            unseen += each.values()
        elif kind is list:
            unseen += each
        elif kind not in _PLAIN_TYPES and not isinstance(each, str):
            return False
    return True


def digest(value: Any) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def parse_json(text: str) -> Any:
    """Parse strict JSON, enforce the nesting limit, and clean every string."""
    try:
        value = _STRICT.decode(clean(text))
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, " if error.lineno > 1 else ""
        cause = error.msg.removesuffix(" at")
        raise Invalid(f"This is not valid JSON: {cause} at {where}column {error.colno}.") from error
    except RecursionError as error:
        raise Invalid(_TOO_DEEP) from error
    except ValueError as error:
        raise Invalid("The JSON holds a number that is too long to read.") from error
    may_be_deep = text.count("[") + text.count("{") > limits.JSON_DEPTH
    return _clean_value(value, 1) if may_be_deep or _UNSTORABLE_ESCAPE.search(text) else value


def parse_body(body: bytes) -> Any:
    try:
        return parse_json(body.decode("utf-8-sig", "surrogatepass"))
    except UnicodeDecodeError as error:
        raise Invalid(f"The body is not UTF-8, at byte {error.start}.") from error


def cleaned(value: Any) -> Any:
    """Enforce the nesting limit and clean every string, in a value that did not come from `parse_json`."""
    return _clean_value(value, 1)


def _finite(literal: str) -> float:
    number = float(literal)
    if not math.isfinite(number):
        raise Invalid(f"This is not valid JSON: {literal[:20]} is not a finite number.")
    return number


_STRICT = json.JSONDecoder(parse_constant=_finite, parse_float=_finite)


def _clean_value(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return clean(value)
    if not isinstance(value, list | dict):
        return value
    if depth > limits.JSON_DEPTH:
        raise Invalid(_TOO_DEEP)
    if isinstance(value, list):
        return [_clean_value(item, depth + 1) for item in value]
    return {clean(key): _clean_value(item, depth + 1) for key, item in value.items()}
