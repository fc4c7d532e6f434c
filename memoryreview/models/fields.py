import json
import secrets
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from django.db import models

from memoryreview.lib.text.cleaning import compact_json

_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
_PAIRS = [first + second for first in _ALPHABET for second in _ALPHABET]

if TYPE_CHECKING:
    _Field = models.Field[Any, Any]
else:
    _Field = models.Field


def new_id(prefix: str) -> str:
    """Return an opaque id. It starts with the time, so that new rows are adjacent in a database index."""
    number = (time.time_ns() // 1_000_000) << 55 | secrets.randbits(55)
    return f"{prefix}_" + "".join([_PAIRS[number >> shift & 1023] for shift in range(90, -1, -10)])


def choices(words: Iterable[str]) -> list[tuple[str, str]]:
    return [(str(word), word.capitalize()) for word in words]


class JSONText(_Field):
    """JSON kept as text. PostgreSQL's jsonb would reorder keys and respell numbers, breaking seals."""

    def get_internal_type(self) -> str:
        return "TextField"

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else compact_json(value)

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> Any:
        return None if value is None else json.loads(value)
