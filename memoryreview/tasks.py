"""Entry points for django-q2. Each takes ids only, and is safe to run twice."""

import logging
import time
from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import partial

from django_q.tasks import async_task

from memoryreview.core.episodes import search_index
from memoryreview.erasure import leftovers, retention
from memoryreview.ingest import uploads
from memoryreview.ingest.otlp import record_traces as traces
from memoryreview.learning import engine, triggers
from memoryreview.lib.llm import ModelError
from memoryreview.models import Chore, Family
from memoryreview.ops import jobs
from memoryreview.ops.notices import delivery
from memoryreview.recall import vectors
from memoryreview.review import rechecks, replays
from memoryreview.sessions import notes
from memoryreview.studies import scheduling
from memoryreview.studies.engine import advance_studies

logger = logging.getLogger(__name__)

_HOURLY = timedelta(hours=1)
# A task hands over to a fresh one after this, so that none runs into the cluster's time limit.
_TASK_SECONDS = 20


def _start_tidying() -> None:
    if Chore.claim("tidy families", _HOURLY):
        async_task("memoryreview.tasks.tidy_families", "")


SWEEPS = (
    leftovers.sweep,
    rechecks.flag_due,
    notes.end_idle_sessions,
    uploads.sweep,
    triggers.sweep,
    engine.sweep,
    search_index.wake_worker,
    vectors.wake_worker,
    _start_tidying,
)


def run_sweeps() -> None:
    each_apart(SWEEPS)


def each_apart(sweeps: Iterable[Callable[[], object]]) -> None:
    """One that fails must not keep the others from running. The task still fails, so that it is seen."""
    errors = []
    for one in sweeps:
        try:
            one()
        except Exception as error:
            errors.append(error)
    if errors:
        raise errors[0]


def tidy_families(first: str = "") -> None:
    """Disuse and retention, for every family from this id on."""
    deadline = time.monotonic() + _TASK_SECONDS
    for family in Family.objects.filter(pk__gte=first).select_related("project").order_by("pk"):
        rechecks.flag_unused(family)
        while time.monotonic() < deadline and retention.prune(family):
            pass
        if time.monotonic() >= deadline:
            more = retention.prunable(family).exists()
            async_task("memoryreview.tasks.tidy_families", family.pk if more else f"{family.pk}0")
            return


def consolidate(run_id: str) -> None:
    """One step to a task, so that the oldest run is always the next."""
    if engine.work_once(run_id):
        engine.sweep()


def index_episodes() -> None:
    _in_turns(search_index.fill(), search_index.CHORE, then=search_index.wake_worker)


def fill_embeddings() -> bool:
    """Whether it made any vector."""
    try:
        return _in_turns(vectors.fill(), vectors.CHORE, then=vectors.wake_worker)
    except ModelError as error:
        # A traceback is logged without its message, and this one is safe to show.
        logger.error("Embedding failed. %s", str(error))
        raise


def _in_turns(steps: Iterable[None], chore: str, *, then: Callable[[], None]) -> bool:
    """Takes steps for as long as one task may, and leaves the rest to the next. Whether it took any."""
    deadline, taken, late = time.monotonic() + _TASK_SECONDS, False, False
    for _ in steps:
        taken = True
        if late := time.monotonic() >= deadline:
            break
    Chore.release(chore)
    if late:
        then()
    return taken


def tick(cluster: str) -> None:
    """Proof that a worker is taking tasks, and the search for work that was lost."""
    jobs.beat(cluster)
    sweep_replays = partial(replays.sweep, then=advance_studies)
    each_apart([traces.sweep, delivery.sweep, sweep_replays, scheduling.sweep, run_sweeps])


def call_models(family_id: str) -> None:
    replays.call_models(family_id, then=advance_studies)


def send_notice(destination_id: str) -> None:
    delivery.send_waiting(destination_id)


def take_upload(upload_id: str) -> None:
    uploads.take(upload_id)


def record_traces() -> None:
    traces.flush_due()


def scrub_files() -> None:
    leftovers.scrub_files()


def embed() -> None:
    if fill_embeddings():
        replays.sweep(then=advance_studies)
