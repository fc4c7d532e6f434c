"""The episode list, one episode, and the "why" page, which shows what memory the agent had."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from memoryreview.core.access import REVIEWERS
from memoryreview.core.audit.queries import checkpoint
from memoryreview.core.episodes.queries import (
    find_episodes,
    get_episode,
    live_episode,
    next_attempt,
    next_unlabelled,
)
from memoryreview.core.episodes.recorder import add_feedback
from memoryreview.core.families import visible_families
from memoryreview.core.memories.blame import Ancestry
from memoryreview.lib.errors import Conflict, Invalid, NotFound, TooLarge
from memoryreview.lib.text.cleaning import clean
from memoryreview.models import (
    Citation,
    Content,
    Diagnosis,
    Episode,
    Proposal,
    Source,
    Version,
)
from memoryreview.recall.served_memory import memory_served_to
from memoryreview.review.decide_episode import decide_episode, pins
from memoryreview.schemas.decisions import EpisodeDecisionIn
from memoryreview.schemas.episodes import FeedbackIn
from memoryreview.schemas.filters import EpisodeFilter
from memoryreview.vocabulary import Outcome
from memoryreview.web.pages import (
    Request,
    command_line,
    link,
    page,
    paginate,
    parse_int,
    read_filter,
    rows_needed,
)
from memoryreview.web.presenters.actions import episode_actions
from memoryreview.web.presenters.evidence import open_source_card, served_version, unreviewed_context
from memoryreview.web.presenters.findings import sources_with_credentials
from memoryreview.web.presenters.transcripts import abridged, steps, with_patterns
from memoryreview.web.presenters.trials import TrialView

_STEPS_ON_A_PAGE = 200
_DONE = {
    "pin": "Pinned. Agents get it as an example from the next recall.",
    "unpin": "Unpinned.",
    "archive": "Archived.",
    "unarchive": "It is out of the archive.",
    "hold": "It is on hold, and will not be pruned.",
    "release": "The hold is lifted.",
}
_SHOW_FILTERS: dict[str | None, dict[str, bool]] = {
    "archived": {"archived": True},
    "held": {"held": True},
    "all": {},
}


@page()
def episode_list(request: Request) -> HttpResponse:
    # A search is for one episode, wherever it is. Browsing leaves the archive out.
    defaults = _SHOW_FILTERS.get(request.GET.get("show"), {} if request.GET.get("q") else {"archived": False})
    wanted = read_filter(request, EpisodeFilter, **defaults)
    episodes = find_episodes(wanted, actor=request.actor, count=rows_needed(request))
    context = {
        "window": paginate(request, episodes.defer(*Episode.bulky)),
        "families": visible_families(actor=request.actor).order_by("name").only("name"),
        "outcomes": list(Outcome),
        "import_command": command_line(request.actor, "import runs.jsonl"),
    }
    return render(request, "episode/list.html", context)


@page(write=REVIEWERS)
def episode_page(request: Request, episode_id: str) -> HttpResponse:
    refusal = None
    if request.method == "POST":
        try:
            return redirect(
                _label(request, episode_id) if "seen" in request.POST else _manage(request, episode_id)
            )
        except (Conflict, Invalid, TooLarge) as error:
            refusal = error
    context = _episode_context(request, get_episode(episode_id, actor=request.actor)) | {"refusal": refusal}
    return render(request, "episode/page.html", context, status=refusal.status if refusal else 200)


def _manage(request: Request, episode_id: str) -> str:
    action, _, share = request.POST.get("action", "").partition(":")
    decide_episode(
        episode_id, EpisodeDecisionIn.read({"action": action, "share": bool(share)}), actor=request.actor
    )
    messages.success(request, _DONE[action])
    return link(request.actor, "episode", episode_id)


def _label(request: Request, episode_id: str) -> str:
    """Save an outcome or feedback. Labelling an unlabelled episode leads on to the next one."""
    episode = live_episode(episode_id, actor=request.actor)
    given = {name: clean(request.POST.get(name, "")).strip() or None for name in ("outcome", "feedback")}
    if not any(given.values()):
        raise Invalid("Choose an outcome, or write some feedback.")
    evidence = given["outcome"] and "A reviewer marked it."
    add_feedback(
        episode.pk,
        FeedbackIn.read(given | {"evidence": evidence}),
        actor=request.actor,
        seen=parse_int(request.POST["seen"]),
    )
    done = f"Marked as a {given['outcome']}." if given["outcome"] else "The feedback is saved."
    if not given["outcome"] or episode.latest_outcome != Outcome.UNKNOWN:
        messages.success(request, done)
        return link(request.actor, "episode", episode.pk)
    following = next_unlabelled(episode)
    messages.success(
        request, f"{done} {'This is the next one.' if following else 'None is left unlabelled.'}"
    )
    return link(request.actor, "episode", (following or episode).pk)


def _episode_context(request: Request, episode: Episode) -> dict[str, Any]:
    versions = Version.objects.select_related("memory__current").order_by("seq")
    citing = Proposal.objects.filter(current__sources__episode=episode).select_related("current")
    is_case, pinned = (
        episode.family.cases.filter(removed=False, step=None, task_digest=episode.task_digest).exists(),
        pins(episode).exists(),
    )
    occurrences = list(episode.occurrences.select_related("pattern").order_by("step"))
    return {
        "episode": episode,
        "steps": Paginator(with_patterns(steps(episode.turns), occurrences), _STEPS_ON_A_PAGE).get_page(
            request.GET.get("page")
        ),
        "served": versions.filter(receipts=episode.served_id) if episode.served_id else [],
        "memories": versions.filter(sources__episode=episode, current_of__isnull=False),
        "proposals": citing.order_by("-seq")[:50],
        "is_case": is_case,
        "pinned": pinned,
        "can": episode_actions(episode, is_case=is_case, pinned=pinned),
        "with_credentials": request.actor.can_review
        and sources_with_credentials(Content(sources=(Citation(episode.pk),))),
        "continued": Episode.objects.filter(
            project=episode.project_id, pk=str((episode.metadata or {}).get("continues"))
        )
        .only("key")
        .first(),
        "next_attempt": next_attempt(episode),
        "can_teach": request.actor.can_review and not (episode.erased or episode.origin),
        "occurrences": occurrences,
        "diagnosis": Diagnosis.objects.filter(episode=episode).exclude(state=Diagnosis.State.ERROR).first(),
        "seen": max((each.seq for each in episode.later_feedback.all()), default=0),
        "next_unlabelled": request.actor.can_review and next_unlabelled(episode),
        **unreviewed_context(episode),
    }


@page()
def episode_messages(request: Request, episode_id: str) -> HttpResponse:
    raw = get_episode(episode_id, actor=request.actor).messages or []
    return JsonResponse(raw, safe=False, json_dumps_params={"indent": 2, "ensure_ascii": False})


@page()
def why_page(request: Request, episode_id: str) -> HttpResponse:
    episode = live_episode(episode_id, actor=request.actor)
    known, ancestry = memory_served_to(episode, actor=request.actor), Ancestry()
    context = {
        "episode": episode,
        "known": known,
        "served_versions": [served_version(version, ancestry) for version in known.versions],
        "exposures": [
            (each, TrialView(each.trial))
            for each in episode.exposures.select_related("trial__revision", "trial__withheld")
        ],
        **unreviewed_context(episode),
        "steps": list(abridged(steps(episode.turns))),
        "head": checkpoint(request.actor.project),
        "now": timezone.now(),
    }
    return render(request, "episode/why.html", context)


@page()
def source_body(request: Request, source_id: int) -> HttpResponse:
    source = Source.objects.filter(project=request.actor.project, pk=source_id).first()
    if source is None:
        raise NotFound("There is no such source.")
    episode = get_episode(source.episode_id, actor=request.actor)
    card = open_source_card(source, episode, whole="whole" in request.GET)
    return render(request, "parts/evidence.html#body", {"card": card, "whole": "whole" in request.GET})
