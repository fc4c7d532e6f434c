"""Keeps a family's block in a Markdown file, such as AGENTS.md, and leaves the rest of the file alone."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..chunks import with_code_closed
from ..clients import Client
from ..scopes import folder_scope, governed_folder
from ..text import clean_name
from . import edits, markers
from .block_edits import find_changes
from .disk import FolderError, TextFile, locked, naming
from .layout import Layout, State, body_hash, lay_out
from .originals import Originals
from .report import EDITED, MISSING, OUT_OF_DATE, Report
from .wording import approved_memories

SUFFIXES = (".md", ".markdown", ".mdx", ".mdc")


@dataclass(frozen=True)
class _Parts:
    """A file, cut at the inside of one family's block."""

    before: str
    inside: str
    after: str


def sync(client: Client, path: Path, family: str, *, adopt: bool = False, check: bool = False) -> Report:
    family, target, scope = clean_name(family), _follow(path), folder_scope(governed_folder(path))
    layout = lay_out(approved_memories(client, family), scope)
    report = Report(memories=len(layout.passages))
    if not target.parent.exists():
        if check:
            return Report(memories=report.memories, drift={path.name: MISSING})
        target.parent.mkdir(parents=True)
    with locked(target.parent) as folder, naming(path):
        file = TextFile.read(folder, target.name)
        parts = _cut(file, family)
        body, noted = markers.take_state(parts.inside.replace("\r\n", "\n"))
        state = State.parse(noted)
        is_edited = bool(body.strip() or state.marks) and body_hash(body) not in (
            state.body,
            layout.state.body,
        )
        if is_edited and not check:
            back_up = partial(folder.back_up_beside, target.name, file.data or b"")
            changes = find_changes(target.name, body, state, layout, scope)
            if not edits.propose(client, family, target.name, changes, state.body, report, back_up):
                return report
            # The family's policy may have approved some of them.
            layout = lay_out(approved_memories(client, family), scope)
            report.memories = len(layout.passages)
        is_current = not is_edited and state == layout.state
        text = parts.before + (parts.inside if is_current else file.native(_inside(layout))) + parts.after
        text = _settle_originals(text, layout, path.name, adopt, report)
        if text != file.text:
            report.drift[path.name] = EDITED if is_edited else MISSING if file.data is None else OUT_OF_DATE
            if not check:
                file.replace(text)
                report.changed = True
    return report


def _follow(path: Path) -> Path:
    """Follow a link such as CLAUDE.md to AGENTS.md. Check its target, as a clone could link to any file."""
    try:
        target = path.resolve()
    except RuntimeError as error:
        raise FolderError(f"{path} is a link that leads back to itself.") from error
    if path.is_symlink() and target.suffix.lower() not in SUFFIXES:
        raise FolderError(f"{path} is a link to {target}, which is not a Markdown file.")
    return target


def _cut(file: TextFile, family: str) -> _Parts:
    """Find the family's block, or add an empty one at the end."""
    text, label = file.text, markers.label(family)
    if label not in markers.find_blocks(text):
        ending = text[-4:].replace("\r", "")
        gap = "" if not text or ending.endswith("\n\n") else "\n" if ending.endswith("\n") else "\n\n"
        text += file.native(gap + markers.empty_block(family))
    block = markers.find_blocks(text).get(label)
    if block is None:
        closer = with_code_closed(file.text).rpartition("\n")[2].strip()
        raise FolderError(f"A block of code is never closed. End it with {closer}, and sync again.")
    return _Parts(text[: block.inside.start], text[block.inside], text[block.inside.stop :])


def _inside(layout: Layout) -> str:
    # With these blank lines, Markdown formatters leave the block as it is.
    return (f"\n{layout.body}\n" if layout.body else "") + markers.state_line(str(layout.state))


def _settle_originals(text: str, layout: Layout, name: str, adopt: bool, report: Report) -> str:
    """Warn of imported text that is outside the blocks too. With `adopt`, first remove what can go."""
    originals, result, outside, position = Originals(layout), "", "", 0
    edges = [(block.start, block.end) for block in markers.find_blocks(text).values()]
    for start, end in [*edges, (len(text), len(text))]:
        own = originals.remove_from(text[position:start]) if adopt else text[position:start]
        result, outside, position = result + own + text[start:end], outside + own, end
    if twice := originals.count_in(outside):
        advice = "Delete them there." if adopt else "Delete them there, or pass --adopt to have sync do it."
        report.notes.append(
            f"{name!r}: memories that are also outside the block, so an agent reads them twice: "
            f"{twice:,}. {advice}"
        )
    return result
