"""A Claude Code memory folder: an index, MEMORY.md, and a topic file for each memory."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from memoryreview.client import memory_file
from memoryreview.client.memory_folder import PREAMBLE, is_index, same_name
from memoryreview.ingest.formats.stores import hermes, markdown, plain_text, rules
from memoryreview.ingest.formats.stores.build_store import (
    EntryDraft,
    MayBePartial,
    StoreItems,
    build_stores,
    personal_kind,
)
from memoryreview.ingest.formats.stores.markdown import Passage, passages, require_closed_code
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Format, ImportSource, Options
from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.lib.text.cleaning import clean_name
from memoryreview.vocabulary import Kind

_TYPES = ("user", "feedback", "project", "reference")
_LINK = re.compile(
    r"\s*(?:[-*+]|\d+\.)?\s*\**\[.*?\]\(<?(?:\./)?(?P<name>[^()<>#:]+\.md)(?:#[^()]*)?>?\)\**[\s—–:-]*(?P<hook>.*)"
)
_UNFINISHED_LINK = re.compile(r"[-*+] \[[^\]]*(?:\]\([^)]*)?")
_UNFINISHED_FRONT_MATTER = re.compile(
    r"---[ \t]*(?:\n\w*\Z|\n\w+:(?!.*\n---[ \t]*$)|\Z)", re.DOTALL | re.MULTILINE
)


def recognises(source: ImportSource) -> bool:
    if not source.path.is_dir():
        return (is_index(source.path.name) or _is_topic(source)) and not _belongs_elsewhere(source)
    try:
        inside = [path for path in source.path.iterdir() if not path.name.startswith(".")]
        pages = [
            ImportSource(path, path.name)
            for path in inside
            if path.suffix.lower() == ".md" and path.is_file()
        ]
        # This format claims the whole folder, so leave one that is mostly other files to be read file by
        # file.
        if 2 * len(pages) <= len(inside) or any(map(_belongs_elsewhere, pages)):
            return False
        return any(is_index(page.name) for page in pages) or all(map(_is_topic, pages))
    except OSError:
        return False


def _belongs_elsewhere(page: ImportSource) -> bool:
    # Hermes and OpenClaw keep a USER.md beside their MEMORY.md.
    is_profile = page.path.name == "USER.md" and not _is_topic(page)
    return is_profile or any(
        each.recognises(page) for each in (markdown.FORMAT, hermes.FORMAT, *rules.FORMATS)
    )


def may_be_in_folder(name: str) -> bool:
    """Return whether a file with this name, next to an index, is part of the memory folder."""
    return name.lower().endswith(".md") and (is_index(name) or not markdown.NAMES.fullmatch(name))


def _is_topic(source: ImportSource) -> bool:
    if source.path.suffix.lower() != ".md" or not plain_text.text_head(source).lstrip().startswith("---"):
        return False
    topic = memory_file.parse(source.head.lstrip())
    return (topic.type or "").lower() in _TYPES and bool(topic.name or topic.description)


def read(source: ImportSource, options: Options) -> Iterator[Record]:
    if source.path.is_dir() or is_index(source.path.name):
        return build_stores(FORMAT.name, source, options, _folder(source))
    # Treat a lone topic as its own store. As a later copy of its folder, it would retire every other topic.
    return build_stores(f"{FORMAT.name}-topic", source, options, [_topic(source, source.path.name)])


def _folder(source: ImportSource) -> StoreItems:
    files = _files(source)
    indexes = [name for name in files if is_index(Path(name).name)]
    hooks: dict[str, str] = {}
    notes = [each for name in indexes for each in _index(files[name], hooks)]
    present = {same_name(name) for name in files}
    if hooks and not hooks.keys() & present:
        raise plain_text.truncation_error(
            "none of the files that the index lists is beside it (import or zip the whole folder)"
        )
    if not indexes:
        yield MayBePartial("the memory folder has no MEMORY.md")
    elif hooks.keys() - present:
        yield MayBePartial("the memory folder lacks files that its index lists")
    yield LeftOut("index lines whose file is missing", len(hooks.keys() - present))
    for name, file in files.items():
        if name in indexes:
            continue
        if same_name(name) in hooks or _is_topic(file) or (source.path.is_dir() and _is_plain_topic(file)):
            yield _topic(file, name, hooks.get(same_name(name)))
        elif source.path.is_dir():
            yield LeftOut("files in a memory folder that are not memories")
    yield from notes


def _files(source: ImportSource) -> dict[str, ImportSource]:
    """Return the folder's files by relative path. An index can link only to these, never outside."""
    root, separator = (source.path, "/") if source.path.is_dir() else (source.path.parent, ", ")
    files = {}
    for folder, folders, names in os.walk(root):
        # An index given by itself may be at the root of a large repository, so go only one level down.
        folders[:] = sorted(
            name for name in folders if name[0] != "." and (separator == "/" or folder == str(root))
        )
        for path in (Path(folder, name) for name in sorted(names) if name[0] != "."):
            if path.is_file() and path.resolve().is_relative_to(root.resolve()):
                name = clean_name(path.relative_to(root).as_posix())
                files[name] = ImportSource(
                    path, f"{source.name.rstrip('/')}{separator}{name}", source.encoding
                )
    return files if source.path.is_dir() else files | {clean_name(source.path.name): source}


def _is_plain_topic(file: ImportSource) -> bool:
    """Return whether this is a topic file with no front matter, as older versions wrote."""
    return file.path.suffix.lower() == ".md" and bool(plain_text.text_head(file).strip())


def _index(file: ImportSource, hooks: dict[str, str]) -> StoreItems:
    """Add each link's description to `hooks`, and yield the index's other text as entries."""
    lines = _text(file).rstrip().split("\n")
    if _UNFINISHED_LINK.fullmatch(lines[-1]):
        raise plain_text.truncation_error(f"{Path(file.name).name} ends in the middle of a link")
    for number, line in enumerate(lines):
        if (link := _LINK.fullmatch(line[:2000])) and not link["name"].startswith(("..", "/", "~")):
            hooks[same_name(unquote(link["name"]))] = link["hook"].strip()
            lines[number] = ""
    for each in passages("\n".join(lines)):
        if isinstance(each, Passage) and not each.text.startswith(PREAMBLE):
            yield each.draft(file.name)
        # With the links removed, most headings have nothing under them.
        elif isinstance(each, LeftOut) and not (hooks and each.what.startswith("headings")):
            yield each


def _topic(file: ImportSource, name: str, hook: str | None = None) -> EntryDraft:
    text = _text(file).lstrip()
    topic = memory_file.parse(text, name)
    if not text or (_UNFINISHED_FRONT_MATTER.match(text) and not (topic.name or topic.description)):
        raise plain_text.truncation_error(f"{name} {'ends inside its front matter' if text else 'is empty'}")
    body = topic.text or topic.description or ""
    kinds = {"user": personal_kind(body), "project": Kind.FACT, "reference": Kind.FACT}
    return EntryDraft(
        file.name,
        body,
        {"name": topic.name, "type": topic.type},
        raw=text,
        key=name,
        path=name,
        kind=kinds.get((topic.type or "").lower(), Kind.LESSON),
        applies_when=topic.condition or hook,
        not_when=topic.not_when,
        invalid_if=topic.invalid_if,
        rationale=topic.rationale,
    )


def _text(file: ImportSource) -> str:
    try:
        require_closed_code(text := plain_text.text_of(file))
    except Refusal as refusal:
        raise Invalid(f"{clean_name(file.path.name)}: {refusal}") from refusal
    return text


FORMAT = Format("claude-memory", "Claude Code's memory", recognises, read, takes_folders=True)
