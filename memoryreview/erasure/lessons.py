"""Finds the memories and proposals that descend from erased data, and which of their wordings to erase."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from django.db.models import Model, QuerySet

from memoryreview.core.proposals.queries import with_related
from memoryreview.erasure.erased_text import ErasedText, Phrase, phrases_missing_from
from memoryreview.erasure.plan import Plan
from memoryreview.models import Episode, Memory, Proposal, Receipt, Revision, Source, Version
from memoryreview.models.queries import among, in_batches
from memoryreview.vocabulary import Action, Op, Stance, Status

Wording = Version | Revision


@dataclass
class LessonIds:
    """Ids of memories and of proposals."""

    memories: set[str]
    proposals: set[str]


def add_to_plan(plan: Plan, erased_text: ErasedText, repeating: LessonIds) -> None:
    """Add the affected lessons to the plan. Each erased row can lead to more, so repeat until none does."""
    size = -1
    while size < (size := plan.size):
        found = find_descendants(plan, repeating)
        for proposal in among(with_related(Proposal.objects.all()), "pk", found.proposals):
            add_proposal(plan, erased_text, proposal)
        for memory in among(Memory.objects.select_related("family", "current"), "pk", found.memories):
            _add_memory(plan, erased_text, memory)
    for memory in plan.memories.values():
        if memory.current.status != Status.RETIRED:
            (plan.retired if plan.erases(memory.current) else plan.flagged).append(memory)
    for proposal in plan.proposals.values():
        if proposal.pending and plan.erases(proposal.current):
            plan.withdrawn.append(proposal)
        elif proposal.pending and _loses_evidence(plan, proposal.current):
            plan.warned.append(proposal)


def find_descendants(plan: Plan, repeating: LessonIds) -> LessonIds:
    """Return the lessons that ever cited an erased episode, and all made from them by an update or a merge.

    Nothing outside this set may be erased. An agent that was served the erased text can learn it again, so a
    lesson in `repeating` is included if it cites an episode that was served that text.
    """
    found = _lessons_citing("episode", plan.rows[Episode])
    found.memories |= plan.rows[Memory]
    found.proposals |= plan.rows[Proposal]
    if plan.rows[Episode]:
        relearnt = _lessons_citing("episode__served", tainted_receipts(plan))
        found.memories |= relearnt.memories & repeating.memories
        found.proposals |= relearnt.proposals & repeating.proposals
    # A decision can also retire or restore another memory, whose text is not the proposal's.
    made = Version.objects.filter(restores=None).exclude(status=Status.RETIRED)
    size = 0
    while size < (size := len(found.memories) + len(found.proposals)):
        found.proposals |= _related_ids(
            Revision.objects.all(), "targets__version__memory", found.memories, "proposal"
        )
        found.memories |= _related_ids(made, "decision__proposal", found.proposals, "memory")
    # Add the proposals that wrote an erased version, or had an erased episode suggested as a source.
    found.proposals |= _related_ids(Version.objects.all(), "pk", plan.rows[Version], "decision__proposal")
    found.proposals |= _related_ids(Source.objects.all(), "episode", plan.rows[Episode], "suggested_for")
    return found


def tainted_receipts(plan: Plan) -> set[str]:
    """Return the receipts that name an erased version."""
    return _related_ids(Receipt.versions.through.objects.all(), "version", plan.rows[Version], "receipt")


def _lessons_citing(lookup: str, values: set[str]) -> LessonIds:
    sources = Source.objects.all()
    return LessonIds(
        _related_ids(sources, lookup, values, "version__memory"),
        _related_ids(sources, lookup, values, "revision__proposal"),
    )


def _related_ids(rows: QuerySet[Model], lookup: str, values: Iterable[str], column: str) -> set[str]:
    batches = in_batches(rows, lookup, values)
    return {value for batch in batches for value in batch.values_list(column, flat=True) if value}


def _add_memory(plan: Plan, erased_text: ErasedText, memory: Memory) -> None:
    plan.memories[memory.pk] = memory
    versions = memory.versions.filter(text__isnull=False).select_related("decision__revision")
    earlier: list[Wording] = []
    for version in versions.prefetch_related("sources").order_by("number"):
        if version.number == 1 and (revision := version.decision.revision):
            earlier += revision.target_versions
        if (
            plan.erases(memory)
            or _written_by_target(plan, version)
            or _must_erase(plan, erased_text, version, earlier)
        ):
            plan.add([version])
        _add_quotes(plan, erased_text, version, earlier)
        earlier.append(version)


def add_proposal(plan: Plan, erased_text: ErasedText, proposal: Proposal) -> None:
    plan.proposals[proposal.pk] = proposal
    revisions = list(
        proposal.revisions.prefetch_related("sources", "targets__version__memory").order_by("number")
    )
    if _made_erased_memory(plan, proposal):
        plan.add([proposal])
    earlier: list[Wording] = []
    for revision in revisions:
        earlier += revision.target_versions
        if (
            plan.erases(proposal)
            or _copies_target(plan, proposal, revision)
            or _must_erase(plan, erased_text, revision, earlier)
        ):
            plan.add([revision])
        _add_quotes(plan, erased_text, revision, earlier)
        earlier.append(revision)
    if all(revision.erased or plan.erases(revision) for revision in revisions):
        plan.add([proposal])


def _add_quotes(plan: Plan, erased_text: ErasedText, wording: Wording, earlier: list[Wording]) -> None:
    """Add the quotes that repeat erased text, even if they are credited to another episode."""
    for source in wording.sources.all():
        if has_no_other_source(
            plan, erased_text.found_in(source.quote, source.seq), wording.sources.all(), earlier
        ):
            plan.add([source])


def _written_by_target(plan: Plan, version: Version) -> bool:
    """Return whether the version has exactly the text of the proposal that is being erased."""
    revision = version.decision.revision
    return bool(
        revision
        and revision.proposal_id == plan.target
        and version.decision.action in (Action.APPROVE, Action.DOWNGRADE)
        and version.status != Status.RETIRED
        and version.text == revision.text
    )


def _made_erased_memory(plan: Plan, proposal: Proposal) -> bool:
    """Return whether the proposal wrote or supported an erased memory. Retiring one does not count."""
    made = Version.objects.filter(decision__proposal=proposal).exclude(status=Status.RETIRED)
    return any(
        version.memory_id in plan.rows[Memory]
        and (version.number == 1 or version.decision.action == Action.ABSORB or proposal.op == Op.UPDATE)
        for version in made.select_related("decision")
    )


def _copies_target(plan: Plan, proposal: Proposal, revision: Revision) -> bool:
    """Return whether the revision copies an erased target, as a retirement or an update does."""
    if proposal.op == Op.RETIRE and any(map(plan.erases, revision.target_versions)):
        return True
    return proposal.op == Op.UPDATE and plan.erases(revision.target_versions[0].memory)


def _loses_evidence(plan: Plan, wording: Wording) -> bool:
    return any(source.episode_id in plan.rows[Episode] for source in wording.sources.all())


def _must_erase(plan: Plan, erased_text: ErasedText, wording: Wording, earlier: list[Wording]) -> bool:
    """Return whether the wording rests only on erased episodes, or repeats text that only they held."""
    sources = list(wording.sources.all())
    supporting = [source for source in sources if source.stance == Stance.SUPPORTS]
    if _loses_evidence(plan, wording) and not _surviving_episodes(plan, supporting or sources):
        return True
    found = {phrase for text in _texts(wording) for phrase in erased_text.found_in(text, wording.seq)}
    return has_no_other_source(plan, found, sources, earlier)


def has_no_other_source(
    plan: Plan, found: set[Phrase], sources: Iterable[Source], earlier: Iterable[Wording] = ()
) -> bool:
    """Return whether any of the phrases is missing from all surviving sources and earlier wordings."""
    surviving = (text for wording in earlier if not plan.erases(wording) for text in _texts(wording))
    return bool(phrases_missing_from(found, chain(surviving, _independent_texts(plan, sources))))


def _texts(wording: Wording) -> list[str | None]:
    return [getattr(wording, name) for name in wording.private]


def _surviving_episodes(plan: Plan, sources: Iterable[Source]) -> set[str]:
    ids = {source.episode_id for source in sources} - plan.rows[Episode]
    return {episode.pk for episode in among(Episode.objects.filter(erased_seq=None).only("pk"), "pk", ids)}


def _independent_texts(plan: Plan, sources: Iterable[Source]) -> Iterator[str | None]:
    """Yield the text of surviving sources, except stand-ins and episodes that were served erased text."""
    if not plan.rows[Episode]:
        # When a lesson itself is erased, its text goes from its descendants whatever their episodes say.
        return
    episodes, tainted = Episode.objects.filter(origin=None), tainted_receipts(plan)
    for served, text in (
        episodes.filter(pk__in=_surviving_episodes(plan, sources))
        .values_list("served", "search_text")
        .iterator(20)
    ):
        if served not in tainted:
            yield text
