"""Why an agent did what it did: the memory that it had, and who approved each part on what evidence."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from memoryreview.core.audit.queries import checkpoint
from memoryreview.core.episodes import receipts
from memoryreview.core.episodes.queries import live_episode
from memoryreview.core.memories.blame import Ancestry
from memoryreview.models import Episode, Feedback, Note, ShownFindings, Source, Version
from memoryreview.recall.served_memory import memory_served_to
from memoryreview.web.comparing import Comparison, compare
from memoryreview.web.labels import DONE
from memoryreview.web.pages import Request, page
from memoryreview.web.transcripts import abridged, steps

_SOURCES_LISTED = 10


@dataclass(frozen=True)
class Cited:
    source: Source
    episode: Episode
    # As it stood when the decision was made.
    outcome: str


@dataclass(frozen=True)
class Signature:
    version: Version
    done: str
    shown: ShownFindings | None


@dataclass(frozen=True)
class Account:
    version: Version
    comparison: Comparison
    # The decision that first let these words through, then the one that made this version, if another.
    signatures: list[Signature]
    evidence: list[Cited]
    more_evidence: int


@page()
def why_page(request: Request, episode_id: str) -> HttpResponse:
    episode = live_episode(episode_id, actor=request.actor)
    known, ancestry = memory_served_to(episode, actor=request.actor), Ancestry()
    context = {
        "episode": episode,
        "known": known,
        "accounts": [_account(version, ancestry) for version in known.versions],
        **unreviewed(episode),
        "steps": list(abridged(steps(episode.turns))),
        "head": checkpoint(request.actor.project),
        "now": timezone.now(),
    }
    return render(request, "episode/why.html", context)


def unreviewed(episode: Episode) -> dict[str, Any]:
    """What its receipt names beside memory. A note is None once its session has ended."""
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


def _account(version: Version, ancestry: Ancestry) -> Account:
    signed = dict.fromkeys([ancestry.wording_origin(version), version])
    signatures = [
        Signature(
            each, DONE[each.decision.action], ShownFindings.objects.filter(decision=each.decision).first()
        )
        for each in signed
    ]
    sources = list(version.sources.all())
    evidence = _as_seen(sources[:_SOURCES_LISTED], version.seq)
    return Account(
        version, compare(None, version.content), signatures, evidence, len(sources) - len(evidence)
    )


def _as_seen(sources: list[Source], seq: int) -> list[Cited]:
    ids = [source.episode_id for source in sources]
    episodes = Episode.objects.defer(*Episode.bulky).in_bulk(ids)
    told = Feedback.objects.filter(episode__in=ids, seq__lt=seq, outcome__isnull=False).order_by("seq")
    outcomes = dict(told.values_list("episode", "outcome"))
    return [
        Cited(source, episodes[pk], outcomes.get(pk) or episodes[pk].outcome)
        for source, pk in zip(sources, ids, strict=True)
    ]
