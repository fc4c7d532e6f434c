from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect, render

from memoryreview.core.episodes.queries import find_episodes, get_episode, next_attempt
from memoryreview.core.families import visible_families
from memoryreview.models import Citation, Content, Episode, Proposal, Version
from memoryreview.review.decide_episode import decide_episode, pins
from memoryreview.schemas.decisions import EpisodeDecisionIn
from memoryreview.schemas.filters import EpisodeFilter
from memoryreview.vocabulary import Outcome
from memoryreview.web.explaining import unreviewed
from memoryreview.web.findings import sources_with_credentials
from memoryreview.web.pages import (
    Request,
    command,
    link,
    page,
    read_filter,
    reviewed_page,
    rows_needed,
    window,
)
from memoryreview.web.transcripts import steps

_STEPS_ON_A_PAGE = 200
_DONE = {
    "pin": "Pinned. Agents get it as an example from the next recall.",
    "unpin": "Unpinned.",
    "archive": "Archived.",
    "unarchive": "It is out of the archive.",
    "hold": "It is on hold, and will not be pruned.",
    "release": "The hold is lifted.",
}
_SHELVES: dict[str | None, dict[str, bool]] = {
    "archived": {"archived": True},
    "held": {"held": True},
    "all": {},
}


@page()
def episode_list(request: Request) -> HttpResponse:
    # A search is for one episode, wherever it is. Browsing leaves the archive out.
    shelf = _SHELVES.get(request.GET.get("show"), {} if request.GET.get("q") else {"archived": False})
    wanted = read_filter(request, EpisodeFilter, **shelf)
    episodes = find_episodes(wanted, actor=request.actor, count=rows_needed(request))
    context = {
        "window": window(request, episodes.defer(*Episode.bulky)),
        "families": visible_families(actor=request.actor).order_by("name").only("name"),
        "outcomes": list(Outcome),
        "import_command": command(request.actor, "import runs.jsonl"),
    }
    return render(request, "episode/list.html", context)


@reviewed_page
def episode_page(request: Request, episode_id: str) -> HttpResponse:
    episode = get_episode(episode_id, actor=request.actor)
    if request.method == "POST":
        action, _, share = request.POST.get("action", "").partition(":")
        decide_episode(
            episode_id, EpisodeDecisionIn.read({"action": action, "share": bool(share)}), actor=request.actor
        )
        messages.success(request, _DONE[action])
        return redirect(link(request.actor, "episode", episode_id))
    versions = Version.objects.select_related("memory__current").order_by("seq")
    citing = Proposal.objects.filter(current__sources__episode=episode).select_related("current")
    context = {
        "episode": episode,
        "steps": Paginator(steps(episode.turns), _STEPS_ON_A_PAGE).get_page(request.GET.get("page")),
        "served": versions.filter(receipts=episode.served_id) if episode.served_id else [],
        "memories": versions.filter(sources__episode=episode, current_of__isnull=False),
        "proposals": citing.order_by("-seq")[:50],
        "is_case": episode.family.cases.filter(removed=False, task_digest=episode.task_digest).exists(),
        "pinned": pins(episode).exists(),
        "leaking": request.actor.can_review
        and sources_with_credentials(Content(sources=(Citation(episode.pk),))),
        "continued": Episode.objects.filter(
            project=episode.project_id, pk=str((episode.metadata or {}).get("continues"))
        )
        .only("key")
        .first(),
        "next_attempt": next_attempt(episode),
        **unreviewed(episode),
    }
    return render(request, "episode/page.html", context)


@page()
def episode_messages(request: Request, episode_id: str) -> HttpResponse:
    raw = get_episode(episode_id, actor=request.actor).messages or []
    return JsonResponse(raw, safe=False, json_dumps_params={"indent": 2, "ensure_ascii": False})
