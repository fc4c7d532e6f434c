"""Starting a consolidation, and reading what a run did."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryreview.core.access import REVIEWERS
from memoryreview.core.families import get_family
from memoryreview.learning import scheduling
from memoryreview.learning.serializers import serialize_run, serialize_step
from memoryreview.learning.strategies import STRATEGIES
from memoryreview.lib.errors import Conflict, Invalid, NotFound
from memoryreview.models import Episode, Proposal, Step, Version
from memoryreview.schemas.consolidations import ConsolidationIn
from memoryreview.web.labels import MODES, SCHEDULES
from memoryreview.web.pages import Request, link, page, paginate


@page(write=REVIEWERS)
def runs_page(request: Request, name: str) -> HttpResponse:
    family, refusal = get_family(name, actor=request.actor), None
    chosen = {
        field: request.POST.get(field) or getattr(family.policy, field)
        for field in ("strategy", "mode", "schedule")
    }
    if request.method == "POST":
        asked = {
            "family": name,
            "subject": request.POST.get("subject") or None,
            "accept_cases": "accept_cases" in request.POST,
        }
        try:
            first, *others = scheduling.start_runs(ConsolidationIn.read(chosen | asked), actor=request.actor)
            return redirect(
                link(request.actor, "consolidations", name)
                if others
                else link(request.actor, "consolidation", name, first.pk)
            )
        except (Conflict, Invalid) as error:
            refusal = error
    shown = paginate(
        request, family.consolidations.select_related("family").prefetch_related("steps").order_by("-seq")
    )
    context = {
        "family": family,
        "chosen": chosen,
        "strategies": STRATEGIES.values(),
        "modes": MODES,
        "schedules": SCHEDULES,
        "no_model": scheduling.model_problem("gated", "auto"),
        "force_warning": scheduling.FORCE_WARNING,
        "window": shown,
        "runs": [serialize_run(run) for run in shown.rows],
        "busy": any(run.unfinished for run in shown.rows),
        "refusal": refusal,
    }
    return render(request, "consolidation/runs.html", context, status=refusal.status if refusal else 200)


@page(write=REVIEWERS)
def run_page(request: Request, name: str, run_id: str) -> HttpResponse:
    run = scheduling.get_run(run_id, actor=request.actor)
    if run.family.name != name:
        raise NotFound("There is no such run.")
    if request.method == "POST":
        scheduling.stop_run(run.pk, actor=request.actor)
        return redirect(link(request.actor, "consolidation", name, run.pk))
    shown = paginate(request, run.steps.all())
    context = {
        "family": run.family,
        "run": serialize_run(run),
        "busy": run.unfinished,
        "strategy": STRATEGIES[run.strategy],
        "window": shown,
        "steps": [_step(step) for step in shown.rows],
    }
    return render(request, "consolidation/run.html", context)


def _step(step: Step) -> dict[str, Any]:
    serialized = serialize_step(step)
    episodes = Episode.objects.defer(*Episode.bulky).in_bulk(
        [*(each["id"] for each in step.episodes), *step.held_back]
    )
    cases = step.run.family.cases.filter(removed=False, episode__in=step.held_back).values_list(
        "episode", flat=True
    )
    return serialized | {
        "episodes": [each | {"episode": episodes[each["id"]]} for each in serialized["episodes"]],
        "held_back": [episodes[pk] for pk in step.held_back if not episodes[pk].erased],
        "accepted": set(cases),
        "memories": Version.objects.filter(pk__in=step.versions).order_by("memory__seq"),
        "proposals": Proposal.objects.filter(pk__in=step.proposals)
        .select_related("current", "replay")
        .order_by("seq"),
    }
