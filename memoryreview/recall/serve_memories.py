"""Selects the memories to serve from a family's indexes."""

from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from memoryreview.core.access import READERS, Actor
from memoryreview.core.audit.queries import moment
from memoryreview.core.episodes import receipts
from memoryreview.core.memories.changes import Change
from memoryreview.lib import limits
from memoryreview.lib.llm import ModelError
from memoryreview.models import Family
from memoryreview.models.prepared import prepared
from memoryreview.recall import hybrid, trials, vectors
from memoryreview.recall.budget import NO_TRIAL, Packed, pack
from memoryreview.recall.cache import CachedIndex, FamilyVersion, OpenIndexes, past_index
from memoryreview.recall.entries import planned_entries
from memoryreview.recall.index import Index
from memoryreview.schemas.recall import RecallIn
from memoryreview.vocabulary import EVERY_FAMILY


class Recalled(NamedTuple):
    packed: Packed
    # The last change to the indexes that were searched.
    seq: int
    project_id: int
    # With embeddings on: "applied", or why they were not.
    hybrid_outcome: str | None = None
    # The trials that made a difference to this request.
    placed: Sequence[trials.Placed] = ()

    def receipt(self, extras: receipts.Extras | None = None) -> str:
        """Sign a receipt for these memories. A text on trial is no version: its trial's mark names it."""
        if not self.placed:
            return receipts.issue(self.project_id, self.packed.version_ids, extras)
        on_trial = {pk for each in self.placed for pk in each.trial.adds}
        versions = [pk for pk in self.packed.version_ids if pk not in on_trial]
        return receipts.issue(self.project_id, versions, extras, trials.marks(self.placed, self.packed))


def recall(
    wanted: RecallIn, *, actor: Actor, only: Set[str] | None = None, in_trials: bool = False
) -> Recalled:
    """Select the best memories that fit the budget. `only` limits the choice to those memory ids.

    Without `in_trials`, it takes no part in live trials, and gets approved memory alone.
    """
    actor.require(READERS)
    actor.require_family(wanted.family)
    past = None if wanted.as_of is None else moment(wanted.as_of, actor=actor)
    embedding = _embed_query(wanted, actor)
    project_id = actor.project.pk
    with OpenIndexes() as indexes:
        opened = _open(indexes, project_id, wanted.family, wanted.subject, past and past.seq)
        running = [cached.running for cached in opened]
        placed = trials.place(wanted, running) if in_trials else []
        packed = pack(
            opened[0].index,
            [cached.index for cached in opened[1:]],
            query=wanted.query,
            subject=wanted.subject,
            limit=wanted.limit,
            budget_tokens=wanted.budget_tokens,
            at=past.at if past else timezone.now(),
            only=only,
            meaning=embedding,
            on_trial=trials.on_trial(placed, running) if placed else NO_TRIAL,
        )
        seq = max(max(cached.seq, cached.purged_seq) for cached in opened)
    outcome = embedding.outcome if embedding else None
    return Recalled(packed, seq, project_id, outcome, placed and trials.that_mattered(placed, packed))


def _embed_query(wanted: RecallIn, actor: Actor) -> hybrid.QueryEmbedding | None:
    """Embed the query, if hybrid recall is on.

    The index locks are released during the model call, so a revert made meanwhile takes effect.
    """
    if (model := vectors.embedder()) is None or not wanted.query.strip():
        return None
    with open_indexes(actor.project.pk, wanted.family, wanted.subject, None) as opened:
        try:
            texts = [cached.running.texts for cached in opened if cached.running.texts]
            new = hybrid.missing_vectors(model, [*(cached.index for cached in opened), *texts], {})
        except ModelError as error:
            return hybrid.QueryEmbedding(model, None, outcome=f"Skipped: {error}")
    return hybrid.embed_query(model, wanted.query, new)


@contextmanager
def open_indexes(
    project_id: int, name: str, subject: str | None, seq: int | None
) -> Iterator[list[CachedIndex]]:
    """Yield the family's shared index and, for a subject, their indexes in the family and in `*`.

    They are always locked in that order, which prevents deadlocks. With `seq`, they are as of that event.
    """
    with OpenIndexes() as indexes:
        yield _open(indexes, project_id, name, subject, seq)


def _open(
    indexes: OpenIndexes, project_id: int, name: str, subject: str | None, seq: int | None
) -> list[CachedIndex]:
    names = (name,) if subject is None or name == EVERY_FAMILY else (name, EVERY_FAMILY)
    families = {row[1]: FamilyVersion._make(row) for row in _family_versions(project_id, names)}
    keys: list[tuple[str, str | None]] = [(name, None)]
    if subject is not None:
        keys += [(each, subject) for each in names]
    opened = []
    for family, owner in keys:
        if family not in families:
            opened.append(CachedIndex())
        elif seq is None:
            opened.append(indexes.current(families[family], owner))
        else:
            opened.append(past_index(families[family], owner, seq))
    return opened


@prepared
def _family_versions(project_id: int, names: Sequence[str]) -> QuerySet[Family, Any]:
    return Family.objects.filter(project=project_id, name__in=names).values_list(*FamilyVersion._fields)


def preview(
    changes: Sequence[Change], family: Family, subject: str | None, *, reader: str | None = None
) -> Packed:
    """Return what `reader` would be served if the family held nothing but these changes."""
    return pack(
        Index(planned_entries(changes, family.name, subject)),
        [],
        query="",
        subject=reader or subject,
        limit=limits.RECALL_ITEMS,
        budget_tokens=family.policy.budget_tokens,
        at=timezone.now(),
    )
