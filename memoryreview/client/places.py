"""Where a memory stands in a Markdown file.

Its condition holds the titles of its headings, because that is reviewed text. Its path holds the rest:
"AGENTS.md#7-h12-item" is the seventh passage, a list item, under a heading of level 1 and one of level 2.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import groupby

from .chunks import Heading, Section
from .scopes import ALWAYS, Scope

_SEPARATOR = " › "
_PATH = re.compile(r"(.+)#(\d{1,9}(?:\.\d{1,40})?)-h([1-6]{0,6})(-item)?")


@dataclass(frozen=True)
class Place:
    file: str
    # A decimal, so that a passage can go between two others without changing them.
    position: Decimal
    levels: tuple[int, ...] = ()
    is_item: bool = False

    @classmethod
    def parse(cls, path: str | None) -> "Place | None":
        found = _PATH.fullmatch(path or "")
        return cls(found[1], Decimal(found[2]), tuple(map(int, found[3])), bool(found[4])) if found else None

    def __str__(self) -> str:
        file = re.sub(r"[^\w./-]", "-", self.file)[-200:].lstrip("/")
        levels = "".join(map(str, self.levels))
        return f"{file}#{self.position.normalize():f}-h{levels}{'-item' if self.is_item else ''}"

    def read(self, condition: str) -> tuple[str, Section] | None:
        """Return the scope and headings in a condition, or None if it now says something else."""
        titles = [] if condition.rstrip(".") == ALWAYS and not self.levels else condition.split(_SEPARATOR)
        scope = titles.pop(0) if len(titles) > len(self.levels) and Scope.parse(titles[0]).globs else ""
        if len(titles) != len(self.levels) or "\n" in condition or "\r" in condition:
            return None
        return scope, tuple(map(Heading, self.levels, titles))


def condition_for(scope: str, section: Section) -> str:
    titles = [heading.title.replace(_SEPARATOR, " > ") for heading in section]
    return _SEPARATOR.join(filter(None, (scope, *titles))) or ALWAYS


def in_order(positions: Sequence[Decimal | None]) -> list[Decimal]:
    """Return rising positions. Those that are given and in order stay, and the others go between them."""
    kept = _most_that_rise(positions)
    result: list[Decimal] = []
    for stays, group in groupby(range(len(positions)), kept.__contains__):
        indexes = list(group)
        if stays:
            result += [kept[index] for index in indexes]
            continue
        low, high = result[-1] if result else Decimal(0), kept.get(indexes[-1] + 1)
        step = Decimal(1) if high is None else (high - low) / 2 ** len(indexes).bit_length()
        result += [low + step * n for n in range(1, len(indexes) + 1)]
    return result


def _most_that_rise(positions: Sequence[Decimal | None]) -> dict[int, Decimal]:
    """Return a longest rising subsequence, by index. Of two that are as long, it is the earlier."""
    # Read from the end, `piles[n]` holds the positions that start a rise of n + 1.
    piles: list[list[tuple[int, Decimal]]] = []
    for index, position in reversed(list(enumerate(positions))):
        if position is not None:
            n = bisect_left(piles, -position, key=lambda pile: -pile[-1][1])
            if n == len(piles):
                piles.append([])
            piles[n].append((index, position))
    kept, last = {}, -1
    for pile in reversed(piles):
        last, position = next(each for each in reversed(pile) if each[0] > last)
        kept[last] = position
    return kept
