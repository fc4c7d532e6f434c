"""The state that sync keeps in a folder. It holds fingerprints of the approved text, never the text."""

import uuid
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from .disk import Folder, FolderError, fingerprint

MANIFEST_NAME = ".memoryreview.json"

# An agent can edit the manifest too, so names are limited to Markdown files in the folder itself.
FileName = Annotated[str, Field(pattern=r"^[^/\x00]+\.md$")]


def _nonce() -> str:
    return uuid.uuid4().hex


class Record(BaseModel):
    """A file as sync wrote it, or as sync last proposed it."""

    fingerprint: str
    # For an index: a fingerprint of each line.
    lines: list[str] = []
    # For a memory: its version, and a fingerprint of its text and conditions.
    memory: str | None = None
    version: int | None = None
    family: str | None = None
    subject: str | None = None
    wording: str | None = None


class Change(BaseModel):
    """A change that an agent made in the folder, and the client call that proposes it."""

    name: FileName
    what: str
    call: Literal["propose", "write_file"]
    fields: dict[str, Any]


class Manifest(BaseModel):
    format: Literal[1] = 1
    family: str
    subject: str | None = None
    session: str = Field(default_factory=lambda: f"sync-{_nonce()}")
    # Part of each idempotency key. It changes only after the folder is rewritten, so a retry is no duplicate.
    round: str = Field(default_factory=_nonce)
    written: dict[FileName, Record] = {}
    # The next value of `written`. It is saved before any file is touched, for recovery after a crash.
    planned: dict[FileName, Record] | None = None
    # Files that sync did not write, and has proposed.
    proposed: dict[FileName, Record] = {}
    # The files that an agent last changed. It may add them to the index next.
    recent: list[FileName] = []
    # Changes to send again, because the review queue was full.
    unsent: list[Change] = []
    adopted: bool = False
    # The pending proposals that an adopted folder waits for. None once sync has taken it over.
    awaited: list[str] | None = None

    def reconcile(self, files: Mapping[str, bytes]) -> None:
        """Update `written` with as much of `planned` as reached the disk."""
        if self.planned is None:
            return
        self.written = {
            name: old for name, old in self.written.items() if name in files or name in self.planned
        }
        for name, new in self.planned.items():
            if name in files:
                self._reconcile_file(name, new, fingerprint(files[name]))
        self.planned = None

    def _reconcile_file(self, name: str, new: Record, found: str) -> None:
        old, proposed = self.written.get(name), self.proposed.get(name)
        if found == new.fingerprint:
            self.written[name] = new
            self.proposed.pop(name, None)
        elif old or not proposed:
            # This is an edit of either version. Assume the older, so that it cannot undo an unseen update.
            base = old or new
            self.written[name] = base.model_copy(update={"lines": sorted({*base.lines, *new.lines})})
        else:
            proposed.lines = sorted({*proposed.lines, *new.lines})

    def next_round(self) -> None:
        self.round = _nonce()


def load_manifest(folder: Folder, family: str, subject: str | None) -> Manifest:
    data = folder.read(MANIFEST_NAME)
    if data is None and MANIFEST_NAME not in folder.names():
        return Manifest(family=family, subject=subject)
    try:
        manifest = Manifest.model_validate_json(data or b"")
    except ValidationError as error:
        raise FolderError(
            f"{folder.path / MANIFEST_NAME} is damaged. Delete it, and sync again with --adopt."
        ) from error
    if (manifest.family, manifest.subject) != (family, subject):
        whose = f"the subject {manifest.subject!r}" if manifest.subject else "no subject"
        raise FolderError(
            f"{folder.path} holds the family {manifest.family!r}, for {whose}. Use another folder."
        )
    return manifest


def save_manifest(folder: Folder, manifest: Manifest) -> None:
    data, old = manifest.model_dump_json(indent=1).encode(), folder.read(MANIFEST_NAME)
    if data != old and not folder.write(MANIFEST_NAME, data, expected=old):
        raise FolderError(f"Something else is writing to {folder.path / MANIFEST_NAME}.")
