"""The family list, and a family's overview and policy."""

import json
from collections import Counter
from typing import Any

from django.contrib import messages
from django.db.models import Count, QuerySet, Sum
from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryreview.core.access import ADMINS
from memoryreview.core.families import (
    change_policy,
    create_family,
    get_family,
    visible_families,
    with_policy_seq,
)
from memoryreview.evidence.replay.case_selection import family_problem, model_name
from memoryreview.learning.patterns.queries import largest_first
from memoryreview.learning.scheduling import FORCE_WARNING
from memoryreview.lib import limits
from memoryreview.lib.errors import Conflict, Invalid, Refusal, TooLarge
from memoryreview.lib.text.budget import estimate_tokens
from memoryreview.models import Alarm, DailyCount, Episode, Family, Memory, Proposal
from memoryreview.recall.serve_memories import recall
from memoryreview.schemas.recall import RecallIn
from memoryreview.vocabulary import SERVES_TEXT, State, Status
from memoryreview.web import timezones
from memoryreview.web.forms.policy import PolicyForm
from memoryreview.web.pages import Request, link, page, paginate, parse_int
from memoryreview.web.presenters.patterns import patterns_context
from memoryreview.web.presenters.studies import curve_context

_PATTERNS_SHOWN = 6


@page(write=ADMINS)
def family_list(request: Request) -> HttpResponse:
    refusal = None
    if request.method == "POST":
        try:
            family = create_family(
                request.POST.get("name", ""), request.POST.get("description"), actor=request.actor
            )
            return redirect(link(request.actor, "policy", family.name))
        except (Conflict, Invalid, TooLarge) as error:
            refusal = error
    shown = paginate(request, visible_families(actor=request.actor).order_by("name"))
    context = {"window": shown, "rows": _with_counts(shown.rows), "refusal": refusal}
    return render(request, "family/list.html", context, status=refusal.status if refusal else 200)


def _with_counts(families: list[Family]) -> list[dict[str, Any]]:
    def count(rows: QuerySet[Any]) -> Counter[str]:
        return Counter(
            dict(rows.filter(family__in=families).values_list("family").annotate(count=Count("seq")))
        )

    # The daily counts leave out placeholder episodes, and outlive erasure.
    days = DailyCount.objects.filter(family__in=families)
    recorded = Counter(dict(days.values_list("family").annotate(total=Sum("episodes"))))
    counts = {
        "waiting": count(Proposal.objects.filter(state=State.PENDING)),
        "served": count(Memory.objects.filter(current__status__in=SERVES_TEXT)),
        "examples": count(Memory.objects.filter(current__status=Status.EPISODES)),
        "episodes": recorded - count(Episode.objects.filter(erased_seq__isnull=False, origin=None)),
        "alarms": count(Alarm.objects.filter(open=True)),
    }
    return [{"family": f} | {name: each.get(f.pk, 0) for name, each in counts.items()} for f in families]


@page()
def family_page(request: Request, name: str) -> HttpResponse:
    family = get_family(name, actor=request.actor)
    context = curve_context(family) | {
        **patterns_context(family, list(largest_first(family)[:_PATTERNS_SHOWN])),
        "counts": _with_counts([family])[0],
        "replays_steps": family.policy.step_cases and family.policy.runner,
        "solver": model_name("solver"),
        "why_not": family_problem(family),
        "usual_budget": limits.DEFAULT_BUDGET_TOKENS,
    }
    try:
        context |= _try_recall(request, family)
    except Refusal as refusal:
        return render(request, "family/recall.html", context | {"refusal": refusal}, status=refusal.status)
    return render(request, "family/recall.html", context)


def _try_recall(request: Request, family: Family) -> dict[str, Any]:
    budget = parse_int(request.GET.get("budget_tokens"), limits.DEFAULT_BUDGET_TOKENS)
    fields = timezones.with_zones(
        {name: request.GET.get(name) or None for name in ("query", "subject", "as_of")}
    )
    recalled = recall(
        RecallIn.read(fields | {"family": family.name, "budget_tokens": budget}), actor=request.actor
    )
    return {"packed": recalled.packed, "budget": budget, "tokens": estimate_tokens(recalled.packed.prompt)}


@page(write=ADMINS)
def policy_page(request: Request, name: str) -> HttpResponse:
    family, refusal = get_family(name, actor=request.actor), None
    if request.method == "POST":
        seen = parse_int(request.POST["seen"]) if "seen" in request.POST else None
        try:
            change_policy(
                family.name, PolicyForm(family.policy, request.POST).patch(), actor=request.actor, seen=seen
            )
        except (Conflict, Invalid, TooLarge) as error:
            refusal = error
        else:
            messages.success(request, "The policy is saved.")
            return redirect(link(request.actor, "policy", family.name))
    now = with_policy_seq(Family.objects.all()).get(pk=family.pk)
    form = PolicyForm(now.policy, request.POST)
    form.add_refusal(refusal)
    context = {
        "family": family,
        "form": form,
        "refusal": refusal,
        "seen": now.policy_seq,
        "shown": json.dumps(now.settings),
        "why_not": family_problem(family),
        "force_warning": family.policy.mode == "force" and FORCE_WARNING,
    }
    return render(request, "family/policy.html", context, status=refusal.status if refusal else 200)
