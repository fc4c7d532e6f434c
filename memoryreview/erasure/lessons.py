"""Which of the descendants' versions and revisions go, and which only lose some of their evidence."""

from collections.abc import Iterable, Iterator
from itertools import chain

from memoryreview.core.proposals.queries import with_related
from memoryreview.erasure import descendants
from memoryreview.erasure.descendants import Lessons
from memoryreview.erasure.erased_text import ErasedText, Phrase, without
from memoryreview.erasure.plan import Plan
from memoryreview.models import Episode, Memory, Proposal, Revision, Source, Version
from memoryreview.models.queries import among
from memoryreview.vocabulary import Action, Op, Stance, Status

Worded = Version | Revision


def follow(plan: Plan, traces: ErasedText, repeating: Lessons) -> None:
    """Each row that goes can lead to more, so this goes round until none does."""
    size = -1
    while size < (size := plan.size):
        found = descendants.descendants(plan, repeating)
        for proposal in among(with_related(Proposal.objects.all()), "pk", found.proposals):
            follow_proposal(plan, traces, proposal)
        for memory in among(Memory.objects.select_related("family", "current"), "pk", found.memories):
            _follow_memory(plan, traces, memory)
    for memory in plan.memories.values():
        if memory.current.status != Status.RETIRED:
            (plan.retired if plan.takes(memory.current) else plan.flagged).append(memory)
    for proposal in plan.proposals.values():
        if proposal.pending and plan.takes(proposal.current):
            plan.withdrawn.append(proposal)
        elif proposal.pending and _loses_evidence(plan, proposal.current):
            plan.warned.append(proposal)


def _follow_memory(plan: Plan, traces: ErasedText, memory: Memory) -> None:
    plan.memories[memory.pk] = memory
    versions = memory.versions.filter(text__isnull=False).select_related("decision__revision")
    earlier: list[Worded] = []
    for version in versions.prefetch_related("sources").order_by("number"):
        if version.number == 1 and (revision := version.decision.revision):
            earlier += revision.target_versions
        if plan.takes(memory) or _written_by_target(plan, version) or _goes(plan, traces, version, earlier):
            plan.take([version])
        _follow_quotes(plan, traces, version, earlier)
        earlier.append(version)


def follow_proposal(plan: Plan, traces: ErasedText, proposal: Proposal) -> None:
    plan.proposals[proposal.pk] = proposal
    revisions = list(
        proposal.revisions.prefetch_related("sources", "targets__version__memory").order_by("number")
    )
    if _made_erased_memory(plan, proposal):
        plan.take([proposal])
    earlier: list[Worded] = []
    for revision in revisions:
        earlier += revision.target_versions
        if (
            plan.takes(proposal)
            or _copies_target(plan, proposal, revision)
            or _goes(plan, traces, revision, earlier)
        ):
            plan.take([revision])
        _follow_quotes(plan, traces, revision, earlier)
        earlier.append(revision)
    if all(revision.erased or plan.takes(revision) for revision in revisions):
        plan.take([proposal])


def _follow_quotes(plan: Plan, traces: ErasedText, worded: Worded, earlier: list[Worded]) -> None:
    """A quote that is credited to another episode may still be the erased one's words."""
    for source in worded.sources.all():
        if unexplained(plan, traces.found_in(source.quote, source.seq), worded.sources.all(), earlier):
            plan.take([source])


def _written_by_target(plan: Plan, version: Version) -> bool:
    """It has the very words of the proposal that was named."""
    revision = version.decision.revision
    return bool(
        revision
        and revision.proposal_id == plan.target
        and version.decision.action in (Action.APPROVE, Action.DOWNGRADE)
        and version.status != Status.RETIRED
        and version.text == revision.text
    )


def _made_erased_memory(plan: Plan, proposal: Proposal) -> bool:
    """A decision can also retire or narrow a neighbour, whose words are not the proposal's."""
    made = Version.objects.filter(decision__proposal=proposal).exclude(status=Status.RETIRED)
    return any(
        version.memory_id in plan.rows[Memory]
        and (version.number == 1 or version.decision.action == Action.ABSORB or proposal.op == Op.UPDATE)
        for version in made.select_related("decision")
    )


def _copies_target(plan: Plan, proposal: Proposal, revision: Revision) -> bool:
    """A retirement holds its target's words, and an update starts from them."""
    if proposal.op == Op.RETIRE and any(map(plan.takes, revision.target_versions)):
        return True
    return proposal.op == Op.UPDATE and plan.takes(revision.target_versions[0].memory)


def _loses_evidence(plan: Plan, worded: Worded) -> bool:
    return any(source.episode_id in plan.rows[Episode] for source in worded.sources.all())


def _goes(plan: Plan, traces: ErasedText, worded: Worded, earlier: list[Worded]) -> bool:
    """It rested on the erased episodes alone, or it repeats something that only they held."""
    sources = list(worded.sources.all())
    supporting = [source for source in sources if source.stance == Stance.SUPPORTS]
    if _loses_evidence(plan, worded) and not _remaining(plan, supporting or sources):
        return True
    found = {trace for text in _texts(worded) for trace in traces.found_in(text, worded.seq)}
    return unexplained(plan, found, sources, earlier)


def unexplained(
    plan: Plan, found: set[Phrase], sources: Iterable[Source], earlier: Iterable[Worded] = ()
) -> bool:
    """Whether any of these traces is in none of the sources, or the earlier wordings, that stay."""
    staying = (text for worded in earlier if not plan.takes(worded) for text in _texts(worded))
    return bool(without(found, chain(staying, _independent_texts(plan, sources))))


def _texts(worded: Worded) -> list[str | None]:
    return [getattr(worded, name) for name in worded.private]


def _remaining(plan: Plan, sources: Iterable[Source]) -> set[str]:
    ids = {source.episode_id for source in sources} - plan.rows[Episode]
    return {episode.pk for episode in among(Episode.objects.filter(erased_seq=None).only("pk"), "pk", ids)}


def _independent_texts(plan: Plan, sources: Iterable[Source]) -> Iterator[str | None]:
    """Not a stand-in, which only repeats its proposal, nor an episode that was served what goes."""
    if not plan.rows[Episode]:
        # A lesson that is erased by name goes from its descendants, whatever their episodes say.
        return
    episodes, tainted = Episode.objects.filter(origin=None), descendants.tainted_receipts(plan)
    for served, text in (
        episodes.filter(pk__in=_remaining(plan, sources)).values_list("served", "search_text").iterator(20)
    ):
        if served not in tainted:
            yield text
