"""History pages: a memory's blame and blast radius, and a family's changes and rollback."""

from typing import Any

from django.db.models import Prefetch
from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryreview.core.access import REVIEWERS
from memoryreview.core.audit.queries import moment
from memoryreview.core.families import get_family
from memoryreview.core.memories import blame, blast_radius
from memoryreview.core.memories.queries import get_version
from memoryreview.core.memories.snapshots import Difference, differences, rollback_changes
from memoryreview.lib.errors import Conflict, Invalid, Refusal, TooLarge
from memoryreview.models import Decision, Episode, Family, Recheck, Version
from memoryreview.models.queries import where
from memoryreview.review.undo import roll_back
from memoryreview.schemas.decisions import RollbackIn
from memoryreview.schemas.filters import ReachFilter, Span
from memoryreview.web.labels import PAST_TENSE
from memoryreview.web.pages import Request, link, page, paginate, parse_int, read_filter
from memoryreview.web.presenters.actions import history_actions, memory_actions
from memoryreview.web.presenters.comparison import Comparison, compare
from memoryreview.web.views import toasts

_EPISODES_FOR_A_LINE = 3
_MOST_LISTED = 200


def _version(request: Request, memory_id: str) -> Version:
    return get_version(memory_id, parse_int(request.GET.get("version")), actor=request.actor)


@page()
def blame_page(request: Request, memory_id: str) -> HttpResponse:
    version = _version(request, memory_id)
    runs = list(blame.Ancestry().blame(version))
    cited = {pk for run in runs for pk in run.episodes[:_EPISODES_FOR_A_LINE]}
    episodes = Episode.objects.only("key").in_bulk(cited)
    context = {
        "memory": version.memory,
        "shown": version,
        "can": memory_actions(version.memory, version, request.actor),
        "runs": [
            (
                run,
                PAST_TENSE[run.version.decision.action],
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
        "can": memory_actions(version.memory, version, request.actor),
        "use": blast_radius.outcomes(served),
        "window": paginate(request, listed.order_by("-seq")),
        "descendants": shown,
        "descendant_count": len(descendants),
        "flagged": set(flagged.values_list("memory", flat=True)),
        "proposals": blast_radius.waiting_descendants(version)
        .select_related("current")
        .order_by("seq")[:_MOST_LISTED],
    }
    return render(request, "memory/reach.html", context)


_MOST_SHOWN = 500


@page()
def history_page(request: Request, name: str) -> HttpResponse:
    family = get_family(name, actor=request.actor)
    versions = Version.objects.filter(memory__family=family)
    decisions = Decision.objects.filter(pk__in=versions.values("decision")).order_by("-seq")
    shown = paginate(
        request, decisions.prefetch_related(Prefetch("versions", versions.order_by("memory__seq")))
    )
    context: dict[str, Any] = {
        "family": family,
        "window": shown,
        "changes": [
            (decision, PAST_TENSE[decision.action], history_actions(decision, family, request.actor))
            for decision in shown.rows
        ],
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
    return {
        "start": start,
        "end": end,
        "comparing": True,
        "can_roll_back": request.actor.can_review and start < family.changed_seq,
        **_differences_context(differences(family, start, end)),
    }


def _differences_context(found: list[Difference]) -> dict[str, Any]:
    return {"total": len(found), "differences": [(each, _compared(each)) for each in found[:_MOST_SHOWN]]}


def _compared(difference: Difference) -> Comparison | None:
    before, after = difference.before, difference.after
    if before and after and difference.change == "changed":
        return compare(before.content, after.content)
    shown = before if difference.change == "removed" else after
    return compare(None, shown.content) if shown else None


@page(write=REVIEWERS)
def rollback_page(request: Request, name: str) -> HttpResponse:
    family, refusal = get_family(name, actor=request.actor), None
    to = request.GET.get("to") or 0
    if request.method == "POST":
        fields = {
            "to": to,
            "seq": parse_int(request.POST.get("seq")),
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
    context = {
        "family": family,
        "then": then,
        "erased": erased,
        "can_roll_back": request.actor.can_review and bool(found),
        "refusal": refusal,
        **_differences_context(found),
    }
    return render(request, "history/rollback.html", context, status=refusal.status if refusal else 200)
