"""Decisions that also touch a memory which the proposal repeats or contradicts."""

from dataclasses import replace

from memoryreview.core.access import Actor
from memoryreview.core.memories.changes import Change, retirement
from memoryreview.core.memories.queries import get_memory
from memoryreview.core.memories.sources import combine
from memoryreview.core.proposals.revisions import RevisionDraft
from memoryreview.evidence.checks.findings import blocking, examine
from memoryreview.lib.errors import Conflict, Invalid
from memoryreview.models import Memory, Proposal
from memoryreview.review import gate
from memoryreview.review.staleness import require_version
from memoryreview.schemas.decisions import Narrowing
from memoryreview.schemas.proposals import TargetIn
from memoryreview.vocabulary import EVERY_FAMILY, SERVES_TEXT, Op


def absorbing(proposal: Proposal, into: TargetIn, *, actor: Actor) -> tuple[Change, list[gate.Obstacle]]:
    """The proposal's sources become more evidence for a memory. Its words, and so its verdict, stay."""
    if proposal.op != Op.ADD:
        raise Conflict("Only a proposed new memory can become evidence for another.")
    memory = _neighbour(proposal, into, actor, field="into")
    current = memory.current
    content = replace(
        current.content, sources=combine(current.content.sources, proposal.current.content.sources)
    )
    found = examine(memory.family, memory.subject, Op.UPDATE, RevisionDraft(content, [current], None))
    about_sources = [finding for finding in blocking(found) if finding["episodes"]]
    return Change(memory, current.status, content, current.verdict), gate.finding_obstacles(about_sources)


def replacing(proposal: Proposal, old: TargetIn, *, actor: Actor) -> Change:
    return retirement(_neighbour(proposal, old, actor, field="replaces"))


def narrowing(proposal: Proposal, narrowed: Narrowing, *, actor: Actor) -> Change:
    memory = _neighbour(proposal, narrowed, actor, field="narrows")
    conditions = narrowed.model_dump(include={"applies_when", "not_when"}, exclude_unset=True)
    content = replace(memory.current.content, **conditions)
    if content == memory.current.content:
        raise Invalid("Change one of the old memory's conditions.", field="narrows")
    return Change(memory, memory.current.status, content)


def _neighbour(proposal: Proposal, named: TargetIn, actor: Actor, *, field: str) -> Memory:
    memory = get_memory(named.memory, actor=actor)
    served_together = memory.family_id == proposal.family_id or memory.family.name == EVERY_FAMILY
    if not served_together or memory.subject != proposal.subject:
        raise Invalid("That memory is in another family, or about another subject.", field=field)
    if any(version.memory_id == memory.pk for version in proposal.current.target_versions):
        raise Invalid("That memory is already a target of this proposal.", field=field)
    require_version(memory, named.version)
    if memory.current.status not in SERVES_TEXT:
        raise Conflict(f"That memory's text is no longer served: it is {memory.current.status}.", field=field)
    return memory
