"""Writes memories as a Claude Code memory folder: a topic file for each, and an index."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

from . import front_matter
from .memory_file import APPLIES_WHEN
from .places import Place

INDEX = "MEMORY.md"
# Claude Code loads no more of the index than this.
INDEX_LINES, INDEX_BYTES = 200, 25_000

PREAMBLE = "Each line is only a pointer. Read the file, and its conditions, before you rely on it."

_HEADING = f"# Memory\n\n{PREAMBLE}\n\n"
# Sync adds a stamp to the preamble.
_STAMP_BYTES = 32
# The most of a title or a condition that the index shows, and of the first words that stand in for a title.
_SHOWN_CHARACTERS, _OPENING_CHARACTERS = 250, 60
_STEM_BYTES = 80
_PAGE = re.compile(r"MEMORY(-\d+)?\.md")
# The index's pages, the files that coding agents load as instructions, and Windows device names.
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
    # The preferred file name and title. Without them, both come from the text.
    path: str | None = None
    title: str | None = None


def render(entries: Sequence[FolderEntry], *, taken: Iterable[str] = ()) -> dict[str, str]:
    """Return file names and their text, in the order to write them: the index comes last.

    Put the entries that matter most first. Entries that do not fit in the index go on further pages.
    """
    named = name_files(entries, taken=taken)
    topics = {name: _topic_file(entry) for name, entry in named.items()}
    pages = _pages([_index_line(name, entry) for name, entry in named.items()])
    return topics | dict(reversed(pages.items()))


def name_files(entries: Sequence[FolderEntry], *, taken: Iterable[str] = ()) -> dict[str, FolderEntry]:
    """Give each entry a file name that is unique and not in `taken`, ignoring case."""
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
    """Normalize a name, so that names which any file system treats as equal compare equal."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", name).upper().casefold())


def is_index(name: str) -> bool:
    """Return whether the file is MEMORY.md or one of its further pages."""
    return bool(_PAGE.fullmatch(name))


def _stem(entry: FolderEntry) -> str:
    path = None if Place.parse(entry.path) else entry.path
    preferred = path.removesuffix(".md") if path else _title(entry).lower()
    stem = "-".join(re.findall(r"\w+", unicodedata.normalize("NFC", preferred)))
    return stem.encode()[:_STEM_BYTES].decode(errors="ignore").strip("-") or "note"


def _title(entry: FolderEntry) -> str:
    """Return the entry's title, its text's heading, the name that its author gave its file, or its start."""
    opening = entry.text.lstrip("#*- \n").partition("\n")[0].replace("**", "")
    own = entry.title or (opening if entry.text.startswith("# ") else _chosen_name(entry))
    return _one_line(own, _SHOWN_CHARACTERS) or _one_line(opening, _OPENING_CHARACTERS) or "Note"


def _chosen_name(entry: FolderEntry) -> str:
    # The server makes up a name, which ends in the memory's id, for a memory that has none.
    found = re.fullmatch(r"([^/]+)\.md", entry.path or "")
    return found[1] if found and not found[1].endswith(f"-{entry.id[-8:]}") else ""


def _one_line(text: str, limit: int) -> str:
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: limit * 10]).split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def _topic_file(entry: FolderEntry) -> str:
    fields = {
        "name": _title(entry),
        "description": APPLIES_WHEN + (entry.applies_when or "It bears on the task."),
        "type": _TYPES.get(entry.kind, "feedback"),
        "kind": entry.kind,
        "not_when": entry.not_when,
        "invalid_if": entry.invalid_if,
        "status": "unverified" if entry.unverified else None,
    }
    front = "".join(front_matter.field(name, value) for name, value in fields.items() if value)
    return f"---\n{front}---\n\n{entry.text}\n"


def _index_line(name: str, entry: FolderEntry) -> str:
    prefix = "(unverified) " if entry.unverified else ""
    link = f"- [{prefix}{_title(entry).translate(_NO_MARKUP)}]({name})"
    if not entry.applies_when:
        return f"{link}\n"
    condition = _one_line(f"when: {entry.applies_when}", _SHOWN_CHARACTERS).translate(_NO_MARKUP)
    return f"{link} — {condition}\n"


def _pages(lines: list[str]) -> dict[str, str]:
    pages: dict[str, str] = {}
    name = INDEX
    while _lines_that_fit(lines, "") < len(lines):
        following = f"MEMORY-{len(pages) + 2}.md"
        shown = _lines_that_fit(lines, _next_page_link(len(lines), following))
        pages[name] = _HEADING + "".join(lines[:shown]) + _next_page_link(len(lines) - shown, following)
        lines, name = lines[shown:], following
    return pages | {name: _HEADING + "".join(lines)}


def _next_page_link(left: int, name: str) -> str:
    return f"- [{left} more]({name}) — this index goes on there\n"


def _lines_that_fit(lines: list[str], footer: str) -> int:
    """Return how many of the first lines fit on one page."""
    frame = _HEADING + footer
    # One line is spare, for readers that count the empty one after the last newline.
    first = lines[: INDEX_LINES - frame.count("\n") - 1]
    size = len(frame.encode()) + _STAMP_BYTES
    for shown, line in enumerate(first):
        size += len(line.encode())
        if size > INDEX_BYTES:
            return shown
    return len(first)
