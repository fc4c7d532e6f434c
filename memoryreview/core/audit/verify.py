"""Checks a project's chain, and its tables against the chain, in both directions."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Q

from memoryreview.core.audit import derived_columns, seals
from memoryreview.core.audit.queries import snapshot
from memoryreview.core.audit.tombstones import Tombstones
from memoryreview.models import Event, Head, Project, Sealed

_EVENTS_AT_A_TIME = 500


@dataclass(frozen=True)
class Checkpoint:
    seq: int
    hash: str


@dataclass(frozen=True)
class Report:
    events: int
    # The first fault found, in a sentence.
    fault: str | None = None


def verify(
    project: Project, checkpoint: Checkpoint | None = None, *, advance: Callable[[int], None] | None = None
) -> Report:
    """Report the first fault in the project, if any. `advance` is called with progress, in events."""
    with snapshot():
        head = Head.objects.get(project=project)
        return Report(head.seq, next(_faults(head, checkpoint, advance), None))


def _faults(
    head: Head, checkpoint: Checkpoint | None, advance: Callable[[int], None] | None
) -> Iterator[str]:
    state, tombstones = derived_columns.LoggedState(), Tombstones(head.project)
    seq, previous = 0, ""
    for events in _chunks(head.project):
        sealed = {}
        for event in events:
            seq += 1
            yield from _link_faults(event, seq, previous)
            if checkpoint and checkpoint.seq == seq and checkpoint.hash != event.hash:
                yield f"Event {seq} is not the one in the checkpoint: the log up to it was rewritten."
            previous = event.hash
            try:
                body = json.loads(event.body)
                sealed[seq] = dict(body["rows"])
                state.apply(body)
                yield from tombstones.faults(body)
            except (ValueError, KeyError, TypeError, AttributeError):
                yield f"Event {seq} was changed: its body is not an event's."
        yield from (fault for _, fault in sorted(_row_faults(head.project, sealed, tombstones)))
        if advance:
            advance(len(events))
    if (seq, previous) != (head.seq, head.hash):
        yield f"The log ends at event {seq}, but its head says {head.seq} or holds another hash."
    if checkpoint and checkpoint.seq > seq:
        yield f"The log ends at event {seq}, but the checkpoint is at {checkpoint.seq}: it was cut short."
    yield from _stray_rows(head)
    yield from state.faults(head.project)
    yield from derived_columns.faults(head.project)


def _chunks(project: Project) -> Iterator[list[Event]]:
    log = Event.objects.filter(project=project).order_by("seq")
    events = list(log[:_EVENTS_AT_A_TIME])
    while events:
        yield events
        events = list(log.filter(seq__gt=events[-1].seq)[:_EVENTS_AT_A_TIME])


def _link_faults(event: Event, seq: int, previous: str) -> Iterator[str]:
    if event.seq != seq:
        yield f"Event {seq} is missing: the next one is {event.seq}."
    if seals.link_hash(previous, event.body) != event.hash:
        yield f"Event {seq} does not match its hash."
    columns = (event.seq, event.at, event.actor, event.action, event.target, event.family_id)
    if columns != _stated_columns(event.body):
        yield f"Event {seq} was changed: its columns differ from its hashed body."


def _stated_columns(text: str) -> tuple[Any, ...] | None:
    try:
        body = json.loads(text)
        at = datetime.fromisoformat(body["at"])
        return body["seq"], at, body["actor"], body["action"], body["target"], body["family"]
    except (ValueError, KeyError, TypeError):
        return None


def _row_faults(
    project: Project, sealed: dict[int, Any], tombstones: Tombstones
) -> Iterator[tuple[int, str]]:
    expected = {(seq, name): seal for seq, rows in sealed.items() for name, seal in rows.items()}
    first, last = min(sealed), max(sealed)
    for model in seals.sealed_models():
        rows = model._default_manager.filter(project=project, seq__range=(first, last))
        try:
            for row in rows.order_by().iterator(chunk_size=20):
                name = seals.row_name(row)
                if problem := _row_problem(row, expected.pop((row.seq, name), None), tombstones):
                    yield row.seq, f"Event {row.seq}: {name} {problem}."
        except (ValueError, TypeError):
            # Broken JSON or, as SQLite lets any column hold anything, a value of the wrong type.
            yield 0, f"One {model._meta.model_name} of events {first} to {last} holds an unreadable value."
    for seq, name in expected:
        yield seq, f"Event {seq}: {name} is missing from its table."


def _row_problem(row: Sealed, seal: list[str | None] | None, tombstones: Tombstones) -> str | None:
    if seal is None:
        return "is in its table but not in the log"
    if row.erased:
        return tombstones.problem(row) if seal[0] == seals.public_hash(row) else "was changed"
    return None if seal == [seals.public_hash(row), seals.private_hash(row)] else "was changed"


def _stray_rows(head: Head) -> Iterator[str]:
    outside = Q(seq__lt=1) | Q(seq__gt=head.seq)
    for model in seals.sealed_models():
        for row in model._default_manager.filter(outside, project=head.project)[:1]:
            yield f"{seals.row_name(row)} is in its table but not in the log."
