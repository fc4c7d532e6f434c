"""Finds, by embeddings, the texts of a family and subject that are closest to a proposal."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field

import numpy as np
from django.utils import timezone

from memoryreview.lib.llm import ModelError
from memoryreview.lib.llm.embeddings import Embedder, Vectors
from memoryreview.models import Family, Memory, Proposal, Revision, Sketch
from memoryreview.recall import hybrid, vectors
from memoryreview.recall.entries import IndexEntry, searched_text
from memoryreview.recall.serve_memories import open_indexes
from memoryreview.vocabulary import SERVES_TEXT, Op, State

# Only so many of the newest pending, rejected and changed are compared, so a long queue costs no more.
NEWEST = 200
_KEPT = 3
# A model that puts a text this close to nonsense cannot read it.
_UNREADABLE = 0.9


@dataclass(frozen=True)
class Nearest:
    served: list[IndexEntry] = field(default_factory=list)
    # The ids of proposals, and of withdrawn versions.
    pending: list[str] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)
    # By a proposal's id, or a memory's id and version.
    closeness: dict[str | tuple[str, int], float] = field(default_factory=dict)


@dataclass(frozen=True)
class Scale:
    """Measures closeness to one text: 1 for the same, and 0 for no closer than nonsense in the same script.

    Cosines alone mislead. Some models put all texts above 0.7, and an English one does that with Chinese.
    """

    vector: Vectors
    nonsense: Vectors

    def of(self, other: Vectors) -> float:
        return self.of_cosine(self._cosine(other))

    def of_cosine(self, cosine: float) -> float:
        floor = max(self._cosine(self.nonsense), 0)
        return 0 if floor >= _UNREADABLE else (cosine - floor) / (1 - floor)

    def _cosine(self, other: Vectors) -> float:
        if len(other) != len(self.vector):
            raise ModelError(
                "The embeddings have changed size. If the model has changed, give it a new name."
            )
        return float(self.vector.astype(np.float32) @ other.astype(np.float32))


def nonsense_like(text: str) -> str:
    """Replace each letter with the next in its script, which keeps a text's shape and loses its meaning."""
    return "".join(chr(ord(c) + 1) if c.isalpha() and chr(ord(c) + 1).isalpha() else c for c in text)


def find_nearest(
    model: Embedder, family: Family, subject: str | None, text: str, *, without: Set[str], before: int | None
) -> Nearest:
    """Search all but the memories in `without`, and only the pending proposals from `before` that event.

    This calls the model, so hold no lock. It raises ModelError if the model fails.
    """
    pending = _newest_proposals(family, subject, State.PENDING, before)
    rejected = _newest_proposals(family, subject, State.REJECTED, None)
    withdrawn = _newest_withdrawn(family, subject)
    known = vectors.stored(model, [*pending, *rejected, *withdrawn])
    unsaved = _not_embedded(model, family, subject, [pk for pk in (*pending, *rejected) if pk not in known])
    vector, nonsense, *others = hybrid.embed_now(model, [text, nonsense_like(text), *unsaved.values()])
    known |= dict(zip(unsaved, others, strict=True))
    scale, found = Scale(vector, nonsense), Nearest()
    for owners, ids in ((pending, found.pending), (rejected, found.rejected)):
        for closeness, revision in _best(scale, owners.keys(), known):
            ids.append(owners[revision])
            found.closeness[owners[revision]] = closeness
    for closeness, version in _best(scale, withdrawn.keys(), known):
        found.withdrawn.append(version)
        found.closeness[withdrawn[version]] = closeness
    for cosine, entry in _served(model, family, subject, vector, known, without):
        found.served.append(entry)
        found.closeness[entry.id, entry.version] = scale.of_cosine(cosine)
    return found


def _newest_proposals(
    family: Family, subject: str | None, state: State, before: int | None
) -> dict[str, str]:
    """Return their ids, by their current revision's."""
    rows = Proposal.objects.filter(family=family, subject=subject, state=state)
    rows = rows.filter(seq__lt=before) if before else rows
    newest = rows.order_by("-seq").values_list("current", "pk", "op")[:NEWEST]
    return {revision: pk for revision, pk, op in newest if op != Op.RETIRE}


def _newest_withdrawn(family: Family, subject: str | None) -> dict[str, tuple[str, int]]:
    """Return the memory and number of reverted and retired versions, by id. Only those have sketches."""
    changed = Memory.objects.filter(family=family, subject=subject).order_by("-changed_seq")
    sketches = Sketch.objects.filter(version__memory__in=list(changed.values_list("pk", flat=True)[:NEWEST]))
    rows = sketches.values_list("version", "version__memory", "version__number").distinct()[:NEWEST]
    return {pk: (memory, number) for pk, memory, number in rows}


def _not_embedded(
    model: Embedder, family: Family, subject: str | None, revisions: list[str]
) -> dict[str, str]:
    """Return the texts of a few memories and revisions that the worker has not reached yet, by id."""
    with open_indexes(family.project_id, family.name, subject, None) as opened:
        own = [cached.index for cached in (opened if subject is None else opened[1:])]
        entries = hybrid.missing_vectors(model, own, {})[: hybrid.MAX_INLINE]
    rows = Revision.objects.filter(pk__in=revisions[: hybrid.MAX_INLINE], text__isnull=False)
    return {entry.version_id: entry.searched_text for entry in entries} | {
        pk: searched_text(text, condition)
        for pk, text, condition in rows.values_list("pk", "text", "applies_when")
    }


def _best(scale: Scale, owners: Set[str], known: Mapping[str, Vectors]) -> list[tuple[float, str]]:
    return sorted(((scale.of(known[pk]), pk) for pk in owners if pk in known), reverse=True)[:_KEPT]


def _served(
    model: Embedder,
    family: Family,
    subject: str | None,
    vector: Vectors,
    known: Mapping[str, Vectors],
    without: Set[str],
) -> list[tuple[float, IndexEntry]]:
    found = []
    with open_indexes(family.project_id, family.name, subject, None) as opened:
        for cached in opened if subject is None else opened[1:]:
            index = cached.index
            hybrid.missing_vectors(model, [index], known)
            wanted = index.unexpired(timezone.now())
            wanted[index.slots_of(without)] = False
            cosines = index.embeddings.similarity(vector, wanted)
            # NaN sorts last.
            slots = [slot for slot in np.argsort(-cosines)[:_KEPT] if not np.isnan(cosines[slot])]
            found += [(float(cosines[slot]), entry) for slot in slots if (entry := index.slots[slot])]
    return [pair for pair in found if pair[1].status in SERVES_TEXT]
