"""Splits a store's text into items, and refuses a file that looks truncated."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from memoryreview.ingest.source import ImportSource
from memoryreview.ingest.text_files import require_decoded
from memoryreview.lib.errors import Invalid, Refusal

_TEXT_SUFFIXES = ("", ".txt", ".text", ".md", ".markdown", ".xml")
_PROJECT_DOCS = re.compile(
    r"(?:readme|licen[cs]e|copying|notice|changelog|changes|contributing|code_of_conduct|authors)(?![a-z])",
    re.I,
)
_SENTENCE_END = re.compile(r"[.!?。！？][\"'”’)\]*`]*\Z")
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")
_CODE = re.compile(r"^[ \t]*(`{3,}|~{3,})[^`\n]*\n.*?^[ \t]*\1", re.DOTALL | re.MULTILINE)


def text_head(source: ImportSource) -> str:
    """Return the start of the file if it could be a plain-text store, or else "".

    A README or the like may quote a store, but is never one.
    """
    could_be = source.path.suffix.lower() in _TEXT_SUFFIXES and not _PROJECT_DOCS.match(source.path.name)
    return source.head.replace("\xa0", " ") if could_be and not source.looks_like_json else ""


def prose_head(source: ImportSource) -> str:
    """Like `text_head`, without blocks of code: a page about a store quotes its entries in those."""
    return _CODE.sub("", _unfenced(text_head(source)))


def text_of(source: ImportSource) -> str:
    # Text copied from a web page has no-break spaces, after which "-" would start no bullet.
    text = require_decoded(source.whole_text()).replace("\ufeff", "").replace("\xa0", " ").rstrip("\x1a")
    if "\0" in text:
        raise Invalid("This is not text, or it was not written to its end: it holds NUL bytes.")
    return text


def objects_of(source: ImportSource) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each top-level object, or each member of a top-level array."""
    for place, value in source.documents():
        if isinstance(value, Refusal):
            raise Invalid(f"{value} If the file is cut off, export it again.") from value
        for position, each in enumerate(value if isinstance(value, list) else [value], 1):
            if not isinstance(each, dict):
                raise Invalid("Each record must be a JSON object.")
            yield f"{place}, record {position}" if isinstance(value, list) else place, each


def truncation_error(sign: str) -> Invalid:
    return Invalid(
        f"This looks cut off: {sign}. Fix it first, or the missing entries would be proposed for retirement."
    )


def require_closed(text: str, *tags: str) -> None:
    for tag in tags:
        matches = list(re.finditer(rf"<(/?){tag}(?: [^<>\n]*)?>", text, re.IGNORECASE))
        if matches and not matches[-1][1]:
            raise truncation_error(
                f"the <{tag}> on line {line_at(text, matches[-1].start())} is never closed"
            )
    if (last := re.search(r"</?([\w-]*)\s*\Z", text[-40:])) and any(tag.startswith(last[1]) for tag in tags):
        raise truncation_error("it ends in the middle of a tag")


def require_last_sentence(text: str, entries: Sequence[str]) -> None:
    """Refuse a file whose last entry stops in mid-sentence, if most other entries are full sentences."""
    finished = [bool(_SENTENCE_END.search(entry)) for entry in entries]
    most_are_finished = len(finished) > 1 and sum(finished) >= 0.8 * (len(finished) - 1)
    if (
        most_are_finished
        and not finished[-1]
        and text.rstrip(" ").endswith(entries[-1][-10:])
        and text[-1] != "`"
    ):
        raise truncation_error("it stops in mid-sentence (if that is its true end, add a line break there)")


def _lines_of(text: str) -> Iterator[tuple[int, str, bool]]:
    """Yield each line's number and text, and whether it is in a fenced code block."""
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
        raise truncation_error(f"the block of code on line {opened} is never closed")


def _unfenced(text: str) -> str:
    """Remove a code fence around the whole text, as in a model's answer. Line numbers do not change."""
    found = re.fullmatch(r"(\s*)```\w*(\n.*\n)```\s*", text, re.DOTALL)
    return found[1] + found[2] if found else text


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


@dataclass
class Item:
    line: int
    heading: str
    # The match for its first line. The group "text" is that line's content.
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
    stray_lines: int = 0


def outline(text: str, item: re.Pattern[str], heading: re.Pattern[str], *, example: str) -> Outline:
    """Split text into items under headings.

    The first group of `heading` is its name. A heading with no name only ends the item before it.
    """
    found, name, current = Outline(), "", None
    for number, line, is_code in _lines_of(_unfenced(text)):
        if not is_code and (start := item.fullmatch(line)):
            found.items.append(current := Item(number, name, start))
        elif not is_code and (title := heading.fullmatch(line)):
            name, current = (title[1] or name).strip("*: "), None
        elif current:
            current.more.append(line)
        elif line:
            found.stray_lines += 1
    if found.stray_lines and not found.items:
        raise Invalid(f"No entry was found. In this format one begins like this: {example}")
    return found
