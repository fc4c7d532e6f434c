"""Tombstones: sealed rows whose private columns were erased.

A tombstone keeps its ids, numbers, actor and time, so its `public_hash` still matches. Its salt is erased
with its text, so its `private_hash` reveals nothing. The event at `erased_seq` lists it.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from functools import lru_cache
from typing import Any

from memoryreview.core.audit import seals
from memoryreview.core.audit.log import Log
from memoryreview.models import Event, Family, Project, Sealed

Rows = Mapping[type[Sealed], Set[Any]]

_NAMED_BY_ONE_EVENT = 900


def blank_rows(
    log: Log, action: str, target: str, rows: Rows, family: Family | None = None, **data: Any
) -> int:
    """Turn the rows into tombstones, and return the last event's `seq`. None may be erased already."""
    named = [(model, pk) for model, ids in rows.items() for pk in sorted(ids)]
    for start in range(0, max(len(named), 1), _NAMED_BY_ONE_EVENT):
        batch = defaultdict(list)
        for model, pk in named[start : start + _NAMED_BY_ONE_EVENT]:
            batch[model].append(pk)
        tombstones = {model._meta.model_name: ids for model, ids in batch.items()}
        entry = log.event(action, target, family, tombstones=tombstones, **data)
        for model, ids in batch.items():
            model._default_manager.filter(pk__in=ids).update(
                erased_seq=entry.seq, **dict.fromkeys(_erased_columns(model))
            )
    return entry.seq


def _erased_columns(model: type[Sealed]) -> tuple[str, ...]:
    return ("salt", *model.private, *model.copies)


class Tombstones:
    """Checks a project's tombstones against its log, in both directions."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._named_at = lru_cache(maxsize=32)(self._read_names)

    def problem(self, row: Sealed) -> str | None:
        """Return what is wrong with a row that is flagged as erased, if anything."""
        if seals.row_name(row) not in self._named_at(row.erased_seq):
            return "is marked as erased, but the log holds no such erasure"
        if any(getattr(row, column) is not None for column in _erased_columns(type(row))):
            return "was erased, but holds text again"
        return None

    def faults(self, body: dict[str, Any]) -> Iterator[str]:
        """Yield a fault for each row that this event erased, but that is not a tombstone now."""
        tombstones = body["data"].get("tombstones", {})
        for model in seals.sealed_models() if tombstones else ():
            named = tombstones.get(model._meta.model_name, [])
            erased = model._default_manager.filter(pk__in=named, erased_seq=body["seq"])
            for pk in sorted(set(named) - set(erased.values_list("pk", flat=True))):
                yield f"Event {body['seq']} erased {model._meta.model_name}:{pk}, which is back or missing."

    def _read_names(self, seq: int) -> frozenset[str]:
        body = Event.objects.filter(project=self._project, seq=seq).values_list("body", flat=True).first()
        try:
            tombstones = json.loads(body or "")["data"]["tombstones"]
            return frozenset(f"{model}:{pk}" for model, ids in tombstones.items() for pk in ids)
        except (ValueError, KeyError, TypeError, AttributeError):
            return frozenset()
