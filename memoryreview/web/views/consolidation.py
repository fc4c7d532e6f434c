"""Starting a run that drafts lessons, and reading what a run did."""

from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryreview.core.access import ADMINS, REVIEWERS
from memoryreview.core.families import change_policy, get_family, with_policy_seq
from memoryreview.learning import scheduling
from memoryreview.learning.failures import diagnose
from memoryreview.learning.failures.evidence import Scope
from memoryreview.learning.serializers import serialize_run, serialize_step
from memoryreview.learning.steps import has_model
from memoryreview.learning.strategies import STRATEGIES
from memoryreview.lib.errors import Conflict, Invalid, NotFound
from memoryreview.models import Consolidation, Diagnosis, Episode, Family, Proposal, Step, Version
from memoryreview.schemas.consolidations import ConsolidationIn, Selection
from memoryreview.schemas.families import PolicyPatch
from memoryreview.schemas.fields import LARGEST_NUMBER
from memoryreview.vocabulary import FAILURES, PUBLISHED_STRATEGIES
from memoryreview.web.forms.lessons import SelectionForm
from memoryreview.web.labels import MODES, SCHEDULES
from memoryreview.web.pages import Request, link, page, paginate, parse_int

_STEPS_ON_A_PAGE = 5
_DAILY = {"strategy": FAILURES, "mode": "auto", "trigger": "hours", "trigger_after": None}


@page(write=REVIEWERS)
def runs_page(request: Request, name: str) -> HttpResponse:
    family, refusal = get_family(name, actor=request.actor), None
    limits = SelectionForm(request.POST)
    chosen = {
        field: request.POST.get(field) or getattr(family.policy, field)
        for field in ("strategy", "mode", "schedule")
    }
    if request.method == "POST":
        try:
            first, *others = scheduling.start_runs(
                _request_to_run(request, name, chosen, limits), actor=request.actor
            )
            return redirect(
                link(request.actor, "consolidations", name)
                if others
                else link(request.actor, "consolidation", name, first.pk)
            )
        except (Conflict, Invalid) as error:
            refusal = error
    limits.add_refusal(refusal)
    shown = paginate(request, family.consolidations.order_by("-seq"), size=20)
    context = {
        "family": with_policy_seq(Family.objects.all()).get(pk=family.pk),
        "limits": limits,
        "chosen": chosen,
        "advanced": request.POST.get("strategy", FAILURES) != FAILURES,
        "daily": family.policy.strategy == FAILURES and family.policy.trigger == "hours",
        "strategies": [STRATEGIES[each] for each in PUBLISHED_STRATEGIES],
        "modes": MODES,
        "schedules": SCHEDULES,
        "no_model": scheduling.model_problem("gated", "auto"),
        "force_warning": scheduling.FORCE_WARNING,
        "window": shown,
        "runs": [serialize_run(run) | {"title": STRATEGIES[run.strategy].title} for run in shown.rows],
        "busy": any(run.unfinished for run in shown.rows),
        "refusal": refusal,
    }
    return render(request, "consolidation/runs.html", context, status=refusal.status if refusal else 200)


def _request_to_run(
    request: Request, family: str, chosen: dict[str, str], limits: SelectionForm
) -> ConsolidationIn:
    if request.POST.get("strategy") == FAILURES:
        return ConsolidationIn.read(
            {"family": family, "strategy": FAILURES, "mode": "auto", **limits.limits()}
        )
    asked = {"subject": request.POST.get("subject") or None, "accept_cases": "accept_cases" in request.POST}
    return ConsolidationIn.read({"family": family, **chosen, **asked})


@page(read=None, write=REVIEWERS)
def draft_from_episodes(request: Request) -> HttpResponse:
    """Start a run on the episodes that were ticked in a list, one for each of their families."""
    by_family: dict[str, list[str]] = {}
    ticked = request.actor.scope(
        Episode.objects.filter(pk__in=SelectionForm(request.POST).limits().get("episodes", []))
    )
    for pk, family in ticked.values_list("pk", "family__name"):
        by_family.setdefault(family, []).append(pk)
    if not by_family:
        raise Invalid("Tick the episodes to draft lessons from.")
    for family, ids in by_family.items():
        data = ConsolidationIn.read({"family": family, "strategy": FAILURES, "mode": "auto", "episodes": ids})
        (run,) = scheduling.start_runs(data, actor=request.actor)
    if len(by_family) > 1:
        messages.success(request, f"Started a run in each of {len(by_family)} families. This is the last.")
    return redirect(link(request.actor, "consolidation", run.family.name, run.pk))


@page(read=REVIEWERS)
def estimate(request: Request, name: str) -> HttpResponse:
    """What "Draft lessons" would cost. Pages load it afterwards, as it reads episodes."""
    family, context = get_family(name, actor=request.actor), {}
    if has_model():
        selection = Selection.read(SelectionForm(request.GET).limits()).model_dump(mode="json")
        count, tokens = diagnose.estimate(
            Scope(Consolidation(family=family, selection=selection, seq=LARGEST_NUMBER))
        )
        context = {"has_model": True, "count": count, "tokens": tokens}
    return render(request, "pattern/parts.html#estimate", context)


@page(read=None, write=ADMINS)
def set_daily(request: Request, name: str) -> HttpResponse:
    turn_on = request.POST.get("daily") == "on"
    patch = PolicyPatch.read(_DAILY if turn_on else {"trigger": "manual"})
    family = get_family(name, actor=request.actor)
    change_policy(family.name, patch, actor=request.actor, seen=parse_int(request.POST.get("seen")))
    messages.success(request, "Lessons are now drafted daily." if turn_on else "Daily drafting is off.")
    return redirect(link(request.actor, "consolidations", name))


@page(write=REVIEWERS)
def run_page(request: Request, name: str, run_id: str) -> HttpResponse:
    run = scheduling.get_run(run_id, actor=request.actor)
    if run.family.name != name:
        raise NotFound("There is no such run.")
    if request.method == "POST":
        scheduling.stop_run(run.pk, actor=request.actor)
        return redirect(link(request.actor, "consolidation", name, run.pk))
    shown, serialized = paginate(request, run.steps.all(), size=_STEPS_ON_A_PAGE), serialize_run(run)
    context = {
        "family": run.family,
        "run": serialized,
        "busy": run.unfinished,
        "strategy": STRATEGIES[run.strategy],
        "window": shown,
        "steps": [_step(step) for step in shown.rows],
    }
    if run.strategy != FAILURES:
        return render(request, "consolidation/run.html", context)
    drafting = run.steps.filter(stage__in=("rules", "draft")).values_list("words", flat=True)
    context |= {
        "proposals": _proposals(serialized["proposals"]),
        "dropped": [line for words in drafting if words for line in words["dropped"]],
        "diagnosed": run.diagnoses.exclude(state=Diagnosis.State.ERROR).count(),
    }
    return render(request, "consolidation/failures.html", context)


def _proposals(ids: list[str]) -> QuerySet[Proposal]:
    return Proposal.objects.filter(pk__in=ids).select_related("current", "replay").order_by("seq")


def _step(step: Step) -> dict[str, Any]:
    serialized = serialize_step(step)
    episodes = Episode.objects.defer(*Episode.bulky).in_bulk(
        [*(each["id"] for each in step.episodes), *step.held_back]
    )
    cases = step.run.family.cases.filter(removed=False, step=None, episode__in=step.held_back).values_list(
        "episode", flat=True
    )
    return serialized | {
        "episodes": [each | {"episode": episodes[each["id"]]} for each in serialized["episodes"]],
        "held_back": [episodes[pk] for pk in step.held_back if not episodes[pk].erased],
        "accepted": set(cases),
        "memories": Version.objects.filter(pk__in=step.versions).order_by("memory__seq"),
        "proposals": _proposals(step.proposals),
    }
