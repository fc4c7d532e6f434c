"""The pages that start, list and show live trials."""

from collections.abc import Callable
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryreview.core.access import REVIEWERS
from memoryreview.core.memories.blast_radius import learnt_on_trial
from memoryreview.core.memories.queries import get_memory
from memoryreview.core.trials import get_trial, running_trials, visible_trials
from memoryreview.evidence.checks.findings import conflicting_memories
from memoryreview.evidence.trials.traffic import recent_traffic
from memoryreview.lib.errors import Conflict, Forbidden, Invalid
from memoryreview.models import Episode, LiveTrial, Memory, Proposal
from memoryreview.review import gate, start_trial, trials
from memoryreview.review.triage import open_proposal
from memoryreview.schemas.trials import MemoryTrialIn, ProposalTrialIn, TrialIn
from memoryreview.vocabulary import TrialUnit
from memoryreview.web.pages import Request, link, page, paginate, parse_int
from memoryreview.web.presenters.trials import SHARES, TrialView, estimates

_EPISODES_SHOWN, _LESSONS_SHOWN = 10, 20


@page(read=REVIEWERS, write=REVIEWERS)
def try_proposal(request: Request, proposal_id: str) -> HttpResponse:
    proposal, actor = open_proposal(proposal_id, actor=request.actor), request.actor

    def start(options: dict[str, Any]) -> LiveTrial:
        posted = {
            "revision": parse_int(request.POST.get("seen")),
            "reason": request.POST.get("reason"),
            "override": "override" in request.POST,
        }
        return start_trial.try_proposal(proposal.pk, ProposalTrialIn.read(options | posted), actor=actor)

    obstacles = gate.proposal_obstacles(proposal, actor=actor)
    context = {"proposal": proposal, "obstacles": obstacles, "may_override": obstacles and actor.is_admin}
    return _start_page(request, proposal, start, context | {"back": link(actor, "proposal", proposal.pk)})


@page(read=REVIEWERS, write=REVIEWERS)
def try_withholding(request: Request, memory_id: str) -> HttpResponse:
    memory, actor = get_memory(memory_id, actor=request.actor), request.actor

    def start(options: dict[str, Any]) -> LiveTrial:
        data = MemoryTrialIn.read(options | {"version": parse_int(request.POST.get("seen"))})
        return start_trial.try_withholding(memory.pk, data, actor=actor)

    return _start_page(request, memory, start, {"back": link(actor, "memory", memory.pk)})


def _start_page(
    request: Request,
    owner: Proposal | Memory,
    start: Callable[[dict[str, Any]], LiveTrial],
    context: dict[str, Any],
) -> HttpResponse:
    """Show the options with the time that they would take, or start the trial."""
    sent, patterns = request.POST or request.GET, start_trial.measurable_patterns(owner)
    options = {
        "share": parse_int(sent.get("percent"), 50) / 100,
        "unit": sent.get("unit") or TrialUnit.SESSION,
        "measure": sent.get("measure") or start_trial.default_measure(owner.family, patterns),
    }
    chosen, refusal = TrialIn.read(options), None
    if request.method == "POST":
        try:
            return redirect(link(request.actor, "trial", start(options).pk))
        except (Conflict, Forbidden, Invalid) as error:
            refusal = error
    traffic = recent_traffic(owner.family)
    context |= {
        "owner": owner,
        "chosen": chosen,
        "shares": [(share, round(share * 100)) for share in SHARES],
        "has_patterns": bool(patterns),
        "traffic": traffic,
        "estimates": estimates(traffic, chosen.share, chosen.unit, str(chosen.measure)),
        "others": running_trials(owner.family).count(),
        "refusal": refusal,
    }
    return render(request, "trial/start.html", context, status=refusal.status if refusal else 200)


@page()
def trial_list(request: Request) -> HttpResponse:
    window = paginate(request, visible_trials(actor=request.actor).order_by("-seq"))
    return render(request, "trial/list.html", {"window": window, "views": list(map(TrialView, window.rows))})


@page(write=REVIEWERS)
def trial_page(request: Request, trial_id: str) -> HttpResponse:
    trial = get_trial(trial_id, actor=request.actor)
    if request.method == "POST":
        if trial.running:
            trials.stop_trial(trial.pk, actor=request.actor)
        return redirect(link(request.actor, "trial", trial.pk))
    view = TrialView(trial)
    bulky = [f"episode__{name}" for name in Episode.bulky]
    exposures = trial.exposures.select_related("episode").defer(*bulky).order_by("-pk")
    # Both arms are paged together, so one may run out before the other.
    windows = [
        paginate(request, exposures.filter(in_change__in=[each]), size=_EPISODES_SHOWN)
        for each in (True, False)
    ]
    context = {
        "trial": trial,
        "view": view,
        "arms": list(zip(view.arm_names, (view.result.change, view.result.control), windows, strict=True)),
        "window": max(windows, key=lambda each: (each.next or 0, each.previous or 0)),
        "conflicts": conflicting_memories(trial.proposal.findings) if trial.proposal else [],
        "learnt": learnt_on_trial(trial).select_related("current")[:_LESSONS_SHOWN],
    }
    return render(request, "trial/page.html", context)
