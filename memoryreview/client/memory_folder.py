"""Writes memories as a Claude Code memory folder: a topic file for each, and an index."""

import hashlib
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

import yaml

from memoryreview.client.memory_file import APPLIES_WHEN

INDEX = "MEMORY.md"
# Claude Code loads no more of the index than this.
INDEX_LINES, INDEX_BYTES = 200, 25_000

_HEADING = (
    "# Memory\n\nEach line is only a pointer. Read the file, and its conditions, before you rely on it.\n\n"
)
_LINE_CHARACTERS, _TITLE_CHARACTERS, _LEAST_HOOK_CHARACTERS = 150, 60, 40
_STEM_BYTES = 80
_PAGE = re.compile(r"MEMORY(-\d+)?\.md")
# The index's pages, what coding agents load as instructions, and the devices of Windows.
_RESERVED = re.compile(r"(memory(-\d+)?|claude|agents|gemini|con|prn|aux|nul|com\d|lpt\d)\.md")
# In the index these could forge a link, hide the lines below in a comment, or import a file.
_NO_MARKUP = str.maketrans("[]<>\\@", "()‹›/＠")
_TYPES = {"fact": "user", "inference": "user", "preference": "user", "context": "project"}


@dataclass(frozen=True)
class FolderEntry:
    id: str
    text: str
    kind: str = "lesson"
    applies_when: str | None = None
    not_when: str | None = None
    invalid_if: str | None = None
    unverified: bool = False
    # The name that it would like. Both default to its first words.
    path: str | None = None
    title: str | None = None


def render(entries: Sequence[FolderEntry], *, taken: Iterable[str] = ()) -> dict[str, str]:
    """File names and their text, in the order to write them: the index comes last.

    Put the entries that matter most first. Those that the index cannot hold go on further pages.
    """
    named = name_files(entries, taken=taken)
    topics = {name: _topic(entry) for name, entry in named.items()}
    pages = _pages([_pointer(name, entry) for name, entry in named.items()])
    return topics | dict(reversed(pages.items()))


def name_files(entries: Sequence[FolderEntry], *, taken: Iterable[str] = ()) -> dict[str, FolderEntry]:
    """Names that differ from each other and from `taken`, even where the file system ignores case."""
    used, named = set(map(same_name, taken)), {}
    for entry in entries:
        stem = _stem(entry)
        name = f"{stem}.md"
        attempts = count()
        while same_name(name) in used or _RESERVED.fullmatch(same_name(name)):
            name = f"{stem}-x{hashlib.sha256(f'{entry.id} {next(attempts)}'.encode()).hexdigest()[:6]}.md"
        used.add(same_name(name))
        named[name] = entry
    return named


def same_name(name: str) -> str:
    """The form in which the most forgiving file system compares names."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", name).upper().casefold())


def is_index(name: str) -> bool:
    """Whether it is the index, or one of its further pages."""
    return bool(_PAGE.fullmatch(name))


def _stem(entry: FolderEntry) -> str:
    wish = entry.path.removesuffix(".md") if entry.path else _title(entry).lower()
    stem = "-".join(re.findall(r"\w+", unicodedata.normalize("NFC", wish)))
    return stem.encode()[:_STEM_BYTES].decode(errors="ignore").strip("-") or "note"


def _title(entry: FolderEntry) -> str:
    return (
        _one_line(
            entry.title or entry.text.lstrip("#*- \n").partition("\n")[0].replace("**", ""), _TITLE_CHARACTERS
        )
        or "Note"
    )


def _one_line(text: str, most: int) -> str:
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: most * 10]).split())
    return line if len(line) <= most else line[: most - 1].rstrip() + "…"


def _topic(entry: FolderEntry) -> str:
    fields = {
        "name": _title(entry),
        "description": APPLIES_WHEN + (entry.applies_when or "It bears on the task."),
        "type": _TYPES.get(entry.kind, "feedback"),
        "kind": entry.kind,
        "not_when": entry.not_when,
        "invalid_if": entry.invalid_if,
        "status": "unverified" if entry.unverified else None,
    }
    front = "".join(f"{name}: {_scalar(value)}\n" for name, value in fields.items() if value)
    return f"---\n{front}---\n\n{entry.text}\n"


def _scalar(value: str) -> str:
    """Always on one line, so that no value can end the front matter or add a field to it."""
    style = None if value.isprintable() else '"'
    dumped = yaml.safe_dump(value, default_style=style, allow_unicode=True, width=sys.maxsize)
    return dumped.partition("\n")[0]


def _pointer(name: str, entry: FolderEntry) -> str:
    mark = "(unverified) " if entry.unverified else ""
    link = f"- [{mark}{_title(entry).translate(_NO_MARKUP)}]({name})"
    if not entry.applies_when:
        return f"{link}\n"
    room = max(_LINE_CHARACTERS - len(link) - len(" — "), _LEAST_HOOK_CHARACTERS)
    hook = _one_line(f"when: {entry.applies_when}", room).translate(_NO_MARKUP)
    return f"{link} — {hook}\n"


def _pages(pointers: list[str]) -> dict[str, str]:
    pages: dict[str, str] = {}
    name = INDEX
    while _fitting(pointers, "") < len(pointers):
        following = f"MEMORY-{len(pages) + 2}.md"
        shown = _fitting(pointers, _more(len(pointers), following))
        pages[name] = _HEADING + "".join(pointers[:shown]) + _more(len(pointers) - shown, following)
        pointers, name = pointers[shown:], following
    return pages | {name: _HEADING + "".join(pointers)}


def _more(left: int, name: str) -> str:
    return f"- [{left} more]({name}) — this index goes on there\n"


def _fitting(pointers: list[str], footer: str) -> int:
    """How many of the first pointers one page can hold."""
    frame = _HEADING + footer
    # One line is spare, for readers that count the empty one after the last newline.
    first = pointers[: INDEX_LINES - frame.count("\n") - 1]
    size = len(frame.encode())
    for shown, pointer in enumerate(first):
        size += len(pointer.encode())
        if size > INDEX_BYTES:
            return shown
    return len(first)
