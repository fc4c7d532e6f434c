"""Finds sync's comments in a Markdown file, and keeps a memory's text from posing as one."""

import re
from dataclasses import dataclass

from ..chunks import Fences, lines_of
from .disk import FolderError

_MARKER = re.compile(r"<!-- memoryreview:(begin|end) (\S+) -->\s*")
_STATE = re.compile(r"^<!-- memoryreview:state (.*?) ?-->[ \t]*(?:\r?\n|\Z)", re.MULTILINE)
_CONFLICT_START, _CONFLICT_END = re.compile(r"^<{7}(?!\S)", re.MULTILINE), re.compile(r">{7}(?!\S)")
_SPECIAL = r" *(?:<!-- memoryreview:|(?:<{7}|={7}|>{7})(?!\S))"


def escape(text: str) -> str:
    """Indent by one space each line that looks like a comment of ours, or like part of a merge conflict."""
    return re.sub(rf"(?m)^(?={_SPECIAL})", " ", text)


def unescape(text: str) -> str:
    return re.sub(rf"(?m)^ (?={_SPECIAL})", "", text)


def state_line(state: str) -> str:
    return f"<!-- memoryreview:state {state} -->\n"


def take_state(text: str) -> tuple[str, str]:
    """Return the text without its state comment, and what that comment holds."""
    return _STATE.sub("", text), " ".join(_STATE.findall(text))


def require_no_conflict(text: str) -> None:
    if found := _CONFLICT_START.search(text):
        raise _conflict_error(text.count("\n", 0, found.start()) + 1)


def _conflict_error(line: int) -> FolderError:
    return FolderError(f"There is a merge conflict on line {line}. Keep either side, and sync again.")


def label(family: str) -> str:
    """Return the family's name as one word that cannot end a comment."""
    return re.sub(r"[^\w.:-]", lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), family)


def empty_block(family: str) -> str:
    return "".join(f"<!-- memoryreview:{edge} {label(family)} -->\n" for edge in ("begin", "end"))


@dataclass(frozen=True)
class Block:
    """A block's offsets in its file."""

    start: int
    # Between the two markers.
    inside: slice
    end: int


def find_blocks(text: str) -> dict[str, Block]:
    """Return each block by its label. Raise if it is unclear where one begins or ends."""
    blocks: dict[str, Block] = {}
    fences, offset, conflict = Fences(), 0, 0
    opened: tuple[str, int, int] | None = None
    for number, line in enumerate(lines_of(text), 1):
        start, offset = offset, offset + len(line)
        # Inside a block, an edit that leaves a fence open must not hide the end.
        if not opened and fences.is_code(line):
            conflict = 0 if _CONFLICT_END.match(line) else conflict
            continue
        conflict = number if _CONFLICT_START.match(line) else conflict
        marker = _MARKER.fullmatch(line)
        if conflict and (opened or marker):
            raise _conflict_error(conflict)
        conflict = 0 if _CONFLICT_END.match(line) else conflict
        if not marker:
            continue
        if marker[1] == "begin" and not opened and marker[2] not in blocks:
            opened = marker[2], start, offset
        elif marker[1] == "end" and opened and opened[0] == marker[2]:
            blocks[marker[2]], opened = Block(opened[1], slice(opened[2], start), offset), None
        else:
            raise FolderError(
                f"The marker on line {number} is out of place. A family has one begin and one end, in turn."
            )
    if opened:
        raise FolderError(f"A block has no end. Put <!-- memoryreview:end {opened[0]} --> after it.")
    return blocks
