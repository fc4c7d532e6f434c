"""A family's patterns of failure, and one pattern with its failing steps."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryreview.core.access import REVIEWERS
from memoryreview.core.families import get_family
from memoryreview.learning.patterns.queries import get_pattern, largest_first, set_muted
from memoryreview.web.pages import Request, link, page, paginate
from memoryreview.web.presenters.patterns import patterns_context, show_occurrence

_PATTERNS_ON_A_PAGE, _OCCURRENCES_ON_A_PAGE, _OCCURRENCES_INLINE = 15, 10, 3


@page()
def pattern_list(request: Request, name: str) -> HttpResponse:
    family, muted = get_family(name, actor=request.actor), "muted" in request.GET
    shown = paginate(request, largest_first(family, muted=muted), size=_PATTERNS_ON_A_PAGE)
    context = patterns_context(family, shown.rows) | {
        "family": family,
        "window": shown,
        "muted": muted,
        "has_muted": largest_first(family, muted=True).exists(),
    }
    return render(request, "pattern/list.html", context)


@page(write=REVIEWERS)
def pattern_page(request: Request, pattern_id: str) -> HttpResponse:
    if request.method == "POST":
        muted = set_muted(pattern_id, request.POST.get("action") == "mute", actor=request.actor).muted
        messages.success(request, "Muted. No lesson will be drafted for it." if muted else "Unmuted.")
        return redirect(link(request.actor, "pattern", pattern_id))
    pattern = get_pattern(pattern_id, actor=request.actor)
    shown = paginate(request, pattern.occurrences.order_by("-seq"), size=_OCCURRENCES_ON_A_PAGE)
    context = patterns_context(pattern.family, [pattern]) | {
        "family": pattern.family,
        "pattern": pattern,
        "window": shown,
        "occurrences": list(map(show_occurrence, shown.rows)),
    }
    return render(request, "pattern/page.html", context)


@page()
def pattern_steps(request: Request, pattern_id: str) -> HttpResponse:
    """The first few examples, which a list loads when they are unfolded."""
    pattern = get_pattern(pattern_id, actor=request.actor)
    examples = pattern.occurrences.filter(episode__in=pattern.examples[:_OCCURRENCES_INLINE]).order_by("-seq")
    context = {"pattern": pattern, "occurrences": list(map(show_occurrence, examples))}
    return render(request, "pattern/occurrences.html", context)
