"""Previewing an erasure, and confirming it."""

from itertools import groupby
from operator import attrgetter
from typing import Any

from django.contrib import messages
from django.db import connection
from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryreview.core.access import ADMINS
from memoryreview.erasure import eraser, leftovers
from memoryreview.erasure.inventory import Item
from memoryreview.lib.errors import Conflict, Invalid, NotFound, Refusal
from memoryreview.ops import backups
from memoryreview.schemas.erasures import KINDS, ErasureIn
from memoryreview.web.pages import Request, link, page

_NOUNS = {
    "episodes": "episode,episodes",
    "memories": "whole memory,whole memories",
    "versions": "version,versions",
    "proposals": "whole proposal,whole proposals",
    "revisions": "revision,revisions",
    "quotes": "quote,quotes",
    "comments": "comment,comments",
    "reasons": "reviewer’s reason,reviewers’ reasons",
    "cases": "case,cases",
    "notes": "session note,session notes",
    "uploads": "recent upload,recent uploads",
    "traces": "staged trace,staged traces",
    "prompts": "prompt to a model,prompts to models",
    "diagnoses": "diagnosis,diagnoses",
    "runs": "replay answer,replay answers",
}


_HEADINGS = {
    "erase": "Erased for good",
    "retire": "No longer served",
    "withdraw": "Withdrawn from the queue",
    "flag": "Kept, and flagged for a reviewer to read",
    "keep": "Kept, though they name it or repeat its words",
}
_PAGES = {"ep": "episode", "mem": "memory", "pr": "proposal"}


@page(read=ADMINS, write=ADMINS)
def erasure_page(request: Request) -> HttpResponse:
    """Preview or confirm an erasure. The form posts a subject's name, to keep it out of URLs and logs."""
    given = request.POST or request.GET
    named = {kind: given[kind] for kind in KINDS if given.get(kind, "").strip()}
    context: dict[str, Any] = {"named": named}
    try:
        if named:
            data = ErasureIn.read(named | {"seen": request.POST.get("seen")})
            context |= _preview(request, data)
            if data.seen and not context["plan"].empty:
                return _erase(request, data)
    except (Conflict, Invalid, NotFound) as refusal:
        return _render(request, context, refusal)
    return _render(request, context)


def _preview(request: Request, data: ErasureIn) -> dict[str, Any]:
    erasure = eraser.preview(data, actor=request.actor)
    counts = erasure.plan.counts()
    return {
        "erasure": erasure,
        "plan": erasure.plan,
        "name": data.name,
        "going": [(counts[name], nouns) for name, nouns in _NOUNS.items() if counts[name]],
        "sections": [
            (_HEADINGS[action], [(item, _address(request, item)) for item in group])
            for action, group in groupby(erasure.items, attrgetter("action"))
        ],
        "backups": len(backups.automatic()),
        "postgres": connection.vendor == "postgresql",
    }


def _address(request: Request, item: Item) -> str | None:
    if item.kind == "revision":
        return link(request.actor, "revision", item.id, item.number)
    view = _PAGES.get(item.id.partition("_")[0])
    return view and link(request.actor, view, item.id, version=item.number)


def _erase(request: Request, data: ErasureIn) -> HttpResponse:
    if "sure" not in request.POST:
        raise Invalid("Tick the box to confirm. An erasure cannot be undone.")
    eraser.erase(data, actor=request.actor)
    later = " The database's files are still being scrubbed." if leftovers.scrub_pending() else ""
    messages.success(request, f"The {data.kind} is erased.{later}")
    return redirect(link(request.actor, "audit", action="data.erased"))


def _render(request: Request, context: dict[str, Any], refusal: Refusal | None = None) -> HttpResponse:
    status = refusal.status if refusal else 200
    return render(request, "settings/erasure.html", context | {"refusal": refusal}, status=status)
