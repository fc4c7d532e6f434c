"""Runs a consolidation one step at a time.

A step loads a batch, calls the model without the project's lock, and then files proposals under the lock.
"""

from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import F, QuerySet
from django.utils import timezone

from memoryreview.core import spending
from memoryreview.core.access import Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.evidence.replay.cases import add_episodes_as_cases
from memoryreview.learning import scheduling
from memoryreview.learning.batches import Batch, LoadedContext, load_strategy_context, next_batch
from memoryreview.learning.file_drafts import file_drafts
from memoryreview.learning.strategies import STRATEGIES
from memoryreview.learning.strategies.base import Result, StrategyContext, StrategyError
from memoryreview.learning.strategies.prompts import ModelCaller
from memoryreview.lib import llm
from memoryreview.lib.errors import Refusal
from memoryreview.models import Consolidation, Episode, Proposal, Step
from memoryreview.review.decide_episode import switch
from memoryreview.review.propose import follow_up
from memoryreview.vocabulary import UNFINISHED, Outcome, Progress, Role, State

LEASE = timedelta(seconds=45)
_MAX_ATTEMPTS = 3
_MAX_CASES = 100
_GIVEN_UP = "This is the second failure on these episodes, so later runs go on without them."


@dataclass
class _Attempt:
    result: Result
    calls: list[dict[str, Any]]
    model: str | None = None
    error: str | None = None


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
    actor = Actor.system(run.project, "consolidation")
    batch = next_batch(run)
    loaded = load_strategy_context(run, batch.episodes)
    attempt = _run_with_lease(run, loaded.context)
    if attempt.calls:
        spending.spend(run.family, sum(call["tokens"] for call in attempt.calls))
    if run.accept_cases and not attempt.error:
        _accept_cases(run, batch.held_back[:_MAX_CASES])
    with write(actor) as log:
        # If the run was stopped, erased or taken over meanwhile, nothing that it read may be written.
        filed = _finish_step(log, run, batch, loaded, attempt) if _still_leased(run).exists() else []
    follow_up(filed)
    return True


def _running() -> QuerySet[Consolidation]:
    return Consolidation.objects.filter(state=Progress.RUNNING, free_at__gt=timezone.now())


def _still_leased(run: Consolidation) -> QuerySet[Consolidation]:
    return Consolidation.objects.filter(
        pk=run.pk, state=Progress.RUNNING, attempts=run.attempts, cursor=run.cursor
    )


def _lease(run_id: str) -> Consolidation | None:
    """Claim the run for this worker. Only one run works at a time, which leaves the other workers free."""
    free = Consolidation.objects.filter(pk=run_id, state__in=UNFINISHED, free_at__lte=timezone.now())
    free.filter(attempts__gte=_MAX_ATTEMPTS).update(
        state=Progress.ERROR, error="Its worker was lost several times."
    )
    run = free.select_related("family", "project").first()
    if run is None or waiting_for(run) or _running().exists():
        return None
    taken = free.filter(attempts=run.attempts, cursor=run.cursor)
    run.attempts += 1
    return (
        run
        if taken.update(state=Progress.RUNNING, free_at=timezone.now() + LEASE, attempts=F("attempts") + 1)
        else None
    )


def _run_with_lease(run: Consolidation, context: StrategyContext) -> _Attempt:
    """Run the strategy in a thread, and renew the lease until it finishes."""
    answer_tokens = min(run.family.policy.context_tokens // 2, 8000)
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(_run_strategy, run, context, answer_tokens)
        while not wait([future], LEASE.total_seconds() / 3).done:
            _still_leased(run).update(free_at=timezone.now() + LEASE)
    return future.result()


def _run_strategy(run: Consolidation, context: StrategyContext, answer_tokens: int) -> _Attempt:
    """Run the strategy. This is called in another thread, so it must not use the database."""
    strategy, attempt = STRATEGIES[run.strategy], _Attempt(Result(), [])
    if run.mode == "episodic" or not context.episodes:
        return attempt
    try:
        if model := llm.configured("consolidator"):
            attempt.model = model.name
            attempt.result = strategy.run(context, ModelCaller(model, context, answer_tokens, attempt.calls))
        elif strategy.without_model:
            attempt.result = strategy.without_model(context)
        else:
            raise StrategyError(scheduling.NO_MODEL)
        if context.forced and not (attempt.result.drafts or context.memories):
            raise StrategyError("The strategy was made to consolidate, and wrote nothing.")
    except (StrategyError, llm.ModelError) as error:
        attempt.error = str(error)
    return attempt


def _accept_cases(run: Consolidation, episode_ids: list[str]) -> None:
    """Add held-back episodes as cases, as the reviewer who asked, in time for the new proposals' replays."""
    with suppress(Refusal):
        add_episodes_as_cases(episode_ids, actor=Actor(run.project, run.actor, Role.REVIEWER))


def _finish_step(
    log: Log, run: Consolidation, batch: Batch, loaded: LoadedContext, attempt: _Attempt
) -> list[Proposal]:
    result, context = attempt.result, loaded.context
    filed, dropped = ([], []) if attempt.error else file_drafts(log, run, context, result.drafts)
    cited = {source.episode_id for proposal in filed for source in proposal.current.content.sources}
    archived = (
        set()
        if attempt.error
        else _archive(log, run, {e.id for e in context.episodes if e.label in result.archive} - cited)
    )
    fates = dict.fromkeys(cited, "consolidated") | dict.fromkeys(archived, "archived")
    why = {each.id: result.why[each.label] for each in context.episodes if each.label in result.why}
    Step.objects.create(
        run=run,
        model=attempt.model if attempt.calls else None,
        tokens=sum(call["tokens"] for call in attempt.calls),
        episodes=[
            {"id": e.id, "shortened": e.shortened, "fate": fates.get(e.id, "retained")}
            for e in context.episodes
        ],
        held_back=batch.held_back[:_MAX_CASES],
        unread=batch.unread,
        versions=loaded.versions,
        proposals=[proposal.pk for proposal in filed],
        holds=[*loaded.holds, *(proposal.current_id for proposal in filed)],
        words={"calls": attempt.calls, "why": why, "dropped": [*result.dropped, *dropped]},
    )
    _advance_run(log, run, batch, attempt)
    return filed


def _archive(log: Log, run: Consolidation, ids: set[str]) -> set[str]:
    """Archive the episodes, except any that is on hold, is cited by a memory, or may be served by recall."""
    episodes = Episode.objects.filter(pk__in=ids, held=False).exclude(citations__version__isnull=False)
    if run.family.policy.serve_episodes:
        episodes = episodes.exclude(latest_outcome=Outcome.SUCCESS)
    if run.family.policy.serve_digest:
        episodes = episodes.filter(subject=None)
    spare = list(episodes.defer(*Episode.bulky))
    for episode in spare:
        switch(log, episode, "archive")
    return {episode.pk for episode in spare}


def _advance_run(log: Log, run: Consolidation, batch: Batch, attempt: _Attempt) -> None:
    """Save the run's state. After a failure the cursor stays, so the next run rereads those episodes."""
    error = attempt.error
    if error and _episodes_caused_failure(attempt.calls) and _failed_here_before(run):
        error = f"{error} {_GIVEN_UP}"
        run.cursor = batch.cursor
    elif not error:
        run.cursor = batch.cursor
    run.state = Progress.ERROR if error else Progress.DONE if run.cursor >= run.seq else Progress.QUEUED
    run.error, run.attempts, run.free_at = error, 0, timezone.now()
    run.save(update_fields=["cursor", "state", "error", "attempts", "free_at"])
    if not run.unfinished:
        log.event(
            "consolidation.failed" if error else "consolidation.finished",
            run.family_id,
            run.family,
            run=run.pk,
        )


def _episodes_caused_failure(calls: list[dict[str, Any]]) -> bool:
    """Return whether the model refused, or gave a complete but unusable answer. An outage does not count."""
    return bool(calls) and not calls[-1].get("model_at_fault", calls[-1]["answer"] is None)


def _failed_here_before(run: Consolidation) -> bool:
    steps = Step.objects.filter(run__family=run.family, run__subject=run.subject, run__strategy=run.strategy)
    last = steps.exclude(run=run).select_related("run").order_by("-pk").first()
    if (
        last is None
        or last.run.state != Progress.ERROR
        or not _episodes_caused_failure((last.words or {}).get("calls", []))
    ):
        return False
    return last.run.cursor == run.cursor and _GIVEN_UP not in (last.run.error or "")
