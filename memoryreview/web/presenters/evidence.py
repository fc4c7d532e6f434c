"""Source episodes for the proposal and memory pages, and the evidence on an episode's "why" page."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from memoryreview.core.episodes import receipts
from memoryreview.core.episodes.queries import next_attempt
from memoryreview.core.memories.blame import Ancestry
from memoryreview.models import Episode, Feedback, Note, ShownFindings, Source, Version
from memoryreview.web.labels import PAST_TENSE
from memoryreview.web.presenters.comparison import Comparison, compare
from memoryreview.web.presenters.transcripts import Step, abridged, steps

# Later sources start folded, and are loaded when they are opened.
_OPEN_AT_FIRST = 2
_MOST_STEPS = 300


@dataclass(frozen=True)
class SourceCard:
    source: Source
    episode: Episode
    steps: list[Step] | None = None
    next_attempt: Episode | None = None

    @property
    def quote_missing(self) -> bool:
        return bool(self.source.quote) and not any(step.quoted for step in self.steps or [])


def source_cards(sources: Sequence[Source], *, opened: int = _OPEN_AT_FIRST) -> list[SourceCard]:
    ids = [source.episode_id for source in sources]
    episodes = Episode.objects.select_related("family")
    whole = episodes.defer("search_text").prefetch_related("later_feedback").in_bulk(ids[:opened])
    light = episodes.defer(*Episode.bulky).in_bulk(ids[opened:])
    return [
        open_source_card(source, whole[pk]) if pk in whole else SourceCard(source, light[pk])
        for source, pk in zip(sources, ids, strict=True)
    ]


def open_source_card(source: Source, episode: Episode, *, whole: bool = False) -> SourceCard:
    found = steps(episode.turns, source.quote)
    shown = found if whole and len(found) <= _MOST_STEPS else list(abridged(found))
    return SourceCard(source, episode, shown, next_attempt(episode))


_SOURCES_LISTED = 10


@dataclass(frozen=True)
class CitedEpisode:
    source: Source
    episode: Episode
    # The episode's outcome when the decision was made.
    outcome: str


@dataclass(frozen=True)
class Approval:
    version: Version
    done: str
    shown: ShownFindings | None


@dataclass(frozen=True)
class ServedVersion:
    version: Version
    comparison: Comparison
    # The decision that first approved this text, then the one that made this version, if they differ.
    approvals: list[Approval]
    evidence: list[CitedEpisode]
    more_evidence: int


def unreviewed_context(episode: Episode) -> dict[str, Any]:
    """Return the unreviewed episodes and notes in its prompt. A note is None once its session has ended."""
    extras = receipts.extras(episode.project_id, episode.receipt)
    episodes = Episode.objects.filter(project=episode.project_id).defer(*Episode.bulky)
    found = episodes.in_bulk([*extras.examples, *extras.conversations])
    notes = Note.objects.filter(token__project=episode.project_id).in_bulk(extras.notes)
    return {
        "given_episodes": [
            (label, found[pk])
            for label, ids in (
                ("An example", extras.examples),
                ("A recent conversation", extras.conversations),
            )
            for pk in ids
            if pk in found
        ],
        "given_notes": [notes.get(pk) for pk in extras.notes],
        "given_unnamed": extras.unnamed,
    }


def served_version(version: Version, ancestry: Ancestry) -> ServedVersion:
    versions = dict.fromkeys([ancestry.wording_origin(version), version])
    approvals = [
        Approval(
            each,
            PAST_TENSE[each.decision.action],
            ShownFindings.objects.filter(decision=each.decision).first(),
        )
        for each in versions
    ]
    sources = list(version.sources.all())
    evidence = _as_seen(sources[:_SOURCES_LISTED], version.seq)
    return ServedVersion(
        version, compare(None, version.content), approvals, evidence, len(sources) - len(evidence)
    )


def _as_seen(sources: list[Source], seq: int) -> list[CitedEpisode]:
    ids = [source.episode_id for source in sources]
    episodes = Episode.objects.defer(*Episode.bulky).in_bulk(ids)
    feedback = Feedback.objects.filter(episode__in=ids, seq__lt=seq, outcome__isnull=False).order_by("seq")
    outcomes = dict(feedback.values_list("episode", "outcome"))
    return [
        CitedEpisode(source, episodes[pk], outcomes.get(pk) or episodes[pk].outcome)
        for source, pk in zip(sources, ids, strict=True)
    ]
