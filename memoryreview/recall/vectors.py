"""Stores embeddings in the database. A worker computes them, so recall and replay only read them."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Any

import numpy as np
from django.db.models import Exists, OuterRef, QuerySet
from django_q.tasks import async_task

from memoryreview.core.access import Actor
from memoryreview.core.audit.log import write
from memoryreview.lib import llm
from memoryreview.lib.llm import embeddings
from memoryreview.lib.llm.embeddings import Embedder, Vectors
from memoryreview.models import Case, Chore, Family, Project, Replay, Revision, Vector, Version
from memoryreview.models.queries import in_batches
from memoryreview.recall.entries import searched_text
from memoryreview.vocabulary import EVERY_FAMILY, SERVES_TEXT, UNFINISHED, State

CHORE = "embed"
# How long a failed or lost task keeps the next from starting.
_RETRY_AFTER = timedelta(seconds=60)
_TIMEOUT = 120
_TEXTS_AT_A_TIME, _ROWS_AT_A_TIME = 16, 512
_STORED_AS = "<f2"


def embedder() -> Embedder | None:
    """Return the configured embedding model, or None if there is none or it is paused."""
    return None if llm.is_paused() else embeddings.configured()


def identity() -> str | None:
    """Return the id that the current model's vectors are stored under."""
    model = embedder()
    return model.identity if model else None


def stored(model: Embedder, owners: Iterable[str]) -> dict[str, Vectors]:
    """Return the stored vectors of these versions, revisions or cases, by id."""
    rows = Vector.objects.filter(embedder=model.identity, owner__in=list(owners))
    return {
        owner: np.frombuffer(numbers, _STORED_AS) for owner, numbers in rows.values_list("owner", "numbers")
    }


def forget(owners: Iterable[str]) -> None:
    for rows in in_batches(Vector.objects.all(), "owner", owners):
        rows.delete()


def ensure_vectors(replay: Replay) -> bool:
    """Return whether the replay's vectors are all stored, and start the worker if they are not.

    A replay's prompts are built under the project's lock, where the model cannot be called.
    """
    if waits := has_missing_vectors(replay):
        wake_worker()
    return not waits


def has_missing_vectors(replay: Replay) -> bool:
    """Return whether any vector that the replay needs is still missing."""
    if (model := embedder()) is None:
        return False
    families = Family.objects.filter(project=replay.project_id, name__in=(replay.family.name, EVERY_FAMILY))
    needed = (
        _versions().filter(memory__family__in=families),
        _cases().filter(family=replay.family_id),
        _revisions().filter(pk=replay.revision_id),
    )
    return any(_without_vector(rows, model).exists() for rows in needed)


def wake_worker() -> None:
    if embedder() and Chore.claim(CHORE, _RETRY_AFTER):
        async_task("memoryreview.tasks.embed")


def fill() -> Iterator[None]:
    """Compute and store the missing vectors, yielding after each batch."""
    if (model := embedder()) is None:
        return
    for project in Project.objects.all():
        for rows, columns in (
            (_revisions(), ("text", "applies_when")),
            (_versions(), ("text", "applies_when")),
            (_cases(), ("task",)),
            (_compared_revisions(), ("text", "applies_when")),
        ):
            missing = _without_vector(rows, model).filter(project=project).order_by("-seq")
            while found := list(missing.values_list("pk", *columns)[:_ROWS_AT_A_TIME]):
                for start in range(0, len(found), _TEXTS_AT_A_TIME):
                    batch = found[start : start + _TEXTS_AT_A_TIME]
                    _embed_and_store(
                        model, project, rows, {pk: searched_text(*texts) for pk, *texts in batch}
                    )
                    yield


def _embed_and_store(model: Embedder, project: Project, rows: QuerySet[Any], texts: dict[str, str]) -> None:
    made = dict(zip(texts, model.embed(list(texts.values()), timeout=_TIMEOUT), strict=True))
    with write(Actor.system(project, "embed")):
        # Skip rows that were erased during the model call.
        remaining = rows.filter(pk__in=texts).values_list("pk", flat=True)
        numbers = {pk: made[pk].astype(_STORED_AS).tobytes() for pk in remaining}
        Vector.objects.bulk_create(
            (
                Vector(owner=pk, project=project, embedder=model.identity, numbers=numbers[pk])
                for pk in numbers
            ),
            update_conflicts=True,
            unique_fields=["owner"],
            update_fields=["embedder", "numbers"],
        )


def _without_vector(rows: QuerySet[Any], model: Embedder) -> QuerySet[Any]:
    return rows.filter(~Exists(Vector.objects.filter(owner=OuterRef("pk"), embedder=model.identity)))


def _versions() -> QuerySet[Version]:
    """Return the versions that need a vector. Past ones are included, for `as_of` and for studies."""
    return Version.objects.filter(status__in=SERVES_TEXT, erased_seq=None)


def _cases() -> QuerySet[Case]:
    return Case.objects.filter(removed=False, erased_seq=None)


def _compared_revisions() -> QuerySet[Revision]:
    """Return those that the checks compare a new proposal with."""
    states = (State.PENDING, State.REJECTED)
    return Revision.objects.filter(current_of__state__in=states, text__isnull=False, erased_seq=None)


def _revisions() -> QuerySet[Revision]:
    replayed = Replay.objects.filter(state__in=UNFINISHED).values("revision")
    return Revision.objects.filter(pk__in=replayed, erased_seq=None)
