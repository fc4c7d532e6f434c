from collections.abc import Iterator, Sequence, Set
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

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
from memoryreview.recall import hybrid, vectors
from memoryreview.recall.budget import Packed, pack
from memoryreview.recall.cache import CachedIndex, FamilyVersion, current_index, past_index
from memoryreview.recall.entries import planned_entries
from memoryreview.recall.index import Index
from memoryreview.schemas.recall import RecallIn
from memoryreview.vocabulary import EVERY_FAMILY


@dataclass(frozen=True)
class Recalled:
    packed: Packed
    # The last change to the indexes that were searched.
    seq: int
    project_id: int
    # With embeddings on: "applied", or why they were not.
    hybrid_outcome: str | None = None

    @property
    def receipt(self) -> str:
        """A receipt that names these memories and nothing else."""
        return receipts.issue(self.project_id, self.packed.version_ids)


def recall(wanted: RecallIn, *, actor: Actor, only: Set[str] | None = None) -> Recalled:
    """Select the best memories that fit the budget. `only` limits the choice to those memory ids."""
    actor.require(READERS)
    actor.require_family(wanted.family)
    then = None if wanted.as_of is None else moment(wanted.as_of, actor=actor)
    meaning = _meaning(wanted, actor)
    with open_indexes(actor.project.pk, wanted.family, wanted.subject, then and then.seq) as shelves:
        packed = pack(
            shelves[0].index,
            [shelf.index for shelf in shelves[1:]],
            query=wanted.query,
            subject=wanted.subject,
            limit=wanted.limit,
            budget_tokens=wanted.budget_tokens,
            at=then.at if then else timezone.now(),
            only=only,
            meaning=meaning,
        )
        seq = max(max(shelf.seq, shelf.purged_seq) for shelf in shelves)
    return Recalled(packed, seq, actor.project.pk, meaning.outcome if meaning else None)


def _meaning(wanted: RecallIn, actor: Actor) -> hybrid.QueryEmbedding | None:
    """The shelves are let go while the model works and opened again after, so a revert meanwhile holds."""
    if (model := vectors.embedder()) is None or not wanted.query.strip():
        return None
    with open_indexes(actor.project.pk, wanted.family, wanted.subject, None) as shelves:
        try:
            new = hybrid.lacking(model, [shelf.index for shelf in shelves], {})
        except ModelError as error:
            return hybrid.QueryEmbedding(model, None, outcome=f"Skipped: {error}")
    return hybrid.ask(model, wanted.query, new)


@contextmanager
def open_indexes(
    project_id: int, name: str, subject: str | None, seq: int | None
) -> Iterator[list[CachedIndex]]:
    """The family's shared shelf, then the subject's in it and in `*`. Locked in that order, always."""
    places: list[tuple[str, str | None]] = [(name, None)]
    if subject is not None:
        places += [(name, subject), (EVERY_FAMILY, subject)]
    marks = map(FamilyVersion._make, _marks_of(project_id, tuple(name for name, _ in places)))
    families = {family.name: family for family in marks}
    with ExitStack() as stack:
        shelves = []
        for name, subject in dict.fromkeys(places):
            if name not in families:
                shelves.append(CachedIndex())
            elif seq is None:
                shelves.append(stack.enter_context(current_index(families[name], subject)))
            else:
                shelves.append(past_index(families[name], subject, seq))
        yield shelves


@prepared
def _marks_of(project_id: int, names: Sequence[str]) -> QuerySet[Family, Any]:
    return Family.objects.filter(project=project_id, name__in=names).values_list(*FamilyVersion._fields)


def preview(
    changes: Sequence[Change], family: Family, subject: str | None, *, reader: str | None = None
) -> Packed:
    """What `reader` would be served if these changes were all that the family held."""
    return pack(
        Index(planned_entries(changes, family.name, subject)),
        [],
        query="",
        subject=reader or subject,
        limit=limits.RECALL_ITEMS,
        budget_tokens=family.policy.budget_tokens,
        at=timezone.now(),
    )
