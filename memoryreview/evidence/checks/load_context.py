"""Builds a `CheckContext` from the database."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from django.utils import timezone

from memoryreview.core.memories.wordings import earlier_wordings, rewrites_without_evidence
from memoryreview.core.proposals.revisions import RevisionDraft
from memoryreview.evidence.checks import sketches
from memoryreview.evidence.checks.base import ByMeaning, CheckContext, Close, Neighbour, SourceEpisode, Target
from memoryreview.evidence.checks.nearest_by_meaning import find_nearest
from memoryreview.evidence.checks.read_sources import read_sources
from memoryreview.lib.llm import ModelError
from memoryreview.lib.text.minhash import sketch
from memoryreview.models import Citation, Episode, Family, Proposal, Version
from memoryreview.recall import vectors
from memoryreview.recall.entries import searched_text
from memoryreview.recall.similar_memories import served_load, similar
from memoryreview.vocabulary import SERVES_TEXT, Op, Origin, State

_MAX_SERVED, _MAX_OTHERS = 20, 10


def load_context(
    family: Family, subject: str | None, op: str, draft: RevisionDraft, proposal: Proposal | None
) -> CheckContext:
    """Load the context. This is slow, and reads the recall index, so call it outside any `write` block."""
    content = draft.content
    targeted = {version.memory_id for version in draft.targets}
    words = searched_text(content.text, content.applies_when)
    served = similar(family, subject, words, limit=_MAX_SERVED + len(targeted), own_only=True)
    values = sketch(family.pk, subject, content.text)
    # Only earlier proposals count, so the second of two is the duplicate.
    before = proposal.seq if proposal else None
    size, tokens = served_load(family, subject, without=targeted)
    sources = evidence(content.sources, draft.targets)
    known = {source.id for source in sources} | _cited_by(draft.targets)
    return CheckContext(
        content=content,
        family=family.name,
        now=timezone.now(),
        subject=subject,
        op=op,
        rationale=draft.rationale,
        # An imported file is no evidence for or against, and the page says so. Checks judge its words alone.
        sources=tuple(source for source in sources if not _is_own_file(source, family, subject)),
        erased=tuple(source.episode_id for source in content.sources if source.episode_id not in known),
        targets=tuple(map(_target, draft.targets)),
        served=tuple(Neighbour(e.content, memory=(e.id, e.version)) for e in served if e.id not in targeted),
        pending=tuple(_pending(sketches.nearest(values, State.PENDING, _MAX_OTHERS, before=before))),
        turned_down=(
            *_rejected(sketches.nearest(values, State.REJECTED, _MAX_OTHERS)),
            *_withdrawn(sketches.nearest(values, State.WITHDRAWN, _MAX_OTHERS)),
        ),
        meaning=ByMeaning() if op == Op.RETIRE else _by_meaning(family, subject, words, targeted, before),
        served_count=size,
        served_tokens=tokens,
        budget_tokens=family.policy.budget_tokens,
    )


def evidence(citations: Sequence[Citation], targets: Sequence[Version] = ()) -> tuple[SourceEpisode, ...]:
    """Load the cited episodes that have not been erased."""
    inherited = _cited_by(targets)
    rows = Episode.objects.select_related("family").defer(*Episode.bulky).prefetch_related("later_feedback")
    episodes = rows.in_bulk([citation.episode_id for citation in citations])
    citations = [citation for citation in citations if not episodes[citation.episode_id].erased]
    verified = {
        (source.episode_id, source.quote) for version in targets for source in version.content.sources
    }
    read = read_sources(
        sorted(citations, key=lambda c: (c.episode_id in inherited, c.quote is None)),
        episodes,
        must_verify={c.episode_id for c in citations if c.quote and (c.episode_id, c.quote) not in verified},
    )
    served = _served_texts({episode.served_id for episode in episodes.values() if episode.served_id})
    return tuple(
        SourceEpisode(
            id=episode.pk,
            family=episode.family.name,
            task=episode.task or "",
            subject=episode.subject,
            stance=citation.stance,
            quote=citation.quote,
            outcome=episode.latest_outcome,
            turns=reading.turns,
            notes=reading.notes,
            served=tuple(served[episode.served_id or ""]),
            inherited=episode.pk in inherited,
            unread=reading.unread,
            quote_unverified=reading.quote_unverified,
            quote_missing=reading.quote_missing,
            origin=episode.origin,
            occurred_at=episode.occurred_at,
        )
        for citation in citations
        for episode, reading in [(episodes[citation.episode_id], read[citation.episode_id])]
    )


def _is_own_file(source: SourceEpisode, family: Family, subject: str | None) -> bool:
    """Return whether the source only stands for the file or project that this proposal came from.

    Anyone can set an episode's origin, so the origin must not hide a foreign source or a false quote.
    """
    return source.origin in (Origin.FILE, Origin.PROMOTED) and (
        source.family,
        source.subject,
        source.quote,
    ) == (
        family.name,
        subject,
        None,
    )


def _cited_by(targets: Sequence[Version]) -> set[str]:
    return {source.episode_id for version in targets for source in version.content.sources}


def _served_texts(receipts: set[str]) -> dict[str, list[str]]:
    texts = defaultdict(list)
    versions = Version.objects.filter(receipts__in=receipts, status__in=SERVES_TEXT, text__isnull=False)
    for receipt, text in versions.order_by("seq").values_list("receipts", "text"):
        texts[receipt].append(text or "")
    return texts


def _target(version: Version) -> Target:
    earlier = earlier_wordings(version)
    return Target(
        memory=version.memory_id,
        version=version.number,
        content=version.content,
        earlier=tuple((each.number, each.content) for each in reversed(earlier)),
        rewrites=rewrites_without_evidence(version, earlier),
    )


def _by_meaning(
    family: Family, subject: str | None, words: str, targeted: set[str], before: int | None
) -> ByMeaning:
    try:
        if family.policy.checks.get("close-in-meaning") == "off" or (model := vectors.embedder()) is None:
            return ByMeaning()
        found = find_nearest(model, family, subject, words, without=targeted, before=before)
    except ModelError as error:
        return ByMeaning(failure=str(error))
    neighbours = (
        *(Neighbour(entry.content, memory=(entry.id, entry.version)) for entry in found.served),
        *_pending(found.pending),
        *_rejected(found.rejected),
        *_withdrawn(found.withdrawn),
    )
    closest = [Close(each, found.closeness[each.memory or each.proposal or ""]) for each in neighbours]
    return ByMeaning(tuple(sorted(closest, key=lambda each: -each.closeness)))


def _pending(ids: list[str]) -> Iterator[Neighbour]:
    for other in _proposals(ids):
        yield Neighbour(other.current.content_with([]), proposal=other.pk)


def _rejected(ids: list[str]) -> Iterator[Neighbour]:
    for other in _proposals(ids):
        reason = other.decision.reason if other.decision else None
        yield Neighbour(other.current.content_with([]), proposal=other.pk, fate="rejected", reason=reason)


def _proposals(ids: list[str]) -> list[Proposal]:
    found = Proposal.objects.exclude(op=Op.RETIRE).select_related("current", "decision").in_bulk(ids)
    return [found[pk] for pk in ids if pk in found]


def _withdrawn(ids: list[str]) -> Iterator[Neighbour]:
    """Yield these versions, which were reverted or retired."""
    versions = Version.objects.select_related("memory__current__decision").in_bulk(ids)
    for version in map(versions.__getitem__, ids):
        current = version.memory.current
        if current.status in SERVES_TEXT and current.text == version.text:
            # The text has since been restored.
            continue
        later = version.memory.versions.filter(number__gt=version.number).select_related("decision")
        ending = later.filter(restores__lt=version.number).order_by("number").first()
        yield Neighbour(
            version.content_with([]),
            memory=(version.memory_id, version.number),
            fate="reverted" if ending else "retired",
            reason=(ending or current).decision.reason,
        )
