"""Reads the transcript that a coding agent appends to, a JSON object on each line."""

import os
from collections.abc import Callable, Iterator
from itertools import chain, pairwise
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from memoryreview.ingest.formats.conversations.build_episodes import EpisodeDraft, LogItem, read_records
from memoryreview.ingest.formats.values import Json, as_name
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.errors import Refusal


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


def read_session(
    draft: Callable[[ImportSource, list[Json]], EpisodeDraft], source: ImportSource
) -> Iterator[LogItem]:
    """Read a file that holds one session."""
    lines = []
    for found in transcript_lines(source):
        if isinstance(found, Line):
            lines.append(found.value)
        else:
            yield found
    yield draft(source, lines)


def folder_metadata(path: Any) -> Json:
    # PureWindowsPath splits at both kinds of slash.
    return {"project": PureWindowsPath(as_name(path)).name, "cwd": as_name(path)}


def _is_cut_short(source: ImportSource) -> bool:
    """Return whether the file ends in mid-line, as it can while the session is still running."""
    with source.path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return source.head.startswith("{") and file.read() != b"\n"
