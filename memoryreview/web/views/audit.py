"""The audit log: its page, its checkpoint and its exports."""

import csv
import io
import json
from collections.abc import Iterable, Iterator

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse, JsonResponse, StreamingHttpResponse
from django.shortcuts import redirect, render

from memoryreview.core.access import PEOPLE
from memoryreview.core.audit import queries
from memoryreview.core.audit.verify import verify
from memoryreview.core.families import visible_families
from memoryreview.models import Event, Membership, Token, User
from memoryreview.schemas.filters import EventFilter
from memoryreview.web.pages import Request, link, page, paginate, read_filter
from memoryreview.web.presenters.audit import VERBS, sentences

# Verifying a longer log takes too long for a request.
_MOST_VERIFIED_HERE = 50_000
_COLUMNS = ("seq", "at", "actor", "action", "target", "family", "data", "hash")


@page(write=PEOPLE)
def audit_page(request: Request) -> HttpResponse:
    project = request.actor.project
    head = queries.checkpoint(project)
    if request.method == "POST" and head["seq"] <= _MOST_VERIFIED_HERE:
        report = verify(project)
        if report.fault:
            messages.error(request, f"The log does not verify. {report.fault}")
        else:
            messages.success(request, f"Verified: {report.events:,} events, and the tables agree with them.")
        return redirect(link(request.actor, "audit"))
    shown = paginate(request, _events(request))
    context = {
        "window": shown,
        "sentences": sentences(shown.rows, request.actor),
        "head": head,
        "can_verify": head["seq"] <= _MOST_VERIFIED_HERE,
        "actions": sorted((action, action.replace(".", " ").replace("_", " ")) for action in VERBS),
        "actors": _actors(request, shown.rows),
        "families": visible_families(actor=request.actor).order_by("name").only("name"),
    }
    return render(request, "audit.html", context)


def _events(request: Request) -> QuerySet[Event]:
    return queries.find_events(read_filter(request, EventFilter), actor=request.actor)


def _actors(request: Request, events: list[Event]) -> list[str]:
    """List the members, the tokens and anyone else on this page, without scanning the log."""
    project = request.actor.project
    people = Membership.objects.filter(project=project).values_list("user__username", flat=True)
    programs = Token.objects.filter(project=project, user=None).values_list("role", "name")
    named = [*(f"user:{name}" for name in people), *map(":".join, programs), request.actor.name]
    return sorted({*named, *(event.actor for event in events), request.GET.get("actor", "")} - {""})


@page()
def checkpoint(request: Request) -> HttpResponse:
    head = queries.checkpoint(request.actor.project)
    return JsonResponse(
        head, headers={"Content-Disposition": f'attachment; filename="checkpoint-{head["seq"]}.json"'}
    )


@page()
def export(request: Request, suffix: str) -> StreamingHttpResponse:
    events = _events(request).order_by("seq").iterator()
    lines, kind = (
        (_csv(events), "text/csv") if suffix == "csv" else (_json_lines(events), "application/jsonl")
    )
    headers = {"Content-Disposition": f'attachment; filename="audit.{suffix}"'}
    return StreamingHttpResponse(lines, content_type=f"{kind}; charset=utf-8", headers=headers)


def _json_lines(events: Iterable[Event]) -> Iterator[str]:
    """Yield each event with its hashed body, so that the chain can be verified without this program."""
    for event in events:
        line = queries.serialize_event(event) | {"at": event.at.isoformat(), "body": event.body}
        yield json.dumps(line, ensure_ascii=False) + "\n"


def _csv(events: Iterable[Event]) -> Iterator[str]:
    # The byte-order mark tells a spreadsheet that this is UTF-8.
    yield "\ufeff" + _csv_line(_COLUMNS)
    people = {f"user_{pk}": f"user:{name}" for pk, name in User.objects.values_list("pk", "username")}
    for event in events:
        row = queries.serialize_event(event)
        row |= {
            "target": people.get(event.target, event.target),
            "at": event.at.isoformat(),
            "data": json.dumps(row["data"]),
        }
        yield _csv_line(str(row[column] or "") for column in _COLUMNS)


def _csv_line(cells: Iterable[str]) -> str:
    """Return one CSV line, escaped so that a spreadsheet never runs an agent's text as a formula."""
    line = io.StringIO()
    inert = (f"'{cell}" if cell.lstrip().startswith(tuple("=+-@＝＋－＠")) else cell for cell in cells)
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(inert)
    return line.getvalue()
