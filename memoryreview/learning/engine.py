"""Does a run's work, one step at a time: read, ask the model outside the lock, then file under it."""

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
from memoryreview.learning.batches import Batch, Briefing, brief_for, next_batch
from memoryreview.learning.file_drafts import file_drafts
from memoryreview.learning.strategies import STRATEGIES
from memoryreview.learning.strategies.base import Brief, Failed, Result
from memoryreview.learning.strategies.prompts import Asker
from memoryreview.lib import llm
from memoryreview.lib.errors import Refusal
from memoryreview.models import Consolidation, Episode, Proposal, Step
from memoryreview.review.decide_episode import switch
from memoryreview.review.propose import follow_up
from memoryreview.vocabulary import UNFINISHED, Outcome, Progress, Role, State

LEASE = timedelta(seconds=45)
_MOST_ATTEMPTS = 3
_MOST_CASES = 100
_GIVEN_UP = "This is the second failure on these episodes, so later runs go on without them."


@dataclass
class _Thought:
    result: Result
    calls: list[dict[str, Any]]
    model: str | None = None
    error: str | None = None


def waiting_for(run: Consolidation) -> str | None:
    """Why it cannot go on just now."""
    policy = run.family.policy
    if run.family.proposals.filter(state=State.PENDING).count() >= policy.queue_limit:
        return f"This family's queue is full, at {policy.queue_limit}. It goes on when some are decided."
    if spending.capped(run.family):
        return "This family has reached its daily cap on model tokens. It goes on at midnight UTC."
    return None


def sweep() -> None:
    """Wakes the oldest run that can go on, if none is at work."""
    if not _at_work().exists():
        free = (
            Consolidation.objects.filter(state__in=UNFINISHED).select_related("family").order_by("created_at")
        )
        if run := next((run for run in free.iterator() if not waiting_for(run)), None):
            scheduling.wake(run.pk)


def work_once(run_id: str) -> bool:
    """One step. False if there was none to take now."""
    if (run := _lease(run_id)) is None:
        return False
    actor = Actor.system(run.project, "consolidation")
    batch = next_batch(run)
    briefing = brief_for(run, batch.episodes)
    thought = _with_lease_kept(run, briefing.brief)
    if thought.calls:
        spending.spend(run.family, sum(call["tokens"] for call in thought.calls))
    if run.accept_cases and not thought.error:
        _accept_cases(run, batch.held_back[:_MOST_CASES])
    with write(actor) as log:
        # Stopped, erased or taken over meanwhile: nothing that it read may be written.
        filed = _finish_step(log, run, batch, briefing, thought) if _still_ours(run).exists() else []
    follow_up(filed)
    return True


def _at_work() -> QuerySet[Consolidation]:
    return Consolidation.objects.filter(state=Progress.RUNNING, free_at__gt=timezone.now())


def _still_ours(run: Consolidation) -> QuerySet[Consolidation]:
    return Consolidation.objects.filter(
        pk=run.pk, state=Progress.RUNNING, attempts=run.attempts, cursor=run.cursor
    )


def _lease(run_id: str) -> Consolidation | None:
    """One run works at a time, which leaves the other workers free."""
    free = Consolidation.objects.filter(pk=run_id, state__in=UNFINISHED, free_at__lte=timezone.now())
    free.filter(attempts__gte=_MOST_ATTEMPTS).update(
        state=Progress.ERROR, error="Its worker was lost several times."
    )
    run = free.select_related("family", "project").first()
    if run is None or waiting_for(run) or _at_work().exists():
        return None
    taken = free.filter(attempts=run.attempts, cursor=run.cursor)
    run.attempts += 1
    return (
        run
        if taken.update(state=Progress.RUNNING, free_at=timezone.now() + LEASE, attempts=F("attempts") + 1)
        else None
    )


def _with_lease_kept(run: Consolidation, brief: Brief) -> _Thought:
    answer_tokens = min(run.family.policy.context_tokens // 2, 8000)
    with ThreadPoolExecutor(1) as pool:
        thinking = pool.submit(_think, run, brief, answer_tokens)
        while not wait([thinking], LEASE.total_seconds() / 3).done:
            _still_ours(run).update(free_at=timezone.now() + LEASE)
    return thinking.result()


def _think(run: Consolidation, brief: Brief, answer_tokens: int) -> _Thought:
    """It touches no database."""
    strategy, thought = STRATEGIES[run.strategy], _Thought(Result(), [])
    if run.mode == "episodic" or not brief.episodes:
        return thought
    try:
        if model := llm.configured("consolidator"):
            thought.model = model.name
            thought.result = strategy.run(brief, Asker(model, brief, answer_tokens, thought.calls))
        elif strategy.by_rules:
            thought.result = strategy.by_rules(brief)
        else:
            raise Failed(scheduling.NO_MODEL)
        if brief.forced and not (thought.result.drafts or brief.memories):
            raise Failed("The strategy was made to consolidate, and wrote nothing.")
    except (Failed, llm.ModelError) as error:
        thought.error = str(error)
    return thought


def _accept_cases(run: Consolidation, episode_ids: list[str]) -> None:
    """In the name of the reviewer who asked for it, and before the proposals that they will examine."""
    with suppress(Refusal):
        add_episodes_as_cases(episode_ids, actor=Actor(run.project, run.actor, Role.REVIEWER))


def _finish_step(
    log: Log, run: Consolidation, batch: Batch, briefing: Briefing, thought: _Thought
) -> list[Proposal]:
    result, brief = thought.result, briefing.brief
    filed, dropped = ([], []) if thought.error else file_drafts(log, run, brief, result.drafts)
    cited = {source.episode_id for proposal in filed for source in proposal.current.content.sources}
    archived = (
        set()
        if thought.error
        else _archive(log, run, {e.id for e in brief.episodes if e.label in result.archive} - cited)
    )
    fates = dict.fromkeys(cited, "consolidated") | dict.fromkeys(archived, "archived")
    why = {each.id: result.why[each.label] for each in brief.episodes if each.label in result.why}
    Step.objects.create(
        run=run,
        model=thought.model if thought.calls else None,
        tokens=sum(call["tokens"] for call in thought.calls),
        episodes=[
            {"id": e.id, "shortened": e.shortened, "fate": fates.get(e.id, "retained")}
            for e in brief.episodes
        ],
        held_back=batch.held_back[:_MOST_CASES],
        unread=batch.unread,
        versions=briefing.versions,
        proposals=[proposal.pk for proposal in filed],
        holds=[*briefing.holds, *(proposal.current_id for proposal in filed)],
        words={"calls": thought.calls, "why": why, "dropped": [*result.dropped, *dropped]},
    )
    _move_on(log, run, batch, thought)
    return filed


def _archive(log: Log, run: Consolidation, ids: set[str]) -> set[str]:
    """Never one that is on hold, that a memory rests on, or that recall may serve as it is."""
    episodes = Episode.objects.filter(pk__in=ids, held=False).exclude(citations__version__isnull=False)
    if run.family.policy.serve_episodes:
        episodes = episodes.exclude(latest_outcome=Outcome.SUCCESS)
    if run.family.policy.serve_digest:
        episodes = episodes.filter(subject=None)
    spare = list(episodes.defer(*Episode.bulky))
    for episode in spare:
        switch(log, episode, "archive")
    return {episode.pk for episode in spare}


def _move_on(log: Log, run: Consolidation, batch: Batch, thought: _Thought) -> None:
    """After a failure the cursor stays, so that the next run reads those episodes again."""
    error = thought.error
    if error and _blames_episodes(thought.calls) and _failed_here_before(run):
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


def _blames_episodes(calls: list[dict[str, Any]]) -> bool:
    """The model refused them, or gave a whole answer of no use. An outage says nothing about them."""
    return bool(calls) and not calls[-1].get("model_at_fault", calls[-1]["answer"] is None)


def _failed_here_before(run: Consolidation) -> bool:
    steps = Step.objects.filter(run__family=run.family, run__subject=run.subject, run__strategy=run.strategy)
    last = steps.exclude(run=run).select_related("run").order_by("-pk").first()
    if (
        last is None
        or last.run.state != Progress.ERROR
        or not _blames_episodes((last.words or {}).get("calls", []))
    ):
        return False
    return last.run.cursor == run.cursor and _GIVEN_UP not in (last.run.error or "")
