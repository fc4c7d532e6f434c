"""What sync notes in the files that it writes. With these, any clone can tell an edit from an older state.

They hold fingerprints, never text, and they grant nothing: a forged one can only get its own edit replaced.
"""

import base64
import re
from dataclasses import dataclass
from typing import Any

from ..text import digest

_STAMP = re.compile(r"([\w-]{1,40})\.(\d{1,9})\.([a-z2-7]{6})\.([0-9a-f]{10})")


def short_hash(value: Any, length: int) -> str:
    return base64.b32encode(bytes.fromhex(digest(value))).decode().lower()[:length]


def owner_of(family: str, subject: str | None, name: str) -> str:
    """Tie a stamp to its family and file name, so that a copy of the file is its author's own."""
    return short_hash([family, subject, name], 6)


def wording_hash(wording: Any) -> str:
    return digest(wording)[:10]


@dataclass(frozen=True)
class Stamp:
    """Says which version a file holds, and what it said when it was written."""

    memory: str
    version: int
    owner: str
    wording: str

    @classmethod
    def parse(cls, text: str) -> "Stamp | None":
        found = _STAMP.fullmatch(text)
        return cls(found[1], int(found[2]), found[3], found[4]) if found else None

    def __str__(self) -> str:
        return f"{self.memory}.{self.version}.{self.owner}.{self.wording}"
