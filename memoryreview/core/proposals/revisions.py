"""Drafts and saves a proposal's revisions, and works out what approving one would change."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace

from memoryreview.core import trials
from memoryreview.core.access import Actor
from memoryreview.core.audit.log import Log, LogEntry
from memoryreview.core.memories.changes import Change, as_episodes, as_tentative, retirement
from memoryreview.core.memories.sources import combine, edited
from memoryreview.lib.errors import Conflict, Invalid
from memoryreview.models import Content, Memory, Proposal, Revision, Source, Target, Version
from memoryreview.models.content import PROSE
from memoryreview.models.fields import new_id
from memoryreview.models.queries import searchable
from memoryreview.schemas.proposals import ProposalEdits, TargetIn, target_problem
from memoryreview.vocabulary import Op, Status, TrialEnd


def resolve_targets(
    targets: Sequence[TargetIn], *, family: str, subject: str | None, actor: Actor
) -> list[Version]:
    """Return the versions that the targets name. An old version is allowed: the proposal is then stale."""
    found: list[Version] = []
    for position, target in enumerate(targets):
        field = f"targets.{position}"
        memory = Memory.objects.filter(project=actor.project, pk=target.memory, family__name=family).first()
        if memory and position == 0 and subject is None and actor.is_person:
            # An agent must name the subject, as it must to read the memory.
            subject = memory.subject
        # Check this before the version, so that another subject's memory looks like a missing one.
        if memory is None or memory.erased_seq is not None or memory.subject != subject:
            raise _no_such_memory(target, family, field=field)
        found.append(_version(memory, target.version, field=field))
    return found


def _version(memory: Memory, number: int, *, field: str) -> Version:
    version = memory.versions.filter(number=number, erased_seq=None).first()
    if version is None:
        raise Invalid(f"This memory has no version {number}.", field=f"{field}.version")
    if version.status == Status.RETIRED:
        raise Invalid("This memory is retired. Propose a new one instead.", field=f"{field}.version")
    return version


def _no_such_memory(target: TargetIn, family: str, *, field: str) -> Invalid:
    return Invalid(
        f"There is no memory {target.memory!r} in the family {family!r} with this proposal's subject. "
        "A memory's family and subject never change.",
        field=f"{field}.memory",
    )


@dataclass(frozen=True)
class RevisionDraft:
    """A revision that is not saved yet."""

    content: Content
    targets: Sequence[Version]
    rationale: str | None

    @classmethod
    def of(cls, revision: Revision) -> "RevisionDraft":
        return cls(revision.content, revision.target_versions, revision.rationale)


def draft_with(proposal: Proposal, edits: ProposalEdits, *, actor: Actor) -> RevisionDraft:
    """Return the current revision with the edits applied, without saving it."""
    draft = RevisionDraft.of(proposal.current)
    if edits.targets is not None:
        draft = _rebased(proposal, draft, edits.targets, actor)
    rationale = edits.rationale if "rationale" in edits.model_fields_set else draft.rationale
    return replace(draft, content=edited(draft.content, edits, actor=actor), rationale=rationale)


def revise(log: Log, proposal: Proposal, edits: ProposalEdits) -> bool:
    """Save a new revision unless the edits change nothing, and return whether one was saved."""
    return save_draft(log, proposal, draft_with(proposal, edits, actor=log.actor))


def save_draft(log: Log, proposal: Proposal, draft: RevisionDraft) -> bool:
    if draft == RevisionDraft.of(proposal.current):
        return False
    number = proposal.current.number + 1
    trials.end_on_proposal(log, proposal, TrialEnd.EDIT)
    add_revision(log.event("proposal.edited", proposal.pk, proposal.family, revision=number), proposal, draft)
    return True


def add_revision(entry: LogEntry, proposal: Proposal, draft: RevisionDraft) -> None:
    """Save the draft as the proposal's current revision, which has no findings yet."""
    is_first = proposal._state.adding
    revision = Revision(
        id=new_id("rev"),
        proposal_id=proposal.pk,
        number=1 if is_first else proposal.current.number + 1,
        rationale=draft.rationale,
        **draft.content.wording(),
    )
    entry.save(revision)
    entry.save_all(Source.citing(draft.content.sources, revision=revision))
    entry.save_all([Target(revision=revision, version=version) for version in draft.targets])
    revision.content, revision.target_versions = draft.content, list(draft.targets)
    proposal.current, proposal.findings, proposal.checked_seq = revision, None, -1
    prose = (getattr(revision, name) for name in PROSE)
    proposal.search_text = searchable(*prose, draft.rationale, proposal.subject, proposal.key, proposal.actor)
    proposal.save(force_insert=is_first)


def _rebased(
    proposal: Proposal, draft: RevisionDraft, targets: list[TargetIn], actor: Actor
) -> RevisionDraft:
    """Point the draft at new target versions. A field that it left unchanged takes the new target's value."""
    if problem := target_problem(proposal.op, targets):
        raise Invalid(problem, field="targets")
    versions = resolve_targets(targets, family=proposal.family.name, subject=proposal.subject, actor=actor)
    if versions and versions[0].memory.subject != proposal.subject:
        raise Invalid("That memory is about another subject than this proposal.", field="targets.0.memory")
    content = draft.content
    if proposal.op in (Op.UPDATE, Op.RETIRE):
        old, new = draft.targets[0].content.wording(), versions[0].content.wording()
        untouched = [name for name, value in content.wording().items() if value == old[name]]
        content = replace(content, **{name: new[name] for name in untouched})
    if proposal.op != Op.RETIRE:
        seen = {source.episode_id for version in draft.targets for source in version.content.sources}
        gained = (source for version in versions for source in version.content.sources)
        fresh = [source for source in gained if source.episode_id not in seen]
        content = replace(content, sources=combine(content.sources, fresh))
    return replace(draft, content=content, targets=versions)


def effects(op: str, draft: RevisionDraft, status: str, shared: Set[str] = frozenset()) -> list[Change]:
    """Return the changes that accepting the draft would make. The first is to the proposal's main memory."""
    memories = [version.memory for version in draft.targets]
    if op == Op.RETIRE:
        if status != Status.ACTIVE:
            raise Conflict("A retirement cannot be downgraded. Approve it or reject it.")
        return [retirement(memory) for memory in memories]
    if status == Status.EPISODES:
        return [Change(None, status, as_episodes(draft.content, set(shared)))]
    content = as_tentative(draft.content) if status == Status.TENTATIVE else draft.content
    if op == Op.UPDATE:
        return [Change(memories[0], status, content)]
    return [Change(None, status, content), *map(retirement, memories)]
