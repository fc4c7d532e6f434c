"""The one way to write: under the project's lock, with an event, in one transaction.

A function that takes `actor` opens its own transaction. One that takes `log` or `entry` is part of
its caller's. Neither may call a model or the network.
"""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from memoryreview.core.access import Actor
from memoryreview.core.audit import seals
from memoryreview.lib.text.cleaning import canonical
from memoryreview.models import Event, Family, Head, Sealed
from memoryreview.models.fields import new_id
from memoryreview.models.prepared import instances, prepared
from memoryreview.models.queries import insert_many, unsaved

Row = TypeVar("Row", bound=Sealed)


@dataclass
class LogEntry:
    """An event being written, and the rows that it will seal."""

    actor: Actor
    seq: int
    at: datetime
    action: str
    target: str
    family: Family | None
    # Only ids, numbers and fixed strings belong here, never user text: events cannot be erased.
    data: dict[str, Any]
    rows: list[Sealed] = field(default_factory=list)

    def stamp(self, row: Row) -> Row:
        """Attach a row to this event, without saving it."""
        row.project = self.actor.project
        row.seq, row.created_at, row.actor = self.seq, self.at, self.actor.name
        row.salt = secrets.token_hex(16) if row.private else None
        self.rows.append(row)
        return row

    def save(self, row: Row) -> Row:
        self.stamp(row).save(force_insert=True)
        return row

    def save_all(self, rows: Sequence[Sealed]) -> None:
        if rows:
            type(rows[0])._default_manager.bulk_create([self.stamp(row) for row in rows])

    def body(self) -> str:
        body = {
            "seq": self.seq,
            "at": self.at.isoformat(),
            "actor": self.actor.name,
            "token": self.actor.token_id,
            "action": self.action,
            "target": self.target,
            "family": self.family and self.family.pk,
            "data": self.data,
            "rows": {
                seals.row_name(row): [seals.public_hash(row), seals.private_hash(row)] for row in self.rows
            },
        }
        return canonical(body).decode()


class Log:
    """The events of one write transaction. They are chained and saved when it closes."""

    def __init__(self, actor: Actor, head: Head) -> None:
        self.actor = actor
        self._head = head
        self._entries: list[LogEntry] = []
        self._families: dict[str, Family] = {}
        # Time never runs backwards along the chain, so a time maps to one sequence number.
        self.now = max(timezone.now(), head.at) if head.at else timezone.now()

    def family(self, name: str) -> Family:
        """Return the family of that name. A new one is saved with the first event that uses it."""
        if name not in self._families:
            found = instances(Family, _family(self.actor.project.pk, name))
            self._families[name] = found[0] if found else Family(id=new_id("fam"), name=name)
        return self._families[name]

    def event(self, action: str, target: str, family: Family | None = None, **data: Any) -> LogEntry:
        seq = self._head.seq + len(self._entries) + 1
        entry = LogEntry(self.actor, seq, self.now, action, target, family, data)
        self._entries.append(entry)
        if family is not None and family._state.adding:
            entry.save(family)
        return entry

    def close(self) -> None:
        if not self._entries:
            return
        insert_many([self._link(entry) for entry in self._entries])
        head = self._head
        with connection.cursor() as cursor:
            cursor.execute(
                f"UPDATE {Head._meta.db_table} SET seq = %s, hash = %s, at = %s WHERE project_id = %s",
                [head.seq, head.hash, connection.ops.adapt_datetimefield_value(head.at), head.pk],
            )

    def _link(self, entry: LogEntry) -> Event:
        body, head = entry.body(), self._head
        head.seq, head.at, head.hash = entry.seq, entry.at, seals.link_hash(head.hash, body)
        return unsaved(
            Event,
            project_id=head.project_id,
            seq=entry.seq,
            at=entry.at,
            actor=entry.actor.name,
            action=entry.action,
            target=entry.target,
            family_id=entry.family and entry.family.pk,
            body=body,
            hash=head.hash,
        )


@contextmanager
def write(actor: Actor) -> Iterator[Log]:
    """Open a transaction under the project's lock, and yield its log.

    Read whatever the write depends on inside the block: only there is it sure to be current.
    """
    with transaction.atomic():
        log = Log(actor, _lock(actor))
        if actor.raise_if_cancelled:
            actor.raise_if_cancelled()
        yield log
        log.close()


def _lock(actor: Actor) -> Head:
    (head,) = instances(Head, _locked_head(actor.project.pk))
    return head


@prepared
def _locked_head(project_id: int) -> QuerySet[Head, Any]:
    return Head.objects.select_for_update().filter(project=project_id).values_list()


@prepared
def _family(project_id: int, name: str) -> QuerySet[Family, Any]:
    return Family.objects.filter(project=project_id, name=name).values_list()
