"""Hermes Agent's MEMORY.md and USER.md: entries with a line that holds only "§" between them."""

import re
from pathlib import Path

from memoryreview.client.scopes import ALWAYS
from memoryreview.ingest.formats.stores import plain_text
from memoryreview.ingest.formats.stores.build_store import EntryDraft, StoreItems, personal_kind, store_format
from memoryreview.ingest.formats.stores.markdown import Passage, passages
from memoryreview.ingest.source import ImportSource
from memoryreview.vocabulary import Kind

FILES = ("MEMORY.md", "USER.md")

_NAME = re.compile(r"(?<![a-z])(?:memory|user)(?![a-z])", re.IGNORECASE)
_SEPARATOR = re.compile(r"^[ \t]*§[ \t]*$", re.MULTILINE)
_HEADING = re.compile(r"^#{1,6} ", re.MULTILINE)


def recognises(source: ImportSource) -> bool:
    if _NAME.search(source.path.stem) and _SEPARATOR.search(plain_text.text_head(source)):
        return True
    # A file with one entry has no separator.
    return source.path.name in FILES and _is_its_folder(source.path.parent)


def _is_its_folder(folder: Path) -> bool:
    files = [ImportSource(folder / name, name) for name in FILES if (folder / name).is_file()]
    has_lock = any((folder / f"{name}.lock").exists() for name in FILES)
    is_named = folder.absolute().name == "memories" and (folder / "USER.md").is_file()
    return has_lock or is_named or any(_SEPARATOR.search(file.head) for file in files)


def find(source: ImportSource) -> StoreItems:
    parts, line = _SEPARATOR.split(plain_text.text_of(source)), 1
    if len(parts) == 1 and _HEADING.search(parts[0]):
        # People also write these files by hand, as ordinary Markdown.
        yield from (
            each.draft(source.name) if isinstance(each, Passage) else each for each in passages(parts[0])
        )
        return
    is_profile = "user" in source.path.stem.lower()
    for part in parts:
        if text := "\n".join(each.rstrip() for each in part.split("\n")).strip():
            start = line + part.count("\n", 0, len(part) - len(part.lstrip()))
            kind = personal_kind(text) if is_profile else Kind.LESSON
            # Hermes puts every entry into every prompt.
            yield EntryDraft(f"{source.name}, line {start}", text, kind=kind, applies_when=ALWAYS)
        line += part.count("\n")


FORMAT = store_format("hermes", "Hermes Agent's memory", recognises, find)
