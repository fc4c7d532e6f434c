"""Source episodes, as the proposal and memory pages show them."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.http import HttpResponse
from django.shortcuts import render

from memoryreview.core.episodes.queries import get_episode, next_attempt
from memoryreview.lib.errors import NotFound
from memoryreview.models import Episode, Source
from memoryreview.web.pages import Request, page
from memoryreview.web.transcripts import Step, abridged, steps

# The rest are loaded when they are opened.
_OPEN_AT_FIRST = 2
_MOST_STEPS = 300


@dataclass(frozen=True)
class Exhibit:
    source: Source
    episode: Episode
    steps: list[Step] | None = None
    next_attempt: Episode | None = None

    @property
    def quote_missing(self) -> bool:
        return bool(self.source.quote) and not any(step.quoted for step in self.steps or [])


def exhibits(sources: Sequence[Source], *, opened: int = _OPEN_AT_FIRST) -> list[Exhibit]:
    ids = [source.episode_id for source in sources]
    episodes = Episode.objects.select_related("family")
    whole = episodes.defer("search_text").prefetch_related("later_feedback").in_bulk(ids[:opened])
    light = episodes.defer(*Episode.bulky).in_bulk(ids[opened:])
    return [
        _opened(source, whole[pk]) if pk in whole else Exhibit(source, light[pk])
        for source, pk in zip(sources, ids, strict=True)
    ]


def _opened(source: Source, episode: Episode, *, whole: bool = False) -> Exhibit:
    found = steps(episode.turns, source.quote)
    shown = found if whole and len(found) <= _MOST_STEPS else list(abridged(found))
    return Exhibit(source, episode, shown, next_attempt(episode))


@page()
def source_body(request: Request, source_id: int) -> HttpResponse:
    source = Source.objects.filter(project=request.actor.project, pk=source_id).first()
    if source is None:
        raise NotFound("There is no such source.")
    episode = get_episode(source.episode_id, actor=request.actor)
    exhibit = _opened(source, episode, whole="whole" in request.GET)
    return render(request, "parts/evidence.html#body", {"exhibit": exhibit, "whole": "whole" in request.GET})
