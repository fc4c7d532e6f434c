"""Keeps incoming spans in the database until their trace is recorded, refused or erased."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Set
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from django.db.models import QuerySet, Sum

from memoryreview.core.access import PEOPLE, PROPOSERS, Actor
from memoryreview.core.audit.log import write
from memoryreview.ingest.formats.spans.otlp import spans_in
from memoryreview.ingest.formats.spans.span import Span, label
from memoryreview.ingest.otlp import protocol
from memoryreview.lib import limits
from memoryreview.lib.errors import Refusal, TooLarge, TooMany
from memoryreview.lib.text.cleaning import clean_name, digest
from memoryreview.models import Project, StagedSpan, Trace
from memoryreview.models.queries import among, in_batches
from memoryreview.schemas.episodes import TaskFamilyName

logger = logging.getLogger(__name__)

# Seconds to wait for more spans. The root span ends last, so until it arrives the agent may still be working.
_WAIT_WITH_ROOT, _WAIT_WITH_REMOTE_ROOT, _WAIT_WITHOUT_ROOT = 5, 60, 300
# A trace that never goes quiet is recorded in parts.
_MAX_WAIT = timedelta(hours=1)
_MAX_PART_BYTES = 32 * limits.MB
MAX_BYTES_PER_TOKEN = 256 * limits.MB
MAX_SPANS_PER_TRACE = 20_000

_UPDATED_FIELDS = ("seen", "touched_at", "patience", "waiting_since", "due_at", "waiting_bytes")
NOTHING_WAITING = {"waiting_since": None, "due_at": None, "waiting_bytes": 0, "attempts": 0}


class Backlog(TooMany):
    # Exporters give up on a wait that is longer than their timeout, which is 10 seconds by default.
    retry_after = 5


def receive(request: dict[str, Any], *, actor: Actor) -> Counter[str]:
    """Save a request's spans. Return how many were rejected for each reason."""
    actor.require(PROPOSERS)
    batch = _Batch(actor)
    batch.read(request)
    if batch.spans:
        # The lock stops this from overlapping with recording or erasing a trace.
        with write(actor) as log:
            _raise_if_backlogged(actor)
            batch.stage(log.now)
    return batch.rejected


def _raise_if_backlogged(actor: Actor) -> None:
    waiting = Trace.objects.filter(token=actor.token_id or "", waiting_bytes__gt=0)
    if (waiting.aggregate(size=Sum("waiting_bytes"))["size"] or 0) >= MAX_BYTES_PER_TOKEN:
        raise Backlog(
            f"{MAX_BYTES_PER_TOKEN // limits.MB} MB of this token's spans are still waiting to be recorded."
        )


class _Batch:
    def __init__(self, actor: Actor) -> None:
        self.actor = actor
        # By the primary key of their trace, and then by their own id.
        self.spans: defaultdict[str, dict[str, Span]] = defaultdict(dict)
        self.rejected: Counter[str] = Counter()

    def read(self, request: dict[str, Any]) -> None:
        items = list(islice(spans_in(request), protocol.MAX_SPANS + 1))
        if len(items) > protocol.MAX_SPANS:
            raise TooLarge(protocol.TOO_MANY_SPANS)
        for item in items:
            if isinstance(item, Refusal):
                self.rejected[str(item)] += 1
            else:
                trace = digest([self.actor.token_id, item.span.trace_id])
                self.spans[trace].setdefault(item.span.id, item.span)

    def stage(self, now: datetime) -> None:
        known = {trace.pk: trace for trace in among(Trace.objects.all(), "pk", self.spans)}
        traces, rows = [], []
        for pk, by_id in self.spans.items():
            spans = list(by_id.values())
            trace = known.get(pk) or self._new_trace(pk, spans[0], now)
            if accepted := self._accepted(trace, spans):
                traces.append(trace)
                rows += _add(trace, accepted, now)
        Trace.objects.bulk_create(
            traces, update_conflicts=True, unique_fields=["id"], update_fields=_UPDATED_FIELDS
        )
        StagedSpan.objects.bulk_create(rows)

    def _new_trace(self, pk: str, span: Span, now: datetime) -> Trace:
        token_id = self.actor.token_id or ""
        return Trace(
            pk=pk, token_id=token_id, trace_id=span.trace_id, touched_at=now, patience=_WAIT_WITHOUT_ROOT
        )

    def _accepted(self, trace: Trace, spans: list[Span]) -> list[Span]:
        if trace.closed:
            self.rejected[trace.problem or "This trace was erased."] += len(spans)
            return []
        if problem := self._family_problem(spans):
            self.rejected[problem] += len(spans)
            trace.save()
            refuse(trace, problem)
            return []
        seen = set(trace.seen)
        new, room = [span for span in spans if span.id not in seen], MAX_SPANS_PER_TRACE - len(seen)
        if len(new) > room:
            self.rejected[f"A trace may have {MAX_SPANS_PER_TRACE:,} spans."] += len(new) - room
        return new[:room]

    def _family_problem(self, spans: list[Span]) -> str | None:
        """Return why a span's family is not allowed, so that the response can tell the sender."""
        try:
            for name in {label([span], "family") for span in spans} - {None}:
                self.actor.require_family(TaskFamilyName.read({"family": name}).family)
        except Refusal as refusal:
            return str(refusal)
        return None


def _add(trace: Trace, spans: list[Span], now: datetime) -> list[StagedSpan]:
    rows = [StagedSpan(trace=trace, subject=_subject(span), body=span.to_json()) for span in spans]
    trace.seen = [*trace.seen, *(span.id for span in spans)]
    trace.touched_at, trace.waiting_since = now, trace.waiting_since or now
    trace.waiting_bytes += sum(len(row.body.encode()) for row in rows)
    trace.patience = min(trace.patience, *map(_seconds_to_wait, spans))
    quiet_at = now + timedelta(seconds=trace.patience if trace.waiting_bytes < _MAX_PART_BYTES else 0)
    trace.due_at = min(quiet_at, trace.waiting_since + _MAX_WAIT)
    return rows


def _seconds_to_wait(span: Span) -> int:
    if not span.parent_id:
        return _WAIT_WITH_ROOT
    return _WAIT_WITH_REMOTE_ROOT if span.remote_parent else _WAIT_WITHOUT_ROOT


def _subject(span: Span) -> str | None:
    return clean_name(label([span], "subject") or "")[: limits.NAME_CHARACTERS] or None


def find_staged(project: Project, subject: str | None, episode_ids: Set[str]) -> set[str]:
    """Return the ids of traces that name the subject, or that would continue one of these episodes."""
    traces = Trace.objects.filter(token__project=project, closed=False)
    found = list(in_batches(traces, "episodes", episode_ids))
    if subject is not None:
        found.append(traces.filter(spans__subject=subject))
    return {pk for batch in found for pk in batch.values_list("pk", flat=True)}


def erase_staged(ids: Iterable[str]) -> None:
    """Delete these traces' spans.

    Call this under the project's lock. The trace rows stay, so that late spans are rejected.
    """
    for traces in in_batches(Trace.objects.all(), "pk", ids):
        _close(traces, trace_id=None, problem=None)


def refuse(trace: Trace, problem: str) -> None:
    """Close a trace, because its other spans alone would mislead. Call this under the project's lock."""
    _close(Trace.objects.filter(pk=trace.pk), problem=problem)
    logger.warning("A trace from the token %r was not recorded: %r", trace.token.name, problem)


def _close(traces: QuerySet[Trace], **changes: str | None) -> None:
    StagedSpan.objects.filter(trace__in=traces).delete()
    traces.update(closed=True, seen=[], **NOTHING_WAITING, **changes)


def unrecorded_traces(*, actor: Actor) -> QuerySet[Trace]:
    """Return the traces that could not be recorded, newest first."""
    actor.require(PEOPLE)
    traces = Trace.objects.filter(token__project=actor.project, problem__isnull=False)
    return traces.select_related("token").defer("seen").order_by("-touched_at")
