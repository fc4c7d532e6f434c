"""The review queue, a proposal's place in it, and the memories that wait for a recheck."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce, Left
from django.http import HttpResponse
from django.shortcuts import render

from memoryreview.core.families import visible_families
from memoryreview.core.proposals.queries import find_proposals, joined, load_targets
from memoryreview.models import Comment, LiveTrial, Project, Proposal, Source
from memoryreview.review import rechecks, triage
from memoryreview.schemas.filters import ProposalFilter
from memoryreview.vocabulary import Op, State
from memoryreview.web.pages import Request, command_line, link, page, paginate, queue_filters, read_filter
from memoryreview.web.presenters.findings import listed_findings

_ORDERS = {"risk": ("-risk", "group", "seq"), "age": ("group", "seq")}
# Enough of a task to fill a group's heading.
_TASK_CHARACTERS = 300


@dataclass(frozen=True)
class Place:
    number: int
    total: int
    previous: str | None
    next: str | None


def listed_proposals(request: Request) -> QuerySet[Proposal]:
    wanted = read_filter(request, ProposalFilter, state=State.PENDING)
    order = _order(request) if wanted.state == State.PENDING else ("-decision_id",)
    proposals = find_proposals(wanted, actor=request.actor).order_by(*order)
    if request.GET.get("show") == "raised":
        return proposals.filter(own_risk__gte=triage.WARNED)
    if request.GET.get("show") == "clean":
        return proposals.filter(own_risk__lt=triage.WARNED).exclude(checked_seq=-1, state=State.PENDING)
    return proposals


def place_in_queue(request: Request, proposal: Proposal) -> Place:
    # Count by `seq`, which the queue's indexes hold, so that no table row is read.
    waiting, ahead = listed_proposals(request).exclude(seq=proposal.seq), _ahead_of(proposal, _order(request))
    counts = waiting.aggregate(ahead=Count("seq", filter=ahead), others=Count("seq"))
    ids = waiting.values_list("pk", flat=True)
    previous, following = ids.filter(ahead).last(), ids.exclude(ahead).first()
    return Place(counts["ahead"] + 1, counts["others"] + 1, previous, following)


def url_after_decision(request: Request, decided: Proposal) -> str:
    here = place_in_queue(request, decided)
    following = [pk] if (pk := here.next or here.previous) else []
    return link(request.actor, "proposal" if following else "queue", *following, **queue_filters(request))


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
def queue_page(request: Request) -> HttpResponse:
    proposals = listed_proposals(request)
    shown = paginate(request, proposals.values_list("seq", flat=True))
    rows = _for_rows(request.actor.project, shown.rows)
    context = {
        "window": shown,
        "groups": _groups(rows),
        "findings": listed_findings(rows),
        "total": proposals.count() if shown.previous or shown.next else len(shown.rows),
        "state": request.GET.get("state") or State.PENDING,
        **tabs(request),
        "queue_filters": queue_filters(request),
        "families": visible_families(actor=request.actor).order_by("name").only("name"),
        "ops": list(Op),
        "can_select": request.actor.can_review and request.GET.get("state") != State.WITHDRAWN,
        "import_command": command_line(request.actor, "import runs.jsonl"),
    }
    return render(request, "queue.html", context)


def _for_rows(project: Project, seqs: list[int]) -> list[Proposal]:
    """Load one page of proposals. Doing the joins after pagination keeps them off the skipped rows."""
    sources = Source.objects.filter(revision=OuterRef("current"))
    trials = LiveTrial.objects.filter(revision=OuterRef("current")).order_by("-seq")
    found = joined(Proposal.objects.filter(project=project, seq__in=seqs)).annotate(
        trial_status=Subquery(trials.values(status=Coalesce("verdict", "state"))[:1]),
        change_requested=Exists(Comment.objects.filter(proposal=OuterRef("pk"), request_change=True)),
        source_count=Subquery(
            sources.order_by().values("revision").annotate(count=Count("*")).values("count")
        ),
        first_task=Subquery(sources.values(task=Left("episode__task", _TASK_CHARACTERS))[:1]),
    )
    by_seq = {proposal.seq: proposal for proposal in found}
    load_targets(by_seq.values())
    return [by_seq[seq] for seq in seqs]


def _groups(proposals: Sequence[Proposal]) -> list[list[Proposal]]:
    return [list(run) for _, run in groupby(proposals, key=lambda p: p.group if p.pending else p.pk)]


@page()
def recheck_list(request: Request) -> HttpResponse:
    waiting = (
        rechecks.waiting(actor=request.actor).select_related("memory__family", "version").order_by("seq")
    )
    return render(request, "rechecks.html", {"window": paginate(request, waiting), **tabs(request)})
