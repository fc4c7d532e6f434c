"""Finds the imported text that still stands outside the block, where an agent would read it a second time."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from .. import chunks
from ..chunks import Chunk
from .layout import Layout

# The importer leaves these out, so they stay in the file.
_NOT_IMPORTED = re.compile(r"<!--.*-->|(?:(?:[-*] )?@\S+\s*)+|---\n[\w-]+:.*", re.DOTALL)


class Originals:
    def __init__(self, layout: Layout) -> None:
        self._passages = layout.passages
        # The block's lines, by the title that they stand under.
        self._lines: dict[str, set[str]] = defaultdict(set)
        for chunk in (chunk for each in layout.passages if each.place for chunk in each.chunks):
            self._lines[_title(chunk)].update(_lines(chunk))

    def count_in(self, text: str) -> int:
        """Return how many of the imported memories the text holds too."""
        lines = {line for chunk in chunks.split(text) for line in _lines(chunk)}
        own = (
            {line for chunk in each.chunks for line in _lines(chunk)} for each in self._passages if each.place
        )
        return sum(bool(each) and each <= lines for each in own)

    def remove_from(self, text: str) -> str:
        """Remove each section that the block holds whole. Part of one could mean something else alone."""
        sections = [list(group) for _, group in groupby(chunks.split(text), lambda chunk: chunk.section)]
        kept: list[Chunk] = []
        emptied = False
        for section in reversed(sections):
            heading = section[0].section
            lines = {line for chunk in section for line in _lines(chunk)}
            is_parent = bool(heading and kept and kept[0].section[: len(heading)] == heading)
            is_held = (
                lines <= self._block_lines(section[0]) if lines else emptied and self._has_title(section[0])
            )
            left = [each for each in section if _is_left_out(each) or (each.is_heading and is_parent)]
            kept, emptied = (left if is_held else section) + kept, emptied or is_held
        return "".join(chunk.source for chunk in kept)

    def _block_lines(self, chunk: Chunk) -> set[str]:
        # The importer drops a heading that only names the file.
        return self._lines.get(_title(chunk)) or self._lines[""]

    def _has_title(self, chunk: Chunk) -> bool:
        titles = {heading.title for each in self._passages for heading in each.chunks[0].section}
        return _title(chunk) in titles


def _is_left_out(chunk: Chunk) -> bool:
    return bool(_NOT_IMPORTED.fullmatch(chunk.text))


def _title(chunk: Chunk) -> str:
    return chunk.section[-1].title if chunk.section else ""


def _lines(chunk: Chunk) -> Iterator[str]:
    """Yield the lines that have words, without their bullets and spacing."""
    for line in () if chunk.is_heading or _is_left_out(chunk) else chunk.text.split("\n"):
        if any(map(str.isalnum, line)):
            yield " ".join(line.lstrip("-*+ \t").split())
