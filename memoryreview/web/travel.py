"""A family over time: its changes, what differs between two points, and the rollback."""

from typing import Any

from django.db.models import Prefetch
from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryreview.core.audit.queries import moment
from memoryreview.core.families import get_family
from memoryreview.core.memories.snapshots import Difference, differences, rollback_changes
from memoryreview.lib.errors import Conflict, Invalid, Refusal, TooLarge
from memoryreview.models import Decision, Family, Version
from memoryreview.review.undo import roll_back
from memoryreview.schemas.decisions import RollbackIn
from memoryreview.schemas.filters import Span
from memoryreview.web import toasts
from memoryreview.web.comparing import Comparison, compare
from memoryreview.web.labels import DONE
from memoryreview.web.pages import Request, link, page, read_filter, reviewed_page, whole_number, window

_MOST_SHOWN = 500


@page()
def history_page(request: Request, name: str) -> HttpResponse:
    family = get_family(name, actor=request.actor)
    versions = Version.objects.filter(memory__family=family)
    decisions = Decision.objects.filter(pk__in=versions.values("decision")).order_by("-seq")
    shown = window(
        request, decisions.prefetch_related(Prefetch("versions", versions.order_by("memory__seq")))
    )
    context: dict[str, Any] = {
        "family": family,
        "window": shown,
        "changes": [(decision, DONE[decision.action]) for decision in shown.rows],
    }
    try:
        context |= _between(request, family) if {"start", "end"} & request.GET.keys() else {}
    except Invalid as refusal:
        return render(request, "history/family.html", context | {"refusal": refusal}, status=refusal.status)
    return render(request, "history/family.html", context)


def _between(request: Request, family: Family) -> dict[str, Any]:
    span = read_filter(request, Span)
    start = moment(span.start, actor=request.actor).seq
    end = family.changed_seq if span.end is None else moment(span.end, actor=request.actor).seq
    return {"start": start, "end": end, "comparing": True, **_laid_out(differences(family, start, end))}


def _laid_out(found: list[Difference]) -> dict[str, Any]:
    return {"total": len(found), "differences": [(each, _compared(each)) for each in found[:_MOST_SHOWN]]}


def _compared(difference: Difference) -> Comparison | None:
    before, after = difference.before, difference.after
    if before and after and difference.change == "changed":
        return compare(before.content, after.content)
    shown = before if difference.change == "removed" else after
    return compare(None, shown.content) if shown else None


@reviewed_page
def rollback_page(request: Request, name: str) -> HttpResponse:
    family, refusal = get_family(name, actor=request.actor), None
    to = request.GET.get("to") or 0
    if request.method == "POST":
        fields = {
            "to": to,
            "seq": whole_number(request.POST.get("seq")),
            "reason": request.POST.get("reason"),
        }
        try:
            decision = roll_back(name, RollbackIn.read(fields), actor=request.actor)
        except (Conflict, Invalid, TooLarge) as error:
            refusal = error
        else:
            toasts.announce(request, [decision], family.name)
            return redirect(link(request.actor, "family-history", family.name))
    return _preview(request, family, Span.read({"start": to}), refusal)


def _preview(request: Request, family: Family, span: Span, refusal: Refusal | None) -> HttpResponse:
    then = moment(span.start, actor=request.actor)
    _, erased = rollback_changes(family, then.seq)
    found = [each for each in differences(family, family.changed_seq, then.seq) if each not in erased]
    context = {"family": family, "then": then, "erased": erased, "refusal": refusal, **_laid_out(found)}
    return render(request, "history/rollback.html", context, status=refusal.status if refusal else 200)
