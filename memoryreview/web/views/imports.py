"""Uploading files, previewing and confirming their import, and adopting a memory store."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryreview.core.access import REVIEWERS
from memoryreview.core.audit.queries import checkpoint
from memoryreview.core.families import visible_families
from memoryreview.ingest import adopt_store, uploads
from memoryreview.ingest.formats import FORMATS
from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid, Refusal, TooLarge
from memoryreview.schemas.decisions import AdoptionIn
from memoryreview.vocabulary import UNFINISHED, Severity
from memoryreview.web.forms.imports import OptionsForm
from memoryreview.web.labels import CONFIDENCES
from memoryreview.web.pages import Request, command_line, link, page, parse_int
from memoryreview.web.views import toasts


@page(read=REVIEWERS, write=REVIEWERS)
def import_page(request: Request) -> HttpResponse:
    form = OptionsForm(request.POST if request.method == "POST" else None)
    context: dict[str, Any] = {
        "stores": adopt_store.visible_stores(actor=request.actor)[:50],
        "formats": FORMATS.values(),
        "most": limits.REQUEST_BYTES,
        "import_command": command_line(request.actor, "import traces/ --family support"),
    }
    if request.method != "POST":
        return _render(request, "import/start.html", form, context)
    try:
        upload = uploads.receive(_files(request), form.options(), actor=request.actor)
    except (Invalid, TooLarge) as refusal:
        return _render(request, "import/start.html", form, context, refusal)
    return redirect(link(request.actor, "upload", upload.pk))


def _files(request: Request) -> list[tuple[str, bytes]]:
    files = request.FILES.getlist("files")
    if sum(file.size or 0 for file in files) > limits.REQUEST_BYTES:
        raise TooLarge("These are over 25 MB together. Zip them, or use the command below.")
    return [(file.name or "file", file.read()) for file in files]


@page(read=REVIEWERS, write=REVIEWERS)
def upload_page(request: Request, upload_id: str) -> HttpResponse:
    upload = uploads.get_upload(upload_id, actor=request.actor)
    columns = "\n".join(map("=".join, upload.options.get("columns", {}).items()))
    form = OptionsForm(request.POST or None, initial=upload.options | {"columns": columns})
    context = {"upload": upload, "report": upload.report, "busy": upload.state in UNFINISHED}
    has_errors = bool((upload.report or {}).get("errors"))
    context |= {
        "can_import": not upload.confirmed and not has_errors,
        "finished": upload.confirmed and not has_errors,
    }
    if request.method != "POST":
        return _render(request, "import/upload.html", form, context)
    if request.POST.get("action") == "discard":
        upload.delete()
        return redirect(link(request.actor, "import"))
    try:
        uploads.start(upload, form.options(), confirmed=request.POST.get("action") == "import")
    except Refusal as refusal:
        return _render(request, "import/upload.html", form, context, refusal)
    return redirect(link(request.actor, "upload", upload.pk))


def _render(
    request: Request,
    template: str,
    form: OptionsForm,
    context: dict[str, Any],
    refusal: Refusal | None = None,
) -> HttpResponse:
    families = visible_families(actor=request.actor).order_by("name").only("name")
    context |= {"form": form, "families": families, "refusal": refusal}
    return render(request, template, context, status=refusal.status if refusal else 200)


@page(write=REVIEWERS)
def store_page(request: Request, store_id: str) -> HttpResponse:
    store, refusal = adopt_store.get_store(store_id, actor=request.actor), None
    if request.method == "POST":
        try:
            return _adopt(request, store.pk)
        except (Invalid, TooLarge) as error:
            refusal = error
    # Read the log position first, so that adopting never covers a proposal that the page did not show.
    seq = checkpoint(request.actor.project)["seq"]
    proposals = adopt_store.pending_proposals(store, actor=request.actor)
    worst = [proposal.findings[0]["severity"] for proposal in proposals if proposal.findings]
    context = {
        "store": store,
        "seq": seq,
        "rows": [(proposal, adopt_store.suggested_condition(proposal)) for proposal in proposals],
        "blocked": worst.count(Severity.BLOCK),
        "warned": worst.count(Severity.WARN),
        "confidences": CONFIDENCES,
        "refusal": refusal,
    }
    return render(request, "import/store.html", context, status=refusal.status if refusal else 200)


def _adopt(request: Request, store_id: str) -> HttpResponse:
    posted = request.POST
    fields = {
        "confidence": {value: float(value) for value, _ in CONFIDENCES}.get(posted.get("confidence", "")),
        "to": posted.get("to") or None,
        "leave_warned": "leave_warned" in posted,
        "seq": parse_int(posted.get("seq")),
        "reason": posted.get("reason"),
    }
    adoption = adopt_store.adopt(store_id, AdoptionIn.read(fields), actor=request.actor)
    if adoption.decisions:
        toasts.announce(request, adoption.decisions)
    if adoption.left:
        reasons = " ".join(list(dict.fromkeys(adoption.left.values()))[:3])
        messages.info(request, f"Left in the queue: {len(adoption.left):,}. {reasons}")
    return redirect(link(request.actor, "store", store_id))
