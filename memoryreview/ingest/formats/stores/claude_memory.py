"""A Claude Code memory folder: an index, MEMORY.md, and a topic file for each memory."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from memoryreview.client import memory_file
from memoryreview.client.memory_folder import is_index, same_name
from memoryreview.ingest.formats.stores import markdown, plain_text
from memoryreview.ingest.formats.stores.drafts import EntryDraft, Found, gather, personal_kind
from memoryreview.ingest.formats.stores.markdown import Passage, passages, require_closed_code
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Format, Options, Source
from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.lib.text.cleaning import clean_name
from memoryreview.vocabulary import Kind

_TYPES = ("user", "feedback", "project", "reference")
_POINTER = re.compile(
    r"\s*(?:[-*+]|\d+\.)?\s*\**\[.*?\]\(<?(?:\./)?(?P<name>[^()<>#:]+\.md)(?:#[^()]*)?>?\)\**[\s—–:-]*(?P<hook>.*)"
)
_OPEN_POINTER = re.compile(r"[-*+] \[[^\]]*(?:\]\([^)]*)?")
_OPEN_FRONT_MATTER = re.compile(r"---[ \t]*(?:\n\w*\Z|\n\w+:(?!.*\n---[ \t]*$)|\Z)", re.DOTALL | re.MULTILINE)
# What `memory_folder` writes at the top of an index.
_PREAMBLE = "Each line is only a pointer."


def recognises(source: Source) -> bool:
    if not source.path.is_dir():
        return _is_index(source.path) or _is_topic(source)
    try:
        inside = [path for path in source.path.iterdir() if not path.name.startswith(".")]
        pages = [path for path in inside if path.suffix.lower() == ".md" and path.is_file()]
        # A folder is taken whole, so one that is mostly something else is better walked file by file.
        if 2 * len(pages) <= len(inside) or any(markdown.NAMES.fullmatch(page.name) for page in pages):
            return False
        return any(map(_is_index, pages)) or all(_is_topic(Source(page, page.name)) for page in pages)
    except OSError:
        return False


def may_belong(name: str) -> bool:
    """Whether a file of this name, beside an index, is part of its folder."""
    return name.lower().endswith(".md") and (is_index(name) or not markdown.NAMES.fullmatch(name))


def _is_index(path: Path) -> bool:
    """Letter case counts: many a manual has a page called memory.md."""
    return is_index(path.name)


def _is_topic(source: Source) -> bool:
    if source.path.suffix.lower() != ".md" or not plain_text.opening(source).lstrip().startswith("---"):
        return False
    topic = memory_file.parse(source.head.lstrip())
    return (topic.type or "").lower() in _TYPES and bool(topic.name or topic.description)


def read(source: Source, options: Options) -> Iterator[Record]:
    if source.path.is_dir() or _is_index(source.path):
        return gather(FORMAT.name, source, options, _folder(source))
    # A store of its own. As a later copy of its folder, it would retire every other topic.
    return gather(f"{FORMAT.name}-topic", source, options, [_topic(source, source.path.name)])


def _folder(source: Source) -> Found:
    files = _files(source)
    indexes = [name for name in files if _is_index(Path(name))]
    hooks: dict[str, str] = {}
    notes = [each for name in indexes for each in _index(files[name], hooks)]
    present = {same_name(name) for name in files}
    if hooks and not hooks.keys() & present:
        raise plain_text.cut_off(
            "none of the files that the index lists is beside it (import or zip the whole folder)"
        )
    yield LeftOut("index lines whose file is missing", len(hooks.keys() - present))
    for name, file in files.items():
        if name in indexes:
            continue
        if same_name(name) in hooks or _is_topic(file) or (source.path.is_dir() and _is_loose_note(file)):
            yield _topic(file, name, hooks.get(same_name(name)))
        elif source.path.is_dir():
            yield LeftOut("files in a memory folder that are not memories")
    yield from notes


def _files(source: Source) -> dict[str, Source]:
    """By their names in the folder. An index can point only at these, and so never out of it."""
    root, joint = (source.path, "/") if source.path.is_dir() else (source.path.parent, ", ")
    files = {}
    for folder, folders, names in os.walk(root):
        # An index that is named alone may lie at the top of a whole repository.
        folders[:] = sorted(
            name for name in folders if name[0] != "." and (joint == "/" or folder == str(root))
        )
        for path in (Path(folder, name) for name in sorted(names) if name[0] != "."):
            if path.is_file() and path.resolve().is_relative_to(root.resolve()):
                name = clean_name(path.relative_to(root).as_posix())
                files[name] = Source(path, f"{source.name.rstrip('/')}{joint}{name}", source.encoding)
    return files if source.path.is_dir() else files | {clean_name(source.path.name): source}


def _is_loose_note(file: Source) -> bool:
    """Older versions wrote topic files with no front matter."""
    return file.path.suffix.lower() == ".md" and bool(plain_text.opening(file).strip())


def _index(file: Source, hooks: dict[str, str]) -> Found:
    """Adds its pointers to `hooks`, and yields what it says besides."""
    lines = _text(file).rstrip().split("\n")
    if _OPEN_POINTER.fullmatch(lines[-1]):
        raise plain_text.cut_off(f"{Path(file.name).name} ends in the middle of a link")
    for number, line in enumerate(lines):
        if (pointer := _POINTER.fullmatch(line[:2000])) and not pointer["name"].startswith(("..", "/", "~")):
            hooks[same_name(unquote(pointer["name"]))] = pointer["hook"].strip()
            lines[number] = ""
    for each in passages("\n".join(lines)):
        if isinstance(each, Passage) and not each.text.startswith(_PREAMBLE):
            yield each.draft(file.name)
        # With the pointers gone, most headings have nothing under them.
        elif isinstance(each, LeftOut) and not (hooks and each.what.startswith("headings")):
            yield each


def _topic(file: Source, name: str, hook: str | None = None) -> EntryDraft:
    text = _text(file).lstrip()
    topic = memory_file.parse(text)
    if not text or (_OPEN_FRONT_MATTER.match(text) and not (topic.name or topic.description)):
        raise plain_text.cut_off(f"{name} {'ends inside its front matter' if text else 'is empty'}")
    said = topic.text or topic.description or ""
    kinds = {"user": personal_kind(said), "project": Kind.FACT, "reference": Kind.FACT}
    return EntryDraft(
        file.name,
        said,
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


def _text(file: Source) -> str:
    try:
        require_closed_code(text := plain_text.text_of(file))
    except Refusal as refusal:
        raise Invalid(f"{clean_name(file.path.name)}: {refusal}") from refusal
    return text


FORMAT = Format("claude-memory", "Claude Code's memory", recognises, read, takes_folders=True)
