"""The background tasks that django-q2 runs. Each takes ids only, and is safe to run twice.

Queued tasks are stored by name, so the functions from `tick` to `scrub_files` must keep theirs.
"""

import logging
import time
from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from django_q.tasks import async_task

from memoryreview.core.episodes import search_index
from memoryreview.erasure import leftovers, retention
from memoryreview.evidence.opinion import scheduling as opinions
from memoryreview.evidence.opinion import worker as opinion_worker
from memoryreview.evidence.replay import batches, runs, solver
from memoryreview.ingest import uploads
from memoryreview.ingest.otlp import record_traces as traces
from memoryreview.learning import engine, triggers
from memoryreview.learning.patterns import scan
from memoryreview.lib.llm import ModelError
from memoryreview.models import Chore, Family
from memoryreview.ops import jobs
from memoryreview.ops.notices import delivery
from memoryreview.recall import vectors
from memoryreview.review import auto_trial, falls, propose, rechecks, replays, trials
from memoryreview.sessions import notes
from memoryreview.studies import scheduling
from memoryreview.studies.engine import advance_studies

logger = logging.getLogger(__name__)

_HOURLY = timedelta(hours=1)
# After this long a task queues its successor and ends, so that none reaches the cluster's time limit.
_TASK_SECONDS = 20


def tick(cluster: str) -> None:
    """Record that the workers are alive, and run the sweeps. The supervisor queues this at an interval."""
    jobs.beat(cluster)
    run_sweeps()


def count_trials() -> None:
    trials.sweep()


def call_models(family_id: str) -> None:
    """Make the model calls that the family's running replay or study is waiting for."""
    family = Family.objects.filter(pk=family_id).first()
    deadline = time.monotonic() + _TASK_SECONDS
    while family and solver.work_once(family):
        advance_studies(family)
        if time.monotonic() > deadline:
            batches.wake_worker(family_id)
            return


def consolidate(run_id: str) -> None:
    """Do one step of a consolidation. One step per task means that the oldest run always goes next."""
    if engine.work_once(run_id):
        engine.sweep()


def embed() -> None:
    """Compute missing embeddings, then start the replays that were waiting for them."""
    if fill_embeddings():
        _sweep_replays()


def give_second_opinions() -> None:
    if _run_steps(opinion_worker.work(), opinions.CHORE).timed_out:
        opinions.wake_worker()


def index_episodes() -> None:
    """Add new episodes to the search index."""
    if _run_steps(search_index.fill(), search_index.CHORE).timed_out:
        search_index.wake_worker()


def find_patterns() -> None:
    """Search new episodes for patterns of failure, then start the replays that were waiting for that."""
    if _run_steps(scan.scan_all(), scan.CHORE).timed_out:
        scan.wake_worker()
        return
    for family in replays.families_with_lessons():
        replays.replay_new_steps(family)
    _sweep_replays()


def tidy_families(first: str = "") -> None:
    """Flag unused memories and prune old episodes, in every family whose id is `first` or later."""
    deadline = time.monotonic() + _TASK_SECONDS
    for family in Family.objects.filter(pk__gte=first).select_related("project").order_by("pk"):
        rechecks.flag_unused(family)
        while time.monotonic() < deadline and retention.prune(family):
            pass
        if time.monotonic() >= deadline:
            more = retention.prunable(family).exists()
            # The id with "0" appended sorts just after this family.
            async_task("memoryreview.tasks.tidy_families", family.pk if more else f"{family.pk}0")
            return


def send_notice(destination_id: str) -> None:
    delivery.send_waiting(destination_id)


def take_upload(upload_id: str) -> None:
    uploads.run_queued(upload_id)


def record_traces() -> None:
    traces.flush_due()


def scrub_files() -> None:
    leftovers.scrub_files()


def _sweep_replays() -> None:
    """Resume replays and studies that stalled on a killed worker, a lost task or the daily token cap."""
    for family in runs.families_in_progress():
        advance_studies(family)
        if solver.has_work(family):
            batches.wake_worker(family.pk)


def _queue_tidying() -> None:
    if Chore.claim("tidy families", _HOURLY):
        async_task("memoryreview.tasks.tidy_families", "")


# A sweep looks in the database for work that is due or whose task was lost. Each runs on every tick.
SWEEPS = (
    traces.sweep,
    propose.sweep,
    trials.sweep,
    auto_trial.sweep,
    falls.sweep,
    delivery.sweep,
    _sweep_replays,
    scheduling.sweep,
    leftovers.sweep,
    rechecks.flag_due,
    notes.end_idle_sessions,
    uploads.sweep,
    scan.wake_worker,
    triggers.sweep,
    engine.sweep,
    search_index.wake_worker,
    vectors.wake_worker,
    opinions.wake_worker,
    _queue_tidying,
)


def run_sweeps() -> None:
    """Run every sweep, even if one fails. The first error is raised at the end, so that it is logged."""
    errors = []
    for sweep in SWEEPS:
        try:
            sweep()
        except Exception as error:
            errors.append(error)
    if errors:
        raise errors[0]


def fill_embeddings() -> bool:
    """Compute missing embeddings for as long as one task may run. Return whether any was computed."""
    try:
        result = _run_steps(vectors.fill(), vectors.CHORE)
    except ModelError as error:
        # Tracebacks are logged without their messages, but this message is safe to show.
        logger.error("Embedding failed. %s", str(error))
        raise
    if result.timed_out:
        vectors.wake_worker()
    return result.did_work


class _StepsResult(NamedTuple):
    did_work: bool
    timed_out: bool


def _run_steps(steps: Iterable[None], chore: str) -> _StepsResult:
    """Run the steps until they end or the task's time is up, then release the chore."""
    deadline = time.monotonic() + _TASK_SECONDS
    did_work = timed_out = False
    for _ in steps:
        did_work = True
        if timed_out := time.monotonic() >= deadline:
            break
    Chore.release(chore)
    return _StepsResult(did_work, timed_out)
