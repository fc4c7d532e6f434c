"""Notes, claims and files: an agent's writes that need no episode."""

from datetime import datetime
from typing import Any, Literal

from django.views.decorators.http import conditional_page
from ninja import Query, Router, Status
from ninja.decorators import decorate_view
from pydantic import BaseModel, Field

from memoryreview.api import auth
from memoryreview.api.auth import Request
from memoryreview.api.episodes import IdOut
from memoryreview.api.paging import Items
from memoryreview.api.proposals import ProposalOut, load_and_serialize_proposal
from memoryreview.client.places import Place
from memoryreview.core.access import Actor
from memoryreview.core.notes import serialize_note, session_notes
from memoryreview.schemas.sessions import ClaimIn, FileDeletionIn, FileIn, FolderIn, NoteIn, SessionIn
from memoryreview.sessions import claims, file_writes, folder, notes
from memoryreview.vocabulary import Kind

router = Router(tags=["Notes and files"])


class NoteOut(IdOut):
    family: str
    subject: str | None
    session: str
    text: str
    kind: Kind
    applies_when: str | None
    durable: bool
    at: datetime
    reviewed: Literal[False]


class EndingOut(BaseModel):
    proposals: list[ProposalOut]
    lapsed: int


class FileOut(BaseModel):
    path: str
    state: Literal["approved", "example", "pending", "deleting", "scratch"]
    text: str
    kind: Kind
    applies_when: str | None
    not_when: str | None
    invalid_if: str | None
    confidence: float | None
    updated_at: datetime
    memory: str | None = Field(description="The approved memory under this name, if there is one.")
    version: int | None
    status: str | None = Field(description="That memory's status. Show a tentative one as unverified.")
    family: str | None = Field(description='That memory\'s family. For a subject it may be "*".')
    subject: str | None
    born: int | None = Field(description="The `seq` at which that memory was first approved.")
    place: str | None = Field(description="Where it stands in the Markdown file that it came from.")
    proposal: str | None


class FolderOut(Items[FileOut]):
    seq: int


class WrittenOut(BaseModel):
    state: Literal["pending", "done"] = Field(description='"done" means that nothing needed a review.')
    proposal: ProposalOut | None


@router.post("/notes", response={200: NoteOut, 201: NoteOut}, auth=auth.proposers)
def add_note(request: Request, body: NoteIn) -> Status[Any]:
    """Save a note for the rest of a session. 201 if new, 200 if an equal note exists."""
    note, created = notes.add_note(body, actor=request.auth)
    return Status(201 if created else 200, serialize_note(note))


@router.get("/notes", response=Items[NoteOut], auth=auth.proposers)
def list_notes(request: Request, wanted: Query[SessionIn]) -> dict[str, Any]:
    """List this token's notes in a session."""
    own = session_notes(wanted.session, wanted.subject, actor=request.auth)
    return {"items": [serialize_note(note) for note in own.filter(path=None)]}


@router.delete("/notes/{id}", response=IdOut, auth=auth.proposers)
def delete_note(request: Request, id: str) -> dict[str, Any]:
    """Delete one of this token's notes."""
    notes.delete_note(id, actor=request.auth)
    return {"id": id}


@router.post("/sessions/end", response=EndingOut, auth=auth.proposers)
def end_session(request: Request, body: SessionIn) -> dict[str, Any]:
    """End a session. Its durable notes become proposals; other notes and scratch files are deleted."""
    ending = notes.end_session(body, actor=request.auth)
    return {
        "proposals": [load_and_serialize_proposal(each.pk, request.auth) for each in ending.proposals],
        "lapsed": ending.lapsed,
    }


@router.post("/claims", response={200: ProposalOut, 201: ProposalOut}, auth=auth.proposers)
def file_claim(request: Request, body: ClaimIn) -> Status[Any]:
    """File a proposal without citing an episode. Otherwise the same as `POST /proposals`."""
    filed = claims.claim(body, actor=request.auth)
    return Status(201 if filed.created else 200, load_and_serialize_proposal(filed.proposal.pk, request.auth))


@router.get("/files", response=FolderOut, auth=auth.readers)
@decorate_view(conditional_page)
def list_files(request: Request, wanted: Query[FolderIn]) -> dict[str, Any]:
    """List everything that recall could serve as files, sorted by path. Supports `If-None-Match`."""
    found = folder.read_folder(wanted, actor=request.auth)
    return {"items": [_serialize_file(file) for file in found.files.values()], "seq": found.seq}


@router.put("/files", response=WrittenOut, auth=auth.proposers)
def write_file(request: Request, body: FileIn) -> dict[str, Any]:
    """Propose a file, or revise this session's pending proposal for it. `scratch/` needs no review."""
    return _serialize_write(file_writes.write_file(body, actor=request.auth), request.auth)


@router.post("/files/delete", response=WrittenOut, auth=auth.proposers)
def delete_file(request: Request, body: FileDeletionIn) -> dict[str, Any]:
    """Propose to retire an approved file. A pending or scratch file is deleted at once."""
    return _serialize_write(file_writes.delete_file(body, actor=request.auth), request.auth)


def _serialize_file(file: folder.File) -> dict[str, Any]:
    entry = file.entry
    return file.content.wording() | {
        "path": file.path,
        "state": file.state,
        "updated_at": file.updated_at,
        "memory": entry and entry.id,
        "version": entry and entry.version,
        "status": entry and entry.status,
        "family": entry and entry.family,
        "subject": entry and entry.subject,
        "born": entry and entry.born,
        "place": file.content.path if Place.parse(file.content.path) else None,
        "proposal": file.proposal and file.proposal.pk,
    }


def _serialize_write(written: file_writes.Written, actor: Actor) -> dict[str, Any]:
    return {
        "state": written.state,
        "proposal": written.proposal and load_and_serialize_proposal(written.proposal.pk, actor),
    }
