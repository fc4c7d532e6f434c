from collections.abc import Sequence
from dataclasses import dataclass, replace

from memoryreview.core.access import Actor
from memoryreview.core.audit.log import Entry, Log
from memoryreview.core.memories.sources import combine, edited
from memoryreview.core.proposals.targets import resolve_targets
from memoryreview.lib.errors import Invalid
from memoryreview.models import Content, Proposal, Revision, Source, Target, Version
from memoryreview.models.content import PROSE
from memoryreview.models.fields import new_id
from memoryreview.models.queries import searchable
from memoryreview.schemas.proposals import ProposalEdits, TargetIn, target_problem
from memoryreview.vocabulary import Op


@dataclass(frozen=True)
class Draft:
    """A revision that is not saved yet."""

    content: Content
    targets: Sequence[Version]
    rationale: str | None

    @classmethod
    def of(cls, revision: Revision) -> "Draft":
        return cls(revision.content, revision.target_versions, revision.rationale)


def draft_with(proposal: Proposal, edits: ProposalEdits, *, actor: Actor) -> Draft:
    draft = Draft.of(proposal.current)
    if edits.targets is not None:
        draft = _rebased(proposal, draft, edits.targets, actor)
    rationale = edits.rationale if "rationale" in edits.model_fields_set else draft.rationale
    return replace(draft, content=edited(draft.content, edits, actor=actor), rationale=rationale)


def revise(log: Log, proposal: Proposal, edits: ProposalEdits) -> bool:
    """Make a new revision, unless the edits change nothing."""
    return save_draft(log, proposal, draft_with(proposal, edits, actor=log.actor))


def save_draft(log: Log, proposal: Proposal, draft: Draft) -> bool:
    if draft == Draft.of(proposal.current):
        return False
    number = proposal.current.number + 1
    add_revision(log.event("proposal.edited", proposal.pk, proposal.family, revision=number), proposal, draft)
    return True


def add_revision(entry: Entry, proposal: Proposal, draft: Draft) -> None:
    """Save the draft, and the proposal pointing at it."""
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
    proposal.current = revision
    prose = (getattr(revision, name) for name in PROSE)
    proposal.search_text = searchable(*prose, draft.rationale, proposal.subject, proposal.key, proposal.actor)
    proposal.save(force_insert=is_first)


def _rebased(proposal: Proposal, draft: Draft, targets: list[TargetIn], actor: Actor) -> Draft:
    """Move onto other versions. A field that the proposal left alone follows its target."""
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
