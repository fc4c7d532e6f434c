"""The list of memories."""

from typing import Any

from django.db.models import Count, Q
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render

from memoryreview.core.families import visible_families
from memoryreview.core.memories.queries import find_memories
from memoryreview.ingest.export import Export
from memoryreview.models import Episode, Version
from memoryreview.schemas.filters import MemoryFilter
from memoryreview.vocabulary import Outcome, Status
from memoryreview.web.pages import Request, page, read_filter, rows_needed, window


@page()
def memory_list(request: Request) -> HttpResponse:
    wanted = read_filter(request, MemoryFilter)
    versions = find_memories(wanted, actor=request.actor)
    if wanted.status is None:
        versions = versions.exclude(status=Status.RETIRED)
    order = ("memory__family__name", "-seq", "pk")
    # Ids are sorted first, as sorting every memory's whole row takes several times as long.
    first = versions.order_by(*order).values("pk")[: rows_needed(request)]
    shown = window(
        request, Version.objects.filter(pk__in=first).select_related("memory__family").order_by(*order)
    )
    use = usage(shown.rows)
    context = {
        "window": shown,
        "rows": [(version, use.get(version.pk)) for version in shown.rows],
        "families": visible_families(actor=request.actor).order_by("name").only("name"),
        "statuses": list(Status),
        "past": wanted.as_of is not None,
    }
    return render(request, "memory/list.html", context)


@page()
def export(request: Request) -> StreamingHttpResponse:
    family = read_filter(request, MemoryFilter).family
    lines = Export(request.actor, [family] if family else []).native("memory")
    headers = {"Content-Disposition": 'attachment; filename="memory.jsonl"'}
    return StreamingHttpResponse(lines, content_type="application/jsonl; charset=utf-8", headers=headers)


def usage(versions: list[Version]) -> dict[str, Any]:
    """From receipts: the episodes that each version was served to, and how they turned out."""
    served = Episode.objects.filter(served__versions__in=versions).values("served__versions")
    counts = served.annotate(
        episodes=Count("*"),
        successes=Count("served", filter=Q(latest_outcome=Outcome.SUCCESS)),
        failures=Count("served", filter=Q(latest_outcome=Outcome.FAILURE)),
    )
    return {row["served__versions"]: row for row in counts}
