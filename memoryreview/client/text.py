"""Text helpers. Where the server has its own, which the client package cannot import, they match."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Callable
from typing import Any

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def clean(text: str) -> str:
    """Replace NUL and lone surrogates, which the server cannot store."""
    return _UNSTORABLE.sub("\ufffd", text)


def clean_name(text: str) -> str:
    return unicodedata.normalize("NFC", clean(text)).strip()


def digest(value: Any) -> str:
    """Hash a JSON value. Sync's manifests store these hashes, so the encoding must not change."""
    encoded = json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(encoded.encode()).hexdigest()


def map_strings(value: Any, rewrite: Callable[[str], str]) -> Any:
    """Rewrite every string in a JSON value, but not its keys."""
    if isinstance(value, dict):
        return {key: map_strings(item, rewrite) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, rewrite) for item in value]
    return rewrite(value) if isinstance(value, str) else value
