"""The pages for studies, which replay a family over its history."""

import shlex

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryreview.core.access import REVIEWERS
from memoryreview.core.families import get_family
from memoryreview.lib.errors import Conflict, Invalid, NotFound, Refusal
from memoryreview.models import Family
from memoryreview.schemas.studies import StudyIn, StudyKind
from memoryreview.studies import engine
from memoryreview.studies.queries import get_study, visible_studies
from memoryreview.studies.scheduling import start_study, stop_study
from memoryreview.web import timezones
from memoryreview.web.pages import Request, command_line, link, page, paginate
from memoryreview.web.presenters.studies import StudyPresenter, curve_context, study_problem


@page()
def curve_card(request: Request, name: str) -> HttpResponse:
    """Render only the overview's curve card, which polls while a study runs."""
    return render(request, "studies/curve.html", curve_context(get_family(name, actor=request.actor)))


@page(write=REVIEWERS)
def studies_page(request: Request, name: str) -> HttpResponse:
    family = get_family(name, actor=request.actor)
    if request.method != "POST":
        return _list(request, family)
    kind = request.POST.get("kind")
    ends = timezones.with_zones({end: request.POST.get(end, "").strip() or None for end in ("good", "bad")})
    try:
        study, _ = start_study(
            StudyIn.read({"family": family.name, "kind": kind, **ends}), actor=request.actor
        )
    except (Conflict, Invalid) as refusal:
        return _list(request, family, refusal)
    if study.kind == StudyKind.CURVE:
        return redirect(link(request.actor, "family", family.name))
    return redirect(link(request.actor, "study", family.name, study.pk))


def _list(request: Request, family: Family, refusal: Refusal | None = None) -> HttpResponse:
    shown = paginate(request, visible_studies(actor=request.actor).filter(family=family).order_by("-seq"))
    context = {
        "family": family,
        "window": shown,
        "studies": [StudyPresenter(study) for study in shown.rows],
        "why_not": study_problem(family),
        "command": command_line(request.actor, f"bisect --family {shlex.quote(family.name)}"),
        "refusal": refusal,
    }
    return render(request, "studies/list.html", context, status=refusal.status if refusal else 200)


@page(write=REVIEWERS)
def study_page(request: Request, name: str, study_id: str) -> HttpResponse:
    """Show a study, or stop it on POST."""
    family, study = get_family(name, actor=request.actor), get_study(study_id, actor=request.actor)
    if study.family != family:
        raise NotFound("There is no such study.")
    if request.method != "POST":
        return render(request, "studies/page.html", {"family": family, "shown": StudyPresenter(study)})
    try:
        stop_study(study.pk, actor=request.actor)
    except Conflict as conflict:
        messages.info(request, conflict.message)
    engine.advance_studies(family)
    return redirect(link(request.actor, "study", family.name, study.pk))
