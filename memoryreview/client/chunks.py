"""Cuts Markdown into headings, list items, paragraphs and comments, keeping every character.

The client has no Markdown parser, and needs none: it looks only at lines that start in the first column.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

BULLET = re.compile(r"[-*+][ \t]+")
_ITEM = re.compile(r"(?:[-*+]|\d{1,9}[.)])[ \t]")
_FENCE = re.compile(rf"((?:[ \t]|{_ITEM.pattern})*)(`{{3,}}(?!.*`)|~{{3,}})")
_HEADING = re.compile(r"(#{1,6})[ \t]+(.*)")
_UNDERLINE = re.compile(r"=+|-{2,}")
_EMPHASISED = re.compile(r"(\*{1,3})([^*]+)\1")


class Heading(NamedTuple):
    level: int
    title: str

    @classmethod
    def of(cls, level: int, source: str) -> "Heading":
        """Drop a final colon, and emphasis that covers the whole title."""
        title = " ".join(source.split()).rstrip(": ")
        whole = _EMPHASISED.fullmatch(title)
        return cls(level, whole[2].rstrip(": ") if whole else title)

    def __str__(self) -> str:
        return f"{'#' * self.level} {self.title}"


# The headings that a line stands under, outermost first.
Section = tuple[Heading, ...]


def enter(section: Section, heading: Heading) -> Section:
    return (*(each for each in section if each.level < heading.level), heading)


@dataclass
class Chunk:
    # With the blank lines that follow it.
    source: str
    # For a heading, this ends with the heading itself.
    section: Section
    is_heading: bool = False

    @property
    def text(self) -> str:
        return text_of([self])

    @property
    def is_item(self) -> bool:
        return bool(_ITEM.match(self.source))

    @property
    def is_code(self) -> bool:
        return self.source.startswith(("```", "~~~"))

    @property
    def ends_in_blank_line(self) -> bool:
        return not self.source.removesuffix("\n").rpartition("\n")[2].strip()


def text_of(chunks: Iterable[Chunk]) -> str:
    """Join the chunks, without trailing spaces or carriage returns."""
    source = "".join(chunk.source for chunk in chunks)
    return "\n".join(line.rstrip() for line in source.split("\n")).strip("\n")


def lines_of(text: str) -> list[str]:
    """Split at line feeds alone, and keep them."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


class Fences:
    """Follows fenced code through a text's lines."""

    def __init__(self) -> None:
        # The line that would close the open block, or "".
        self.closer = ""

    def is_code(self, line: str) -> bool:
        """Take the next line, and return whether an earlier line's fence covers it."""
        mark, bare = self.closer.lstrip(), line.strip()
        if mark and bare.startswith(mark) and not bare.strip(mark[0]):
            self.closer = ""
            return True
        # A line in the first column ends a list item, and so the code in it.
        if mark and not (self.closer.startswith("  ") and line[:1].strip()):
            return True
        opening = _FENCE.match(line)
        self.closer = " " * len(opening[1].expandtabs(4)) + opening[2] if opening else ""
        return False


def with_code_closed(text: str) -> str:
    fences = Fences()
    for line in lines_of(text):
        fences.is_code(line)
    return f"{text}\n{fences.closer}" if fences.closer else text


def split(text: str, section: Section = ()) -> list[Chunk]:
    chunks: list[Chunk] = []
    for source, heading in _pieces(text):
        section = enter(section, heading) if heading else section
        chunks.append(Chunk(source, section, is_heading=heading is not None))
    return chunks


def _pieces(text: str) -> Iterator[tuple[str, Heading | None]]:
    fences, lines, heading = Fences(), list[str](), None
    for line in lines_of(text):
        if not fences.is_code(line) and line.strip():
            marked = _HEADING.match(line)
            if len(lines) == 1 and not heading and _is_underlined(lines[0], line):
                heading = Heading.of(1 if line[0] == "=" else 2, lines[0])
            elif marked or heading or _starts_chunk(line, lines):
                yield from [("".join(lines), heading)] if lines else []
                lines = []
                heading = _marked_heading(marked) if marked else None
        lines.append(line)
    yield from [("".join(lines), heading)] if lines else []


def _marked_heading(marked: re.Match[str]) -> Heading:
    return Heading.of(len(marked[1]), re.sub(r"\s#+\Z", "", marked[2].rstrip()))


def _is_underlined(title: str, line: str) -> bool:
    return bool(_UNDERLINE.fullmatch(line.rstrip()) and title[0].strip() and not _ITEM.match(title))


def _starts_chunk(line: str, before: list[str]) -> bool:
    if not line[0].strip():
        return False
    if not before or not before[-1].strip():
        return True
    if before[0].startswith("<!--"):
        return before[-1].rstrip().endswith("-->")
    return line.startswith("<!--") or bool(_ITEM.match(line))


def as_item(text: str) -> str:
    first, *rest = text.split("\n")
    return "\n".join([f"- {first}", *(line and f"  {line}" for line in rest)])


def without_bullet(item: str) -> str:
    first, *rest = item.split("\n")
    width = len(first) - len(first.lstrip()[1:].lstrip())
    return "\n".join([first[width:], *(re.sub(rf"^ {{1,{width}}}", "", line) for line in rest)]).strip()
