"""Runs a consolidation one step at a time.

A step loads what it needs, calls the model without the project's lock, and then files proposals under the
lock.
"""

from concurrent.futures import ThreadPoolExecutor, wait
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from memoryreview.core import spending
from memoryreview.core.access import Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.learning import scheduling
from memoryreview.learning.failures import stages
from memoryreview.learning.model_calls import UnusableAnswer
from memoryreview.learning.steps import RunStep
from memoryreview.learning.strategy_step import StrategyStep
from memoryreview.lib.text.budget import estimate_tokens
from memoryreview.models import Consolidation, Proposal
from memoryreview.review.propose import follow_up
from memoryreview.vocabulary import FAILURES, UNFINISHED, Progress, State

LEASE = timedelta(seconds=45)
_MAX_ATTEMPTS = 3
_MIN_BUDGET = 1000


def waiting_for(run: Consolidation) -> str | None:
    """Return why the run cannot continue just now, or None."""
    policy = run.family.policy
    if run.family.proposals.filter(state=State.PENDING).count() >= policy.queue_limit:
        return f"This family's queue is full, at {policy.queue_limit}. It goes on when some are decided."
    if spending.capped(run.family):
        return "This family has reached its daily cap on model tokens. It goes on at midnight UTC."
    return None


def sweep() -> None:
    """Queue the oldest run that can continue, unless one is already running."""
    if not _running().exists():
        free = (
            Consolidation.objects.filter(state__in=UNFINISHED).select_related("family").order_by("created_at")
        )
        if run := next((run for run in free.iterator() if not waiting_for(run)), None):
            scheduling.enqueue(run.pk)


def work_once(run_id: str) -> bool:
    """Do one step of the run. Return False if there was none to do now."""
    if (run := _lease(run_id)) is None:
        return False
    step = stages.next_step(run) if run.strategy == FAILURES else StrategyStep(run)
    error = _call_model_with_lease(step)
    if step.calls:
        spending.spend(run.family, sum(call["tokens"] for call in step.calls))
    if not error:
        step.before_saving()
    with write(Actor.system(run.project, "consolidation")) as log:
        # If the run was stopped, erased or taken over meanwhile, nothing that it read may be written.
        filed = _finish_step(log, step, error) if _still_leased(run).exists() else []
    follow_up(filed)
    return True


def _running() -> QuerySet[Consolidation]:
    return Consolidation.objects.filter(state=Progress.RUNNING, free_at__gt=timezone.now())


def _still_leased(run: Consolidation) -> QuerySet[Consolidation]:
    return Consolidation.objects.filter(pk=run.pk, state=Progress.RUNNING, leases=run.leases)


def _lease(run_id: str) -> Consolidation | None:
    """Claim the run for this worker. Only one run works at a time, which leaves the other workers free."""
    free = Consolidation.objects.filter(pk=run_id, state__in=UNFINISHED, free_at__lte=timezone.now())
    free.filter(attempts__gte=_MAX_ATTEMPTS).update(
        state=Progress.ERROR, error="Its worker was lost several times."
    )
    run = free.select_related("family", "project").first()
    if run is None or waiting_for(run) or _running().exists():
        return None
    taken = free.filter(leases=run.leases).update(
        state=Progress.RUNNING,
        free_at=timezone.now() + LEASE,
        attempts=run.attempts + 1,
        leases=run.leases + 1,
    )
    run.leases += 1
    return run if taken else None


def _call_model_with_lease(step: RunStep) -> UnusableAnswer | None:
    """Call the model in a thread, and renew the lease until it finishes. Return its error, if any."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(step.call_model)
        while not wait([future], LEASE.total_seconds() / 3).done:
            _still_leased(step.run).update(free_at=timezone.now() + LEASE)
    try:
        future.result()
    except UnusableAnswer as error:
        return error
    return None


def _finish_step(log: Log, step: RunStep, error: UnusableAnswer | None) -> list[Proposal]:
    run, record, filed = step.run, step.record, []
    if error is None:
        filed = step.save(log)
    elif error.too_long and (shorter := _shorter_budget(step)) >= _MIN_BUDGET:
        run.context_tokens = shorter
        step.dropped.append(
            f"The prompt was too long for the model, so this run now allows {shorter:,} tokens."
        )
    else:
        step.fail(error)
    record.model = record.model if step.calls else None
    record.tokens = sum(call["tokens"] for call in step.calls)
    record.proposals = [proposal.pk for proposal in filed]
    record.holds = [*record.holds, *(proposal.current_id for proposal in filed)]
    record.words = {"calls": step.calls, "why": step.why, "dropped": step.dropped}
    if run.strategy != FAILURES or step.calls or record.patterns:
        record.save()
    run.state = Progress.ERROR if run.error else Progress.DONE if run.cursor >= run.seq else Progress.QUEUED
    run.attempts, run.free_at = 0, timezone.now()
    run.save()
    if not run.unfinished:
        action = "consolidation.failed" if run.error else "consolidation.finished"
        log.event(action, run.family_id, run.family, run=run.pk)
    return filed


def _shorter_budget(step: RunStep) -> int:
    """Return a budget that is well below the longest prompt that was sent."""
    longest = max(estimate_tokens(call["system"] + call["prompt"]) for call in step.calls)
    return min(longest, step.budget) * 2 // 3
