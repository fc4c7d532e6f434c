"""Where a memory's words came from, and where they went."""

from django.http import HttpResponse
from django.shortcuts import render

from memoryreview.core.memories import blame, blast_radius
from memoryreview.core.memories.queries import get_version
from memoryreview.models import Episode, Recheck, Version
from memoryreview.models.queries import where
from memoryreview.schemas.filters import ReachFilter
from memoryreview.web.labels import DONE
from memoryreview.web.pages import Request, page, read_filter, whole_number, window

_EPISODES_FOR_A_LINE = 3
_MOST_LISTED = 200


def _version(request: Request, memory_id: str) -> Version:
    return get_version(memory_id, whole_number(request.GET.get("version")), actor=request.actor)


@page()
def blame_page(request: Request, memory_id: str) -> HttpResponse:
    version = _version(request, memory_id)
    runs = list(blame.Ancestry().blame(version))
    cited = {pk for run in runs for pk in run.episodes[:_EPISODES_FOR_A_LINE]}
    episodes = Episode.objects.only("key").in_bulk(cited)
    context = {
        "memory": version.memory,
        "shown": version,
        "runs": [
            (
                run,
                DONE[run.version.decision.action],
                [episodes[pk] for pk in run.episodes[:_EPISODES_FOR_A_LINE]],
            )
            for run in runs
        ],
        "merged_from": blame.merged_from(version.memory),
        "merged_into": blame.merged_into(version.memory),
    }
    return render(request, "memory/blame.html", context)


@page()
def reach_page(request: Request, memory_id: str) -> HttpResponse:
    version = _version(request, memory_id)
    served = blast_radius.served_episodes(version)
    listed = where(served, latest_outcome=read_filter(request, ReachFilter).outcome).defer(*Episode.bulky)
    descendants = list(blast_radius.descendants([version]))
    shown = descendants[:_MOST_LISTED]
    flagged = Recheck.objects.filter(
        memory__in=[each.memory for each in shown], open=True, cause="descendant"
    )
    context = {
        "memory": version.memory,
        "shown": version,
        "use": blast_radius.outcomes(served),
        "window": window(request, listed.order_by("-seq")),
        "descendants": shown,
        "descendant_count": len(descendants),
        "flagged": set(flagged.values_list("memory", flat=True)),
        "proposals": blast_radius.waiting_descendants(version)
        .select_related("current")
        .order_by("seq")[:_MOST_LISTED],
    }
    return render(request, "memory/reach.html", context)
