"""What sync remembers of a folder. It holds fingerprints of approved text, never the text."""

import uuid
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from memoryreview.client.sync.disk import Folder, fingerprint
from memoryreview.lib.errors import Conflict, Invalid

NAME = ".memoryreview.json"

# An agent can write to the manifest too, so it can name only Markdown files in the folder itself.
FileName = Annotated[str, Field(pattern=r"^[^/\x00]+\.md$")]


def _nonce() -> str:
    return uuid.uuid4().hex


class Record(BaseModel):
    """A file as sync wrote it, or as sync last proposed it."""

    fingerprint: str
    # Of an index: a fingerprint of each line.
    lines: list[str] = []
    # Of a memory: its version, and a fingerprint of its text and conditions.
    memory: str | None = None
    version: int | None = None
    family: str | None = None
    subject: str | None = None
    wording: str | None = None


class Change(BaseModel):
    """Something that an agent did in the folder, as a call of the client."""

    name: FileName
    what: str
    call: Literal["propose", "write_file"]
    fields: dict[str, Any]


class Manifest(BaseModel):
    format: Literal[1] = 1
    family: str
    subject: str | None = None
    session: str = Field(default_factory=lambda: f"sync-{_nonce()}")
    # In each proposal's key. It changes only once the folder is put right, so a retry proposes nothing twice.
    round: str = Field(default_factory=_nonce)
    written: dict[FileName, Record] = {}
    # What `written` will be. It is saved before any file is touched, so that a crash can be understood.
    planned: dict[FileName, Record] | None = None
    # Files that sync did not write, and has proposed.
    proposed: dict[FileName, Record] = {}
    # The files that an agent last changed. It may be about to point to them from the index.
    recent: list[FileName] = []
    # Changes that met a full queue.
    unsent: list[Change] = []
    adopted: bool = False
    # Until an adopted folder is taken over: the proposals made of its contents that are still waiting.
    awaited: list[str] | None = None

    def settle(self, files: Mapping[str, bytes]) -> None:
        """Works out how much of the plan was carried out."""
        if self.planned is None:
            return
        self.written = {
            name: old for name, old in self.written.items() if name in files or name in self.planned
        }
        for name, new in self.planned.items():
            if name in files:
                self._settle_file(name, new, fingerprint(files[name]))
        self.planned = None

    def _settle_file(self, name: str, new: Record, found: str) -> None:
        old, theirs = self.written.get(name), self.proposed.get(name)
        if found == new.fingerprint:
            self.written[name] = new
            self.proposed.pop(name, None)
        elif old or not theirs:
            # It may be an edit of either text. Taken for the older one's, it cannot undo what was not seen.
            base = old or new
            self.written[name] = base.model_copy(update={"lines": sorted({*base.lines, *new.lines})})
        else:
            theirs.lines = sorted({*theirs.lines, *new.lines})

    def next_round(self) -> None:
        self.round = _nonce()


def load(folder: Folder, family: str, subject: str | None) -> Manifest:
    data = folder.read(NAME)
    if data is None and NAME not in folder.names():
        return Manifest(family=family, subject=subject)
    try:
        manifest = Manifest.model_validate_json(data or b"")
    except ValidationError as error:
        raise Invalid(f"{folder.path / NAME} is damaged. Delete it, and sync again with --adopt.") from error
    if (manifest.family, manifest.subject) != (family, subject):
        whose = f"the subject {manifest.subject!r}" if manifest.subject else "no subject"
        raise Conflict(
            f"{folder.path} holds the family {manifest.family!r}, for {whose}. Use another folder."
        )
    return manifest


def save(folder: Folder, manifest: Manifest) -> None:
    data, old = manifest.model_dump_json(indent=1).encode(), folder.read(NAME)
    if data != old and not folder.write(NAME, data, over=old):
        raise Conflict(f"Something else is writing to {folder.path / NAME}.")
