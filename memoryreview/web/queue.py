"""The queue, and a proposal's place in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import render

from memoryreview.families import visible_families
from memoryreview.inputs.filters import ProposalFilter
from memoryreview.models import Comment, Episode, Proposal
from memoryreview.proposals.finding import find_proposals, whole
from memoryreview.review import rechecks, triage
from memoryreview.vocabulary import Op, State
from memoryreview.web.pages import Request, command, link, page, read_filter, window

_ORDERS = {"risk": ("-risk", "group", "seq"), "age": ("group", "seq")}
# What a link carries along, so that "next" stays inside the list that the reviewer chose.
_CARRIED = ("family", "op", "q", "show", "sort")


@dataclass(frozen=True)
class Place:
    number: int
    total: int
    previous: str | None
    next: str | None


@dataclass(frozen=True)
class Group:
    proposals: list[Proposal]
    task: str | None


def carried(request: Request) -> dict[str, str]:
    return {name: value for name in _CARRIED if (value := request.GET.get(name))}


def listed(request: Request) -> QuerySet[Proposal]:
    wanted = read_filter(request, ProposalFilter, state=State.PENDING)
    order = _order(request) if wanted.state == State.PENDING else ("-decision_id",)
    proposals = find_proposals(wanted, actor=request.actor).order_by(*order)
    if request.GET.get("show") == "raised":
        return proposals.filter(own_risk__gte=triage.WARNED)
    return proposals.filter(own_risk__lt=triage.WARNED) if request.GET.get("show") == "clean" else proposals


def place(request: Request, proposal: Proposal) -> Place:
    # By `seq`, which the queue's indexes hold, so that counting reads no row.
    waiting, ahead = listed(request).exclude(seq=proposal.seq), _ahead_of(proposal, _order(request))
    counts = waiting.aggregate(ahead=Count("seq", filter=ahead), others=Count("seq"))
    ids = waiting.values_list("pk", flat=True)
    previous, following = ids.filter(ahead).last(), ids.exclude(ahead).first()
    return Place(counts["ahead"] + 1, counts["others"] + 1, previous, following)


def next_stop(request: Request, decided: Proposal) -> str:
    here = place(request, decided)
    following = [pk] if (pk := here.next or here.previous) else []
    return link(request.actor, "proposal" if following else "queue", *following, **carried(request))


def tabs(request: Request) -> dict[str, Any]:
    proposals = Proposal.objects.filter(project=request.actor.project)
    counts = dict(proposals.values_list("state").annotate(Count("seq")))
    return {
        "tabs": [(state, counts.get(state, 0)) for state in State],
        "rechecks": rechecks.waiting(actor=request.actor).count(),
        "has_any": bool(counts),
    }


def _order(request: Request) -> tuple[str, ...]:
    return _ORDERS.get(request.GET.get("sort", ""), _ORDERS["risk"])


def _ahead_of(proposal: Proposal, order: tuple[str, ...]) -> Q:
    ahead, equal = Q(), Q()
    for key in order:
        name = key.removeprefix("-")
        ahead |= equal & Q(**{f"{name}__{'lt' if name == key else 'gt'}": getattr(proposal, name)})
        equal &= Q(**{name: getattr(proposal, name)})
    return ahead


@page()
def queue(request: Request) -> HttpResponse:
    proposals, asked = listed(request), Comment.objects.filter(proposal=OuterRef("pk"), request_change=True)
    shown = window(request, whole(proposals).annotate(change_requested=Exists(asked)))
    context = {
        "window": shown,
        "groups": _groups(shown.rows),
        "total": proposals.count(),
        "state": request.GET.get("state") or State.PENDING,
        **tabs(request),
        "carried": carried(request),
        "families": visible_families(actor=request.actor).order_by("name").only("name"),
        "ops": list(Op),
        "import_command": command(request.actor, "import runs.jsonl"),
    }
    return render(request, "queue.html", context)


def _groups(proposals: Sequence[Proposal]) -> list[Group]:
    runs = [list(run) for _, run in groupby(proposals, key=lambda p: p.group if p.pending else p.pk)]
    first_sources = [run[0].current.content.sources[0].episode_id for run in runs]
    tasks = dict(Episode.objects.filter(pk__in=first_sources).values_list("pk", "task"))
    return [Group(run, tasks[source]) for run, source in zip(runs, first_sources, strict=True)]
