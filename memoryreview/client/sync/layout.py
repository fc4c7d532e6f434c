"""Lays a family's memories out as the body of a block."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from .. import chunks
from ..chunks import Chunk, Heading, Section
from ..places import Place
from ..scopes import ALWAYS
from . import wording
from .stamps import short_hash
from .wording import Approved

# The heading of the memories that have no place of their own.
OTHERS = Heading(2, "Reviewed memory")
_MARK = re.compile(r"([a-z2-7]{4})([a-z2-7]{3})([a-z2-7]{7})(?:\+(\d{1,6}))?(?:v(\d{1,9}))?")


@dataclass(frozen=True)
class Mark:
    """Fingerprints of a passage as it was written: of its memory's id, its headings and its text."""

    memory: str
    section: str
    text: str
    # How many chunks it has.
    size: int
    # Not compared, so that a new version which reads the same leaves the file alone.
    version: int = field(compare=False)

    def __str__(self) -> str:
        size, version = f"+{self.size}" * (self.size > 1), f"v{self.version}" * (self.version > 1)
        return f"{self.memory}{self.section}{self.text}{size}{version}"


def section_hash(section: Section) -> str:
    return short_hash(section, 3)


def text_hash(run: Sequence[Chunk]) -> str:
    return short_hash(chunks.text_of(run), 7)


def body_hash(body: str) -> str:
    """Ignore spacing, which formatters change."""
    return short_hash(body.split(), 8)


@dataclass(frozen=True)
class State:
    """What a block's last comment holds."""

    body: str
    marks: tuple[Mark, ...]

    @classmethod
    def parse(cls, text: str) -> "State":
        body, _, rest = text.partition(" ")
        found = filter(None, map(_MARK.fullmatch, rest.split()))
        return cls(body, tuple(Mark(m[1], m[2], m[3], int(m[4] or 1) or 1, int(m[5] or 1)) for m in found))

    def __str__(self) -> str:
        return " ".join([self.body, *map(str, self.marks)])


@dataclass(frozen=True)
class Passage:
    memory: Approved
    # None for a memory that is listed under OTHERS.
    place: Place | None
    scope: str
    is_item: bool
    chunks: list[Chunk]
    mark: Mark


@dataclass(frozen=True)
class Layout:
    body: str
    passages: list[Passage]

    @property
    def state(self) -> State:
        return State(body_hash(self.body), tuple(passage.mark for passage in self.passages))


def lay_out(memories: Sequence[Approved], file_scope: str) -> Layout:
    """Put imported memories back under their headings, and list the others after them."""
    parts, passages = list[str](), list[Passage]()
    current: Section = ()
    for memory, place, scope, section in _in_order(memories):
        # Text that had no heading must not fall under another file's last one.
        section = section or ((Heading(current[0].level, "General"),) if current else ())
        headings = [] if not place and current[-1:] == section else _headings_between(current, section)
        for heading in headings:
            current = chunks.enter(current, heading)
            parts.append(f"\n{heading}\n")
        is_item = place is None or place.is_item
        condition = scope if scope.rstrip(".") not in (file_scope, ALWAYS) else ""
        text = wording.write(memory, condition, in_item=is_item)
        if is_item:
            text = chunks.as_item(text.lstrip())
        elif passages and not headings and text[0].isspace():
            # Indented text would be read as part of the passage above.
            parts.append("\n<!-- -->\n")
        follows_item = is_item and not headings and passages and passages[-1].is_item
        parts.append(f"{text}\n" if follows_item else f"\n{text}\n")
        run = chunks.split(f"{text}\n", current)
        hashes = short_hash(memory.memory, 4), section_hash(run[0].section), text_hash(run)
        passages.append(Passage(memory, place, scope, is_item, run, Mark(*hashes, len(run), memory.version)))
        current = run[-1].section
    return Layout("".join(parts).lstrip("\n"), passages)


def _in_order(memories: Sequence[Approved]) -> Iterator[tuple[Approved, Place | None, str, Section]]:
    """Yield each memory with its place, the part of its condition that is not headings, and its headings."""
    placed, others = [], []
    for memory in memories:
        place = Place.parse(memory.place)
        if place and (found := place.read(memory.applies_when)):
            placed.append((memory, place, *found))
        else:
            others.append(memory)
    yield from sorted(placed, key=lambda each: (each[1].file.count("/"), each[1].file, each[1].position))
    yield from ((memory, None, memory.applies_when, (OTHERS,)) for memory in others)


def _headings_between(current: Section, wanted: Section) -> list[Heading]:
    if current == wanted:
        return []
    shared = next((n for n, heading in enumerate(wanted) if current[n : n + 1] != (heading,)), -1)
    return list(wanted[shared:])
