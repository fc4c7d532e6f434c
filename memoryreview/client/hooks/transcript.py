"""Reads what a transcript has gained, without its credentials and pictures."""

import json
import re
import time
from functools import partial
from pathlib import Path

from ..masking import Masker
from ..text import map_strings
from .tools import Json, Tool

# With more than this, the middles of long texts are left out.
_MAX_BYTES = 4_000_000
_TEXT_LIMITS = (100_000, 20_000, 4000, 1000, 200)
# Of a history that the hooks have never seen, only the end is read.
_MAX_READ = 100_000_000
_ENCODED = re.compile(r"(?:data:[^,]{0,200};base64,)?[A-Za-z0-9+/_=-]{1000,}")


def wait_for_reply(path: Path, offset: int, reply: str) -> None:
    """A tool may run its hook just before it writes the reply down."""
    ending = json.dumps(reply.strip()[-30:], ensure_ascii=False)[1:-1].encode(errors="replace")
    for _ in range(10):
        if ending in _read(path, offset):
            return
        time.sleep(0.05)


def new_lines(path: Path, offset: int, tool: Tool) -> tuple[list[Json], int]:
    """Return the whole lines after `offset`, and where they end."""
    if not path.is_file():
        return [], offset
    size = path.stat().st_size
    # A file that has shrunk was written anew. The server skips what it has.
    offset = max(offset if offset <= size else 0, size - _MAX_READ)
    *whole, last = (data := _read(path, offset)).split(b"\n")
    unfinished = 0 if _parse(last) else len(last)
    lines = [line for line in map(_parse, (*whole, last)) if line and tool.is_needed(line)]
    for limit in _TEXT_LIMITS:
        lines = map_strings(lines, partial(_shortened, limit=limit))
        if len(json.dumps(lines)) <= _MAX_BYTES:
            break
    return Masker().value(lines), offset + len(data) - unfinished


def _read(path: Path, offset: int) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        file.seek(offset)
        return file.read()


def _parse(line: bytes) -> Json | None:
    try:
        value = json.loads(line.decode(errors="replace"), parse_constant=str)
    except (ValueError, RecursionError):
        return None
    # Claude Code's `toolUseResult` repeats a result, and may hold all of an edited file.
    return (
        {key: item for key, item in value.items() if key != "toolUseResult"}
        if isinstance(value, dict)
        else None
    )


def _shortened(text: str, limit: int) -> str:
    if _ENCODED.fullmatch(text):
        return "[encoded data left out]"
    if len(text) <= limit:
        return text
    # Mask past each cut first, as half of a key would not be recognised.
    half, mask = limit // 2, Masker().text
    start, end = mask(text[: half + 5000])[:half], mask(text[-half - 5000 :])[-half:]
    return f"{start}\n[the middle is left out]\n{end}"
