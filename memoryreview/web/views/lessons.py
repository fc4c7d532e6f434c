"""The page on which a reviewer writes a lesson."""

from dataclasses import dataclass

from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render

from memoryreview.core.access import REVIEWERS, Actor
from memoryreview.core.episodes.queries import find_episodes
from memoryreview.core.episodes.quotes import quote_steps
from memoryreview.core.families import visible_families
from memoryreview.learning.patterns.queries import get_pattern
from memoryreview.learning.written_lessons import write_lesson
from memoryreview.lib.errors import Conflict, Invalid, NotFound, TooLarge
from memoryreview.lib.text.cleaning import clean
from memoryreview.models import Episode, Pattern
from memoryreview.schemas.filters import EpisodeFilter
from memoryreview.vocabulary import Outcome
from memoryreview.web.forms.lessons import LessonForm
from memoryreview.web.pages import Request, link, page, parse_int

_MAX_CITED, _SUGGESTED = 50, 8


@dataclass(frozen=True)
class Cited:
    episode: Episode
    steps: list[int]

    @property
    def value(self) -> str:
        """The value of its checkbox, such as "ep_1:4,5"."""
        return f"{self.episode.pk}:{','.join(map(str, self.steps))}"

    @property
    def quote(self) -> str:
        return quote_steps(self.episode, self.steps) if self.steps else ""


@page(read=REVIEWERS, write=REVIEWERS)
def lesson_page(request: Request) -> HttpResponse:
    """The link names episodes as `id`, and the steps of a single one as `step`. Or it names a `pattern`."""
    actor, given, refusal = request.actor, request.POST or request.GET, None
    pattern = get_pattern(given["pattern"], actor=actor) if given.get("pattern") else None
    cited = _cited(_examples_of(pattern) if pattern and not request.POST else _chosen_steps(given), actor)
    form = LessonForm(request.POST.dict(), sorted({each.episode.subject or "" for each in cited} - {""}))
    if request.POST.get("action") == "propose":
        try:
            return _propose(request, form, cited, pattern)
        except (Conflict, Invalid, NotFound, TooLarge) as error:
            refusal = error
    form.add_refusal(refusal)
    family = cited[0].episode.family.name if cited else given.get("family", "")
    context = {
        "form": form,
        "refusal": refusal,
        "pattern": pattern,
        "cited": cited,
        "family_name": family,
        "families": visible_families(actor=actor).order_by("name").only("name"),
        "suggested": _suggested(family, clean(given.get("q", "")), cited, actor),
    }
    return render(request, "lesson.html", context, status=refusal.status if refusal else 200)


def _propose(request: Request, form: LessonForm, cited: list[Cited], pattern: Pattern | None) -> HttpResponse:
    if not cited:
        raise Invalid("Tick at least one episode that shows why this lesson is needed.")
    families = sorted({each.episode.family.name for each in cited})
    if len(families) > 1:
        raise Invalid(
            f"A lesson belongs to one family, and these episodes are from {' and '.join(families)}."
        )
    proposal = write_lesson(
        form.wording() | {"family": families[0]},
        {each.episode.pk: each.steps for each in cited},
        pattern.pk if pattern else None,
        actor=request.actor,
    )
    messages.success(request, "Proposed. Agents get it once it is approved.")
    return redirect(link(request.actor, "proposal", proposal.pk))


def _chosen_steps(given: QueryDict) -> dict[str, list[int]]:
    chosen = {}
    for value in given.getlist("id")[:_MAX_CITED]:
        episode_id, _, steps = clean(value).partition(":")
        numbers = (parse_int(each, -1) for each in ",".join([steps, *given.getlist("step")]).split(","))
        chosen[episode_id] = sorted({number for number in numbers if number >= 0})
    return chosen


def _examples_of(pattern: Pattern) -> dict[str, list[int]]:
    return {each.episode_id: each.steps for each in pattern.occurrences.filter(episode__in=pattern.examples)}


def _cited(chosen: dict[str, list[int]], actor: Actor) -> list[Cited]:
    episodes = (
        actor.scope(Episode.objects.filter(erased_seq=None)).select_related("family").defer(*Episode.bulky)
    )
    found = episodes.in_bulk(chosen)
    return [Cited(found[pk], steps) for pk, steps in chosen.items() if pk in found]


def _suggested(family: str, query: str, cited: list[Cited], actor: Actor) -> list[Episode]:
    """Return the episodes that match the search. With no search, return the newest failures, if any."""

    def newest(**filters: object) -> list[Episode]:
        wanted = EpisodeFilter.read({"family": family, "archived": False, **filters})
        found = find_episodes(wanted, actor=actor, count=_SUGGESTED + len(cited)).filter(origin=None)
        return list(
            found.exclude(pk__in=[each.episode.pk for each in cited]).defer(*Episode.bulky)[:_SUGGESTED]
        )

    return newest(q=query) if query else newest(outcome=Outcome.FAILURE) or newest()
