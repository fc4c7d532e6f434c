"""Reads a store's file whole, and refuses one that shows signs of being cut off."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from memoryreview.ingest.source import Source
from memoryreview.ingest.text_files import require_decoded
from memoryreview.lib.errors import Invalid, Refusal

_TEXT_SUFFIXES = ("", ".txt", ".text", ".md", ".markdown", ".xml")
_PAPERWORK = re.compile(
    r"(?:readme|licen[cs]e|copying|notice|changelog|changes|contributing|code_of_conduct|authors)(?![a-z])",
    re.I,
)
_SENTENCE_END = re.compile(r"[.!?。！？][\"'”’)\]*`]*\Z")
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")


def is_paperwork(name: str) -> bool:
    """A README may well quote a store, and is not one."""
    return bool(_PAPERWORK.match(name))


def opening(source: Source) -> str:
    """The start of a file that could be a store in plain text, for recognising it. Otherwise empty."""
    could_be = source.path.suffix.lower() in _TEXT_SUFFIXES and not is_paperwork(source.path.name)
    return source.head.replace("\xa0", " ") if could_be and not source.looks_like_json else ""


def text_of(source: Source) -> str:
    # Text copied from a web page has no-break spaces, after which "-" would start no bullet.
    text = require_decoded(source.whole_text()).replace("\ufeff", "").replace("\xa0", " ").rstrip("\x1a")
    if "\0" in text:
        raise Invalid("This is not text, or it was not written to its end: it holds NUL bytes.")
    return text


def objects_of(source: Source) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each top-level object, or each member of a top-level array."""
    for place, value in source.documents():
        if isinstance(value, Refusal):
            raise Invalid(f"{value} If the file is cut off, export it again.") from value
        for position, each in enumerate(value if isinstance(value, list) else [value], 1):
            if not isinstance(each, dict):
                raise Invalid("Each record must be a JSON object.")
            yield f"{place}, record {position}" if isinstance(value, list) else place, each


def cut_off(sign: str) -> Invalid:
    return Invalid(
        f"This looks cut off: {sign}. What it lacks would be proposed for retirement, so mend it first."
    )


def require_closed(text: str, *tags: str) -> None:
    for tag in tags:
        marks = list(re.finditer(rf"<(/?){tag}(?: [^<>\n]*)?>", text, re.IGNORECASE))
        if marks and not marks[-1][1]:
            raise cut_off(f"the <{tag}> on line {line_at(text, marks[-1].start())} is never closed")
    if (last := re.search(r"</?([\w-]*)\s*\Z", text[-40:])) and any(tag.startswith(last[1]) for tag in tags):
        raise cut_off("it ends in the middle of a tag")


def require_last_sentence(text: str, entries: Sequence[str]) -> None:
    """Plain text has no closing mark. But where entries end as sentences do, the last one should too."""
    finished = [bool(_SENTENCE_END.search(entry)) for entry in entries]
    usual = len(finished) > 1 and sum(finished) >= 0.8 * (len(finished) - 1)
    if usual and not finished[-1] and text.rstrip(" ").endswith(entries[-1][-10:]) and text[-1] != "`":
        raise cut_off("it stops in mid-sentence (if that is its true end, add a line break there)")


def lines_of(text: str) -> Iterator[tuple[int, str, bool]]:
    """Each line with its number, and whether it belongs to a fenced block of code."""
    fence, opened, lines = "", 0, text.rstrip().split("\n")
    for number, line in enumerate(lines, 1):
        mark = found[1] if (found := _FENCE.match(line)) else ""
        yield number, line.rstrip(), bool(fence or mark)
        if mark and not fence:
            fence, opened = mark, number
        elif fence and line.rstrip().endswith(fence):
            fence = ""
    # Models often leave one bare fence at the very end.
    if fence and (opened < len(lines) or lines[-1].strip() != fence):
        raise cut_off(f"the block of code on line {opened} is never closed")


def unfenced(text: str) -> str:
    """Without a fence that wraps the whole of it, as in a model's answer. Lines keep their numbers."""
    found = re.fullmatch(r"(\s*)```\w*(\n.*\n)```\s*", text, re.DOTALL)
    return found[1] + found[2] if found else text


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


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
    for number, line, is_code in lines_of(unfenced(text)):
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
