"""An agent's write to a file becomes a proposal. Further writes in its session revise that proposal."""

from dataclasses import dataclass, replace
from typing import Any

from memoryreview.core.access import PROPOSERS, Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.core.notes import session_notes
from memoryreview.core.proposals.revisions import revise
from memoryreview.lib import limits
from memoryreview.lib.errors import Conflict, Invalid, NotFound
from memoryreview.models import Proposal
from memoryreview.recall.serve_memories import open_indexes
from memoryreview.review.propose import follow_up, queue_revision, submit, take_back
from memoryreview.schemas.proposals import ProposalEdits, ProposalIn
from memoryreview.schemas.sessions import SCRATCH, FileDeletionIn, FileIn, FolderIn
from memoryreview.sessions.claims import source_episodes
from memoryreview.sessions.folder import EXAMPLES, File, pending_writes, read_folder
from memoryreview.sessions.notes import save_note
from memoryreview.vocabulary import Kind, Op


@dataclass(frozen=True)
class Written:
    # "pending": it waits for review. "done": nothing needed review, as with a scratch file or no change.
    state: str
    proposal: Proposal | None = None


def write_file(data: FileIn, *, actor: Actor) -> Written:
    _require_writable(data, actor)
    _load_indexes(data, actor)
    with write(actor) as log:
        files = _files(data, actor)
        if data.rename_from and data.rename_from not in files:
            raise NotFound("There is no such file.", field="rename_from")
        if data.rename_from and data.path in files:
            raise Conflict("A file has that name already.", field="path")
        if data.path.startswith(SCRATCH):
            return _write_scratch(data, actor)
        proposal = _write(log, data, files.get(data.rename_from or data.path))
    return _followed_up(proposal)


def delete_file(data: FileDeletionIn, *, actor: Actor) -> Written:
    _require_writable(data, actor)
    _load_indexes(data, actor)
    with write(actor) as log:
        file = _files(data, actor).get(data.path)
        if file is None:
            raise NotFound("There is no such file.", field="path")
        if file.state == "deleting":
            return Written("pending", file.proposal)
        session_notes(data.session, data.subject, actor=actor).filter(
            family=data.family, path=data.path
        ).delete()
        _withdraw_earlier(log, data, file)
        proposal = (
            _submit(log, data, file, {"op": Op.RETIRE}, f"Deleted {data.path}.") if file.entry else None
        )
    return _followed_up(proposal)


def _require_writable(data: FileDeletionIn, actor: Actor) -> None:
    actor.require(PROPOSERS)
    if any(path.startswith(EXAMPLES) for path in (data.path, getattr(data, "rename_from", None) or "")):
        raise Invalid(f"The files in {EXAMPLES} are past episodes, which are never changed.", field="path")


def _load_indexes(data: FileDeletionIn, actor: Actor) -> None:
    """Building an index reads every memory and its examples, so do it before the lock is taken."""
    actor.require_family(data.family)
    with open_indexes(actor.project.pk, data.family, data.subject, None):
        pass


def _files(data: FileDeletionIn, actor: Actor) -> dict[str, File]:
    scope = data.model_dump(include={"family", "subject", "subject_only", "session"})
    return read_folder(FolderIn(**scope), actor=actor).files


def _followed_up(proposal: Proposal | None) -> Written:
    follow_up([proposal] if proposal else [])
    return Written("pending" if proposal else "done", proposal)


def _write_scratch(data: FileIn, actor: Actor) -> Written:
    notes = session_notes(data.session, data.subject, actor=actor).filter(family=data.family)
    fields = data.model_dump(include={"family", "subject", "session", "path", "text"})
    fields |= {"kind": Kind.CONTEXT, "durable": False, "every_family": False}
    save_note(notes.filter(path=data.rename_from or data.path).first(), fields, actor=actor)
    return Written("done")


def _write(log: Log, data: FileIn, file: File | None) -> Proposal | None:
    edits = ProposalEdits.read(data.wording())
    if file and file.state == "pending" and replace(file.content, **edits.wording()) == file.content:
        return file.proposal
    if file and _equals_approved(file, edits):
        _withdraw_earlier(log, data, file)
        return None
    # A proposal that a reviewer has edited is left alone, and this write becomes a separate one.
    if file and file.state == "pending" and file.proposal and file.proposal.current.actor == log.actor.name:
        return _revise(log, data, file.proposal)
    if file:
        _withdraw_earlier(log, data, file)
    fields = data.wording() | {"op": Op.UPDATE if file and file.entry else Op.ADD}
    if data.subject and fields["op"] == Op.ADD:
        fields.setdefault("kind", Kind.FACT)
    return _submit(log, data, file, fields, data.text)


def _equals_approved(file: File, edits: ProposalEdits) -> bool:
    if file.entry is None:
        return False
    # An approved memory with no path is listed under a generated one.
    approved = replace(file.entry.content, path=file.approved_path or file.path)
    return replace(approved, **edits.wording()) == approved


def _revise(log: Log, data: FileIn, proposal: Proposal) -> Proposal:
    kept = [
        source.episode_id
        for version in proposal.current.target_versions
        for source in version.content.sources
    ]
    sources = [*_sources(log, data, data.text), *kept][: limits.SOURCES]
    given = {"rationale": data.rationale} if data.rationale else {}
    if revise(log, proposal, ProposalEdits.read(data.wording() | given | {"sources": sources})):
        queue_revision(log, proposal)
    return proposal


def _withdraw_earlier(log: Log, data: FileDeletionIn, file: File) -> None:
    """Withdraw this session's earlier writes to the file, unless a reviewer has edited them."""
    for proposal in pending_writes(data.family, data.session, actor=log.actor):
        targets = {version.memory_id for version in proposal.current.target_versions}
        same_file = proposal == file.proposal or (file.entry and file.entry.id in targets)
        if same_file and proposal.current.actor == log.actor.name:
            take_back(log, proposal)


def _submit(log: Log, data: FileDeletionIn, file: File | None, fields: dict[str, Any], text: str) -> Proposal:
    fields |= {"family": data.family, "subject": data.subject, "rationale": data.rationale}
    if file and (entry := file.entry):
        target = {"memory": entry.id, "version": data.version or entry.version}
        fields |= {"family": entry.family, "subject": entry.subject, "targets": [target]}
    proposed = ProposalIn.read(fields | {"sources": _sources(log, data, text)})
    return submit(log, proposed, session=data.session).proposal


def _sources(log: Log, data: FileDeletionIn, text: str) -> list[Any]:
    if data.sources:
        return [source.model_dump(exclude_unset=True) for source in data.sources]
    return source_episodes(log, data.family, data.subject, data.session, f"A write to {data.path}", text)
