"""Creates a proposal, or recognises it as a repeat of an earlier one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from django.db.models import Q, QuerySet

from memoryreview.core.access import Actor
from memoryreview.core.audit.log import Log
from memoryreview.core.memories.sources import cite, combine
from memoryreview.core.proposals.revisions import RevisionDraft, add_revision, resolve_targets
from memoryreview.lib import limits
from memoryreview.lib.errors import Conflict, TooMany
from memoryreview.lib.text.cleaning import digest, squash
from memoryreview.models import Citation, Content, Episode, Family, Proposal, Source, Version
from memoryreview.models.content import PROSE
from memoryreview.models.fields import new_id
from memoryreview.schemas.proposals import ProposalIn
from memoryreview.vocabulary import Op, State


class Filed(NamedTuple):
    proposal: Proposal
    created: bool


def file_proposal(
    log: Log, data: ProposalIn, *, even_decided: bool = False, session: str | None = None
) -> Filed:
    """Create the proposal, or return the earlier one that it repeats.

    With `even_decided`, as in an import, a decided proposal counts as a repeat too, whoever filed it.
    """
    actor = log.actor
    actor.require_family(data.family)
    if keyed := find_by_key(data, actor=actor, even_decided=even_decided):
        return Filed(keyed, created=False)
    citations = cite(data.sources, actor=actor)
    targets = resolve_targets(data.targets, family=data.family, subject=data.subject, actor=actor)
    earlier = find_repeat(data, actor=actor, even_decided=even_decided)
    if earlier and (session is None or _is_same_file(earlier, data, session)):
        _suggest_sources(log, earlier, citations)
        return Filed(earlier, created=False)
    _require_room(log.family(data.family), actor)
    return Filed(_create(log, data, citations, targets, session), created=True)


def _is_same_file(earlier: Proposal, data: ProposalIn, session: str) -> bool:
    """Compare with the current revision, as the file may have changed since it was fingerprinted."""
    now = earlier.current
    return earlier.session == session and (
        data.op == Op.RETIRE or (now.path, now.text) == (data.path, data.text)
    )


def find_by_key(data: ProposalIn, *, actor: Actor, even_decided: bool = False) -> Proposal | None:
    keyed = Proposal.objects.filter(project=actor.project, key=data.key).first() if data.key else None
    if keyed and even_decided and keyed.token_id is None:
        return keyed
    if keyed and (keyed.actor, keyed.token_id) != (actor.name, actor.token_id):
        raise Conflict(f"Another proposer has used the key {data.key!r}.", field="key")
    return keyed


def find_repeat(data: ProposalIn, *, actor: Actor, even_decided: bool) -> Proposal | None:
    equal = Proposal.objects.filter(
        family__project=actor.project, family__name=data.family, fingerprint=fingerprint(data)
    )
    own = equal.filter(token=actor.token_id).order_by("-seq")
    return (own if even_decided else own.filter(actor=actor.name, state=State.PENDING)).first()


def fingerprint(data: ProposalIn) -> str:
    """Return a digest that is equal for proposals that differ only in case, spacing and sources."""
    targets = sorted((target.memory, target.version) for target in data.targets)
    # In an update, clearing a condition is not the same as leaving it out.
    kept = set(PROSE) - data.model_fields_set if data.op == Op.UPDATE else set()
    prose = [None if name in kept else squash(getattr(data, name)) for name in PROSE]
    # Updates that leave the text alone are distinguished by the other fields that they set.
    rest = str(data.wording()) if data.op == Op.UPDATE and not any(prose) else None
    return digest([data.family, data.subject, data.op, targets, prose, rest, data.path])


def has_room(family: Family, actor: Actor) -> bool:
    """Return whether the actor's token is below the family's limit on pending proposals."""
    cap, waiting = family.policy.max_pending, family.proposals.filter(state=State.PENDING)
    return not (cap and actor.token_id and waiting.filter(token=actor.token_id).count() >= cap)


def _require_room(family: Family, actor: Actor) -> None:
    if not has_room(family, actor):
        raise TooMany(
            f"This token has {family.policy.max_pending} proposals waiting in this family. "
            "Withdraw one, or wait for a review."
        )


def _create(
    log: Log, data: ProposalIn, citations: tuple[Citation, ...], targets: list[Version], session: str | None
) -> Proposal:
    proposal = Proposal(
        id=new_id("pr"),
        family=log.family(data.family),
        token_id=log.actor.token_id,
        op=data.op,
        key=data.key,
        session=session,
        subject=targets[0].memory.subject if targets else data.subject,
        fingerprint=fingerprint(data),
        task_digest=Episode.objects.values_list("task_digest", flat=True).get(pk=citations[0].episode_id),
        submitted=sorted(data.wording()),
    )
    entry = log.event("proposal.filed", proposal.pk, proposal.family, op=data.op)
    found = (
        each
        for similar in _similar_pending(proposal, targets)
        for each in similar.values_list("group", "risk")[:1]
    )
    proposal.group, proposal.risk = min(found, default=(entry.seq, 0))
    draft = RevisionDraft(_content(data, citations, targets), targets, data.rationale)
    add_revision(entry, entry.stamp(proposal), draft)
    return proposal


def _content(data: ProposalIn, citations: tuple[Citation, ...], targets: list[Version]) -> Content:
    base = targets[0].content if data.op in (Op.UPDATE, Op.RETIRE) else Content()
    inherited = [] if data.op == Op.RETIRE else [s for version in targets for s in version.content.sources]
    return replace(base, **data.wording(), sources=combine(citations, inherited))


def _similar_pending(proposal: Proposal, targets: list[Version]) -> Iterator[QuerySet[Proposal]]:
    """Yield the pending proposals that target the same memory, are equal, or share a task.

    Each is a query of its own, so that its first row comes straight from an index.
    """
    pending = Proposal.objects.filter(state=State.PENDING)
    for version in targets:
        yield pending.filter(current__targets__version__memory=version.memory_id)
    if not targets:
        pending = pending.filter(family=proposal.family).order_by("seq")
        yield pending.filter(fingerprint=proposal.fingerprint)
        if proposal.task_digest:
            yield pending.filter(task_digest=proposal.task_digest, subject=proposal.subject)


def _suggest_sources(log: Log, proposal: Proposal, citations: tuple[Citation, ...]) -> None:
    """Attach a repeat's new sources as suggestions, leaving the revision under review unchanged."""
    if not proposal.pending:
        return
    listed = Source.objects.filter(Q(revision__in=proposal.revisions.all()) | Q(suggested_for=proposal))
    known = set(listed.values_list("episode", flat=True))
    new = [citation for citation in citations if citation.episode_id not in known]
    if new := new[: max(0, limits.SOURCES - len(known))]:
        entry = log.event("proposal.repeated", proposal.pk, proposal.family, sources=len(new))
        entry.save_all(Source.citing(new, suggested_for=proposal))
