"""What one sync did or, for `--check`, would do."""

from dataclasses import dataclass, field
from pathlib import Path

from ..results import Proposal
from .manifest import Change


@dataclass
class Report:
    # How many memories the files hold, or None while an adopted folder waits for review.
    memories: int | None = None
    # How many changes that folder is waiting for.
    awaited: int = 0
    changed: bool = False
    backup: Path | None = None
    proposed: list[tuple[Change, Proposal]] = field(default_factory=list)
    # Each refused change, with the server's reason and the backup of the file's text.
    refused: list[tuple[Change, str, Path | None]] = field(default_factory=list)
    unsent: int = 0
    # The files that were not updated, because they hold the only copy of an unsent change.
    held: list[str] = field(default_factory=list)
    # Memory files that sync did not write and may not touch.
    left: list[str] = field(default_factory=list)
    # Each file that differs from approved memory, and how.
    drift: dict[str, str] = field(default_factory=dict)
    # Anything else that the user should know.
    notes: list[str] = field(default_factory=list)


EDITED, OUT_OF_DATE, MISSING = "has edits that are not approved", "is out of date", "is missing"
