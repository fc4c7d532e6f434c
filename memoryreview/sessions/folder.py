"""Shows a family's memory as a folder: the approved files, plus one session's pending writes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet
from django.utils import timezone

from memoryreview.client.places import Place
from memoryreview.core.access import READERS, Actor
from memoryreview.core.notes import session_notes
from memoryreview.core.proposals.disclosure import disclosed
from memoryreview.core.proposals.queries import visible_proposals, with_related
from memoryreview.lib.text.terms import fold
from memoryreview.models import Content, Proposal
from memoryreview.recall import prompt
from memoryreview.recall.entries import IndexEntry
from memoryreview.recall.serve_memories import open_indexes
from memoryreview.schemas.sessions import SCRATCH, FolderIn
from memoryreview.vocabulary import EVERY_FAMILY, SERVES_TEXT, Op, State

EXAMPLES = "examples/"
_SLUG_CHARACTERS = 40


@dataclass(frozen=True)
class File:
    path: str
    # "approved", "example" (a served episode, which cannot be written), "pending", "deleting" or "scratch".
    state: str
    content: Content
    updated_at: datetime | None
    # The memory served under this path, or under the path that a pending write renames it from.
    entry: IndexEntry | None = None
    proposal: Proposal | None = None
    # The path at which other sessions see `entry`, while a write to it is pending.
    approved_path: str | None = None


@dataclass(frozen=True)
class Folder:
    files: dict[str, File]
    seq: int


def read_folder(wanted: FolderIn, *, actor: Actor) -> Folder:
    actor.require(READERS)
    actor.require_family(wanted.family)
    now = timezone.now()
    with open_indexes(actor.project.pk, wanted.family, wanted.subject, None) as opened:
        entries = [entry for cached in opened for entry in cached.index]
        seq = max(max(cached.seq, cached.purged_seq) for cached in opened)
    served = [
        entry for entry in entries if entry.content.expires_at is None or entry.content.expires_at > now
    ]
    if wanted.subject_only:
        served = [entry for entry in served if entry.subject == wanted.subject]
    files = _approved(sorted(served, key=lambda entry: (entry.born, entry.id)), wanted.subject)
    if wanted.session is not None:
        _add_pending(files, wanted, actor)
        scratch = session_notes(wanted.session, wanted.subject, actor=actor).filter(family=wanted.family)
        files |= {n.path: File(n.path, "scratch", Content(text=n.text), n.at) for n in scratch if n.path}
    return Folder(dict(sorted(files.items())), seq)


def pending_writes(family: str, session: str, *, actor: Actor) -> QuerySet[Proposal]:
    own = visible_proposals(actor=actor).filter(token=actor.token_id, actor=actor.name, state=State.PENDING)
    return with_related(own.filter(family__name__in=(family, EVERY_FAMILY), session=session)).order_by("seq")


def _approved(entries: list[IndexEntry], subject: str | None) -> dict[str, File]:
    files: dict[str, File] = {}
    for entry in entries:
        if entry.status not in SERVES_TEXT:
            files |= {file.path: file for file in _examples(entry, subject)}
            continue
        path = entry.content.path
        # If two memories have the same path, the older one keeps it. A place in a file is not a file's name.
        if path is None or path in files or Place.parse(path) or path.startswith((SCRATCH, EXAMPLES)):
            path = _generated_path(entry)
        files[path] = File(path, "approved", entry.content, entry.created_at, entry)
    return files


def _generated_path(entry: IndexEntry) -> str:
    slug = "-".join(re.findall(r"[^\W_]+", fold((entry.content.text or "")[:200])))[:_SLUG_CHARACTERS].strip(
        "-"
    )
    return f"{slug or entry.content.kind}-{entry.id[-8:]}.md"


def _examples(entry: IndexEntry, subject: str | None) -> Iterator[File]:
    for example in entry.examples:
        if example.only_for in (None, subject):
            text = prompt.example_block(example.outcome, "\n".join(example.lines))
            yield File(f"{EXAMPLES}{example.id}.md", "example", Content(text=text), entry.created_at, entry)


def _add_pending(files: dict[str, File], wanted: FolderIn, actor: Actor) -> None:
    """Overlay the session's pending writes. A stale one is skipped, so the newer approved text shows."""
    by_memory = {file.entry.id: file for file in files.values() if file.entry and file.state == "approved"}
    for proposal in pending_writes(wanted.family, wanted.session or "", actor=actor):
        targets = proposal.current.target_versions
        old = by_memory.get(targets[0].memory_id) if targets else None
        if proposal.stale or (old is None if targets else proposal.subject != wanted.subject):
            continue
        content, at = disclosed(proposal, actor=actor).content, proposal.current.created_at
        if old and proposal.op == Op.RETIRE:
            files[old.path] = File(old.path, "deleting", old.content, at, old.entry, proposal)
        elif old and content.path:
            # An earlier write may have given that name to another file.
            if files.get(old.path) is old:
                del files[old.path]
            files[content.path] = File(content.path, "pending", content, at, old.entry, proposal, old.path)
        elif content.path:
            files[content.path] = File(content.path, "pending", content, at, proposal=proposal)
