"""Entry points for django-q2. Each takes ids only, and is safe to run twice."""

from functools import partial

from memoryreview import chores
from memoryreview.erasure import leftovers
from memoryreview.ingest import uploads
from memoryreview.ingest.otlp.record_traces import flush_due, sweep
from memoryreview.ops import jobs
from memoryreview.ops.notices import delivery
from memoryreview.review import replays as results
from memoryreview.studies import engine, scheduling


def tick(cluster: str) -> None:
    """Proof that a worker is taking tasks, and the search for work that was lost."""
    jobs.beat(cluster)
    replays = partial(results.sweep, then=engine.advance_studies)
    chores.each_apart([sweep, delivery.sweep, replays, scheduling.sweep, chores.sweep])


def call_models(family_id: str) -> None:
    results.call_models(family_id, then=engine.advance_studies)


def send_notice(destination_id: str) -> None:
    delivery.send_waiting(destination_id)


def consolidate(run_id: str) -> None:
    chores.consolidate(run_id)


def tidy_families(first_id: str) -> None:
    chores.tidy_families(first_id)


def take_upload(upload_id: str) -> None:
    uploads.take(upload_id)


def record_traces() -> None:
    flush_due()


def scrub_files() -> None:
    leftovers.scrub_files()


def index_episodes() -> None:
    chores.index_episodes()


def embed() -> None:
    if chores.embed():
        results.sweep(then=engine.advance_studies)
