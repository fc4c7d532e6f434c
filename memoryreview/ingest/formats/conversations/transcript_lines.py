"""Reads the transcript that a coding agent appends to, a JSON object on each line."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from memoryreview.ingest.formats.conversations.build_episodes import LogItem, read_records
from memoryreview.ingest.formats.conversations.messages import holds_text
from memoryreview.ingest.formats.values import Json, as_name
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.errors import Refusal
from memoryreview.lib.text.conversation import Message

_KIND = re.compile(r"[\w.-]{1,40}")


class Line(NamedTuple):
    place: str
    value: Json


def transcript_lines(source: ImportSource) -> Iterator[Line | LeftOut | Record]:
    has_lines = False
    for (place, line), following in pairwise(chain(read_records(source), [("", None)])):
        if isinstance(line, dict):
            has_lines = True
            yield Line(place, line)
        elif not isinstance(line, Refusal):
            yield LeftOut("lines that are not JSON objects")
        elif has_lines and not following[0] and _is_cut_short(source):
            yield LeftOut("last lines that were still being written")
        else:
            yield Record(place, line)


def read_lines(
    read: Callable[[ImportSource, list[Json]], Iterable[LogItem]], source: ImportSource
) -> Iterator[LogItem]:
    """Give `read` all of a file's lines at once."""
    lines = []
    for found in transcript_lines(source):
        if isinstance(found, Line):
            lines.append(found.value)
        else:
            yield found
    yield from read(source, lines)


def split_sessions(
    lines: list[Json], id_in: Callable[[Json], Any], messages_of: Callable[[list[Json]], list[Message]]
) -> Iterator[tuple[str, list[Json]]]:
    """Yield each session's id and lines, for files that were joined. `id_in` finds the id in a header."""
    session, start = "", 0
    for position, line in enumerate(lines):
        named = as_name(id_in(line))
        # A fork opens with its own header and then its parent's.
        if session and named not in ("", session) and messages_of(lines[start:position]):
            yield session, lines[start:position]
            session, start = named, position
        session = session or named
    if lines:
        yield session, lines[start:]


def unread(entries: Iterable[Json]) -> Iterator[LeftOut]:
    """Count the entries that a reader passed over, if they hold text. Nobody misses the others."""
    for entry in filter(holds_text, entries):
        kind = as_name(entry.get("type"))
        yield LeftOut(f"{kind if _KIND.fullmatch(kind) else 'other'} entries, whose text is not understood")


def folder_metadata(path: Any) -> Json:
    # PureWindowsPath splits at both kinds of slash.
    return {"project": PureWindowsPath(as_name(path)).name, "cwd": as_name(path)}


def _is_cut_short(source: ImportSource) -> bool:
    """Return whether the file ends in mid-line, as it can while the session is still running."""
    with source.path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return source.head.startswith("{") and file.read() != b"\n"
