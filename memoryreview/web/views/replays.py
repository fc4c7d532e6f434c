"""The replay card on a proposal's page, its case tables and full answers, and turning on step replay."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django_htmx.http import HTMX_STOP_POLLING

from memoryreview.core.access import ADMINS, REVIEWERS
from memoryreview.core.families import get_family
from memoryreview.core.proposals.queries import get_proposal
from memoryreview.evidence.replay.step_setup import likely_cost
from memoryreview.lib.errors import Conflict, Invalid, NotFound
from memoryreview.models import Run
from memoryreview.review.replays import request_replay, set_up_step_replay, stop_replay
from memoryreview.schemas.replays import ReplayIn
from memoryreview.web.pages import Request, link, page, parse_int, queue_filters
from memoryreview.web.presenters.actions import decision_context
from memoryreview.web.presenters.moves import show_move
from memoryreview.web.presenters.replay_cases import case_tables


@page(write=REVIEWERS)
def replay_card(request: Request, proposal_id: str) -> HttpResponse:
    """GET shows the card, which polls while the replay runs. POST starts, extends or stops the replay."""
    if request.method == "POST":
        start_or_stop(request, proposal_id)
        return redirect(link(request.actor, "proposal", proposal_id, **queue_filters(request)))
    proposal = get_proposal(proposal_id, actor=request.actor)
    if parse_int(request.GET.get("seen")) not in (0, proposal.current.number):
        # Never show another revision's verdict beside the text on this page.
        return render(request, "replay/card.html#moved", {"proposal": proposal}, status=HTMX_STOP_POLLING)
    context = decision_context(request, proposal, request.GET.get("do"))
    running = proposal.replay and proposal.replay.unfinished
    return render(
        request, "replay/card.html", context | {"polled": True}, status=200 if running else HTMX_STOP_POLLING
    )


def start_or_stop(request: Request, proposal_id: str) -> None:
    tags = request.POST.getlist("tag") if "scope" in request.POST else None
    try:
        if request.POST.get("action") == "stop":
            stop_replay(proposal_id, actor=request.actor)
        elif not request_replay(proposal_id, ReplayIn.read({"tags": tags}), actor=request.actor):
            messages.info(
                request, "It has used every held-out case. To run more, add cases or wait for more episodes."
            )
    except Conflict as conflict:
        messages.error(request, conflict.message)


@page()
def replay_cases(request: Request, proposal_id: str) -> HttpResponse:
    """Render only the case tables, to refresh them when a verdict arrives."""
    proposal = get_proposal(proposal_id, actor=request.actor)
    context = decision_context(request, proposal, None) | case_tables(proposal)
    return render(request, "replay/tables.html", context)


@page()
def whole_answer(request: Request, run_id: str) -> HttpResponse:
    run = Run.objects.filter(replay__project=request.actor.project, pk=run_id, output__isnull=False).first()
    if run is None:
        raise NotFound("There is no such answer.")
    return render(request, "replay/answer.html", {"run": run, "move": show_move(run.move, run.case.recorded)})


@page(write=ADMINS)
def step_replay(request: Request, name: str) -> HttpResponse:
    """GET renders the likely cost. POST turns step replay on."""
    family = get_family(name, actor=request.actor)
    if request.method != "POST":
        return render(request, "replay/setup.html#cost", {"family": family, "cost": likely_cost(family)})
    runner = request.POST.get("runner", "")
    try:
        started = set_up_step_replay(family.name, runner, actor=request.actor)
    except (Conflict, Invalid) as error:
        messages.error(request, f"Step replay was not turned on. {error.message}")
    else:
        tested = "The model made a tool call. " if runner == "model" else ""
        waiting = (
            f" {started} waiting lesson{pluralize(started, ' is,s are')} being replayed." if started else ""
        )
        messages.success(request, f"{tested}Step replay is on.{waiting}")
    return redirect(link(request.actor, "family", family.name))
