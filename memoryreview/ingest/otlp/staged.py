"""Staged traces, as erasure and the people who look after agents see them."""

import logging
from collections.abc import Iterable, Set

from django.db.models import QuerySet

from memoryreview.core.access import PEOPLE, Actor
from memoryreview.models import Project, StagedSpan, Trace
from memoryreview.models.queries import in_batches

logger = logging.getLogger(__name__)

NOTHING_WAITING = {"waiting_since": None, "due_at": None, "waiting_bytes": 0, "attempts": 0}


def find_staged(project: Project, subject: str | None, episode_ids: Set[str]) -> set[str]:
    """The traces that name the subject, or whose further spans would continue one of these episodes."""
    traces = Trace.objects.filter(token__project=project, closed=False)
    found = list(in_batches(traces, "episodes", episode_ids))
    if subject is not None:
        found.append(traces.filter(spans__subject=subject))
    return {pk for batch in found for pk in batch.values_list("pk", flat=True)}


def erase_staged(ids: Iterable[str]) -> None:
    """Call it under the project's lock. The rows stay, so that spans still on their way are turned back."""
    for traces in in_batches(Trace.objects.all(), "pk", ids):
        _close(traces, trace_id=None, problem=None)


def refuse(trace: Trace, problem: str) -> None:
    """Under the project's lock too. The rest of a refused trace would make a misleading episode."""
    _close(Trace.objects.filter(pk=trace.pk), problem=problem)
    logger.warning("A trace from the token %r was not recorded: %r", trace.token.name, problem)


def _close(traces: QuerySet[Trace], **changes: str | None) -> None:
    StagedSpan.objects.filter(trace__in=traces).delete()
    traces.update(closed=True, seen=[], **NOTHING_WAITING, **changes)


def unrecorded_traces(*, actor: Actor) -> QuerySet[Trace]:
    """Newest first, each with its `problem`."""
    actor.require(PEOPLE)
    traces = Trace.objects.filter(token__project=actor.project, problem__isnull=False)
    return traces.select_related("token").defer("seen").order_by("-touched_at")
