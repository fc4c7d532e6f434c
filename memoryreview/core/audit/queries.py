"""Reads the audit log."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple

from django.db import connection, transaction
from django.db.models import QuerySet, Subquery
from django.utils import timezone

from memoryreview.core.access import PEOPLE, Actor
from memoryreview.lib.errors import Forbidden
from memoryreview.models import Event, Head, Project
from memoryreview.models.queries import family_id, where
from memoryreview.schemas.filters import EventFilter


class Moment(NamedTuple):
    """A point in a project's history: the last event by then, and the time that expiry is judged at."""

    seq: int
    at: datetime


def find_events(wanted: EventFilter, *, actor: Actor) -> QuerySet[Event]:
    actor.require(PEOPLE)
    # Events are in time order, so a period is a range of `seq`, which needs no sorting.
    log = Event.objects.filter(project=actor.project).values("seq")
    first = wanted.since and Subquery(log.filter(at__gte=wanted.since).order_by("at", "seq")[:1])
    last = wanted.until and Subquery(log.filter(at__lte=wanted.until).order_by("-at", "-seq")[:1])
    return where(
        actor.scope(Event.objects.select_related("family")),
        actor=wanted.actor,
        action=wanted.action,
        family=family_id(actor.project, wanted.family),
        target=wanted.target,
        seq__gte=first,
        seq__lte=last,
    ).order_by("-seq")


def serialize_event(event: Event) -> dict[str, Any]:
    columns = {name: getattr(event, name) for name in ("seq", "at", "actor", "action", "target")}
    family = event.family and event.family.name
    return columns | {"family": family, "data": json.loads(event.body)["data"], "hash": event.hash}


def moment(as_of: int | datetime, *, actor: Actor) -> Moment:
    """Resolve a sequence number or a time to a point in the project's history."""
    if not actor.is_person:
        raise Forbidden("Only a person's token can read the past.", field="as_of")
    log = Event.objects.filter(project=actor.project).values_list("seq", "at")
    if isinstance(as_of, datetime):
        last = log.filter(at__lte=as_of).order_by("-at", "-seq").first()
        return Moment(last[0] if last else 0, as_of)
    last = log.filter(seq__lte=as_of).order_by("-seq").first()
    if last and last[0] == as_of:
        return Moment(*last)
    return Moment(last[0] if last else 0, timezone.now())


def checkpoint(project: Project) -> dict[str, Any]:
    """Return the current end of the chain."""
    head = Head.objects.get(project=project)
    return {"project": project.name, "seq": head.seq, "hash": head.hash, "at": head.at}


@contextmanager
def snapshot() -> Iterator[None]:
    """Read one consistent state of the database without holding up writers."""
    if connection.in_atomic_block:
        yield
    elif connection.vendor == "sqlite":
        # Django's own transactions are IMMEDIATE here, and would take the write lock.
        connection.cursor().execute("BEGIN DEFERRED")
        try:
            yield
        finally:
            connection.cursor().execute("ROLLBACK")
    else:
        with transaction.atomic():
            connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
