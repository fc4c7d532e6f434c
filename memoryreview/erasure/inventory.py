"""A plan, item by item, as the page and the API list it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from django.db.models import Model, QuerySet
from django.db.models.functions import Coalesce, Left

from memoryreview.erasure.plan import Plan
from memoryreview.models import (
    Case,
    Comment,
    Decision,
    Episode,
    Memory,
    Note,
    Proposal,
    Revision,
    Upload,
    Version,
)
from memoryreview.models.queries import in_batches

Fate = Literal["erase", "retire", "withdraw", "flag", "keep"]
_TITLE_CHARACTERS = 200

# For each table: what the API calls its rows, and the columns for an item's id, title and number.
_TABLES: dict[type[Model], tuple[str, str | Coalesce, str, str | None]] = {
    Episode: ("episode", "pk", "task", None),
    Memory: ("memory", "pk", "current__text", None),
    Version: ("version", "memory", "text", "number"),
    Proposal: ("proposal", "pk", "current__text", None),
    Revision: ("revision", "proposal", "text", "number"),
    Comment: ("comment", "proposal", "text", None),
    Decision: ("reason", Coalesce("proposal_id", "versions__memory_id"), "reason", None),
    Case: ("case", Coalesce("original", "pk"), "task", None),
    Note: ("note", "pk", "text", None),
    Upload: ("upload", "pk", "files__name", None),
}


@dataclass(frozen=True)
class Item:
    """One row of an erasure's listing, as the page and the API show it."""

    action: Fate
    kind: str
    # For a version, revision, comment or reason, this is the id of its memory or proposal.
    id: str
    title: str | None
    number: int | None = None


def list_items(plan: Plan) -> list[Item]:
    """List the plan item by item. A memory or proposal that is erased whole is listed without its parts."""
    erased_ids: dict[type[Model], Iterable[object]] = {Note: plan.notes, Upload: plan.uploads}
    erased_ids |= plan.rows.items()
    whole = plan.rows[Memory] | plan.rows[Proposal]
    erased = [item for model in _TABLES for item in _load_items("erase", model, erased_ids.get(model, ()))]
    flagged = {each.pk for each in (*plan.flagged, *plan.warned)}
    return [
        *(item for item in erased if item.kind in ("memory", "proposal") or item.id not in whole),
        *_load_items("retire", Memory, [each.pk for each in plan.retired]),
        *_load_items("withdraw", Proposal, [each.pk for each in plan.withdrawn]),
        *_load_items("flag", Memory, flagged),
        *_load_items("flag", Proposal, flagged),
        *(item for model, ids in plan.mentions.items() for item in _load_items("keep", model, ids - flagged)),
    ]


def _load_items(action: Fate, model: type[Model], ids: Iterable[object]) -> Iterator[Item]:
    kind, owner, title, number = _TABLES[model]
    rows: QuerySet[Model] = model._default_manager.order_by("pk")
    seen = set()
    for batch in in_batches(rows, "pk", sorted(ids, key=str)):
        for pk, *values in batch.values_list(
            "pk", owner, Left(title, _TITLE_CHARACTERS), *filter(None, [number])
        ):
            if pk not in seen:
                seen.add(pk)
                yield Item(action, kind, *values)
