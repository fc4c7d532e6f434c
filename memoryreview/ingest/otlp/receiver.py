"""Stages the spans of one request. They are in the database before the sender hears that they arrived."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from django.db.models import Sum

from memoryreview.core.access import PROPOSERS, Actor
from memoryreview.core.audit.log import write
from memoryreview.ingest.formats.spans.otlp import spans_in
from memoryreview.ingest.formats.spans.span import Span, label
from memoryreview.ingest.otlp import protocol, staged
from memoryreview.lib import limits
from memoryreview.lib.errors import Refusal, TooLarge, TooMany
from memoryreview.lib.text.cleaning import clean_name, digest
from memoryreview.models import StagedSpan, Trace
from memoryreview.models.queries import among
from memoryreview.schemas.episodes import TaskFamilyName

# Seconds of silence. A root span ends last, so until it is in, the agent may only be waiting for a tool.
_WITH_ROOT, _WITH_REMOTE_ROOT, _WITHOUT_ROOT = 5, 60, 300
# A trace that never falls silent is recorded in parts.
_LONGEST_WAIT = timedelta(hours=1)
_PART_BYTES = 32 * limits.MB
TOKEN_BYTES = 256 * limits.MB
TRACE_SPANS = 20_000

_CHANGING = ("seen", "touched_at", "patience", "waiting_since", "due_at", "waiting_bytes")


class Backlog(TooMany):
    # Exporters give up on a wait that is longer than their timeout, which is 10 seconds by default.
    retry_after = 5


def receive(request: dict[str, Any], *, actor: Actor) -> Counter[str]:
    """Returns how many spans were rejected, for each reason."""
    actor.require(PROPOSERS)
    batch = _Batch(actor)
    batch.read(request)
    if batch.spans:
        # The lock keeps this apart from a flush and from an erasure.
        with write(actor) as log:
            _require_room(actor)
            batch.stage(log.now)
    return batch.rejected


def _require_room(actor: Actor) -> None:
    waiting = Trace.objects.filter(token=actor.token_id or "", waiting_bytes__gt=0)
    if (waiting.aggregate(size=Sum("waiting_bytes"))["size"] or 0) >= TOKEN_BYTES:
        raise Backlog(
            f"{TOKEN_BYTES // limits.MB} MB of this token's spans are still waiting to be recorded."
        )


class _Batch:
    def __init__(self, actor: Actor) -> None:
        self.actor = actor
        # By the primary key of their trace, and then by their own id.
        self.spans: defaultdict[str, dict[str, Span]] = defaultdict(dict)
        self.rejected: Counter[str] = Counter()

    def read(self, request: dict[str, Any]) -> None:
        items = list(islice(spans_in(request), protocol.MOST_SPANS + 1))
        if len(items) > protocol.MOST_SPANS:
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
            traces, update_conflicts=True, unique_fields=["id"], update_fields=_CHANGING
        )
        StagedSpan.objects.bulk_create(rows)

    def _new_trace(self, pk: str, span: Span, now: datetime) -> Trace:
        token_id = self.actor.token_id or ""
        return Trace(pk=pk, token_id=token_id, trace_id=span.trace_id, touched_at=now, patience=_WITHOUT_ROOT)

    def _accepted(self, trace: Trace, spans: list[Span]) -> list[Span]:
        if trace.closed:
            self.rejected[trace.problem or "This trace was erased."] += len(spans)
            return []
        if problem := self._family_problem(spans):
            self.rejected[problem] += len(spans)
            trace.save()
            staged.refuse(trace, problem)
            return []
        seen = set(trace.seen)
        new, room = [span for span in spans if span.id not in seen], TRACE_SPANS - len(seen)
        if len(new) > room:
            self.rejected[f"A trace may have {TRACE_SPANS:,} spans."] += len(new) - room
        return new[:room]

    def _family_problem(self, spans: list[Span]) -> str | None:
        """Told now, while the sender is listening."""
        try:
            for name in {label([span], "family") for span in spans} - {None}:
                self.actor.require_family(TaskFamilyName.read({"family": name}).family)
        except Refusal as refusal:
            return str(refusal)
        return None


def _add(trace: Trace, spans: list[Span], now: datetime) -> list[StagedSpan]:
    rows = [StagedSpan(trace=trace, subject=_subject(span), body=span.packed()) for span in spans]
    trace.seen = [*trace.seen, *(span.id for span in spans)]
    trace.touched_at, trace.waiting_since = now, trace.waiting_since or now
    trace.waiting_bytes += sum(len(row.body.encode()) for row in rows)
    trace.patience = min(trace.patience, *map(_patience, spans))
    quiet_at = now + timedelta(seconds=trace.patience if trace.waiting_bytes < _PART_BYTES else 0)
    trace.due_at = min(quiet_at, trace.waiting_since + _LONGEST_WAIT)
    return rows


def _patience(span: Span) -> int:
    if not span.parent_id:
        return _WITH_ROOT
    return _WITH_REMOTE_ROOT if span.remote_parent else _WITHOUT_ROOT


def _subject(span: Span) -> str | None:
    return clean_name(label([span], "subject") or "")[: limits.NAME_CHARACTERS] or None
