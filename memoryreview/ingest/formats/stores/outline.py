"""Reads text that is a run of items under headings, where an item may go on for more lines."""

import re
from dataclasses import dataclass, field

from memoryreview.ingest.formats.stores import whole
from memoryreview.lib.errors import Invalid


@dataclass
class Item:
    line: int
    heading: str
    # How its first line matched. The group "text" is what that line says.
    start: re.Match[str]
    more: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join([self.start["text"], *self.more]).strip()

    @property
    def raw(self) -> str:
        return "\n".join([self.start.string, *self.more]).strip()


@dataclass
class Outline:
    items: list[Item] = field(default_factory=list)
    # Lines that are neither a heading nor part of an item.
    strays: int = 0


def outline(text: str, item: re.Pattern[str], heading: re.Pattern[str], *, example: str) -> Outline:
    """A heading's name is its pattern's first group. One with no name only ends the item before it."""
    found, name, current = Outline(), "", None
    for number, line, is_code in whole.lines_of(whole.unfenced(text)):
        if not is_code and (start := item.fullmatch(line)):
            found.items.append(current := Item(number, name, start))
        elif not is_code and (title := heading.fullmatch(line)):
            name, current = (title[1] or name).strip("*: "), None
        elif current:
            current.more.append(line)
        elif line:
            found.strays += 1
    if found.strays and not found.items:
        raise Invalid(f"No entry was found. In this format one begins like this: {example}")
    return found
