"""Takes a family's replays to a verdict, one replay at a time and in batches of cases."""

from collections.abc import Sequence
from functools import partial

from django.db.models import QuerySet

from memoryreview.core.access import Actor
from memoryreview.core.audit.log import Log
from memoryreview.core.proposals.revisions import RevisionDraft
from memoryreview.core.trials import end_on_proposal
from memoryreview.evidence.checked_write import Unlocked, checked_write
from memoryreview.evidence.replay import statistic
from memoryreview.evidence.replay.arms import arm_entries, create_trials
from memoryreview.evidence.replay.attempts import earlier_attempts
from memoryreview.evidence.replay.batches import (
    BATCH_SIZE,
    batch_in_progress,
    check_runner,
    end_with_error,
    start_batch,
    waits_for_runs,
)
from memoryreview.evidence.replay.case_selection import method_for, pick_steps, problem, uses_steps
from memoryreview.evidence.replay.failing_steps import scan_is_behind
from memoryreview.evidence.replay.scores import Tally
from memoryreview.lib.errors import Unavailable
from memoryreview.lib.text.cleaning import digest
from memoryreview.models import Family, Replay, Trial, Verdict
from memoryreview.recall import vectors
from memoryreview.schemas.replays import Plan
from memoryreview.vocabulary import UNFINISHED, Progress, Result, TrialEnd

# The rest wait for the next call, so that one call never holds the project's lock for long.
_MOST_REPLAYS_AT_ONCE = 5


def advance(family: Family) -> list[Replay]:
    """Advance the replays as far as possible now, and return those that reached a verdict.

    This needs its own transaction: it reads the recall index, which threads share and which must never hold
    an uncommitted version.
    """
    if not _unfinished(family).exclude(proposal=None).exists() or batch_in_progress(family):
        return []
    try:
        return checked_write(Actor.system(family.project, "replay"), partial(_advance, family))
    except Unavailable:
        # The next sweep tries again.
        return []


def _unfinished(family: Family) -> QuerySet[Replay]:
    return Replay.objects.filter(family=family, state__in=UNFINISHED)


def _advance(family: Family, log: Log, unlocked: Unlocked) -> list[Replay]:
    proposed, studies = _unfinished(family).exclude(proposal=None), _unfinished(family).filter(proposal=None)
    ended: list[Replay] = []
    if studies.filter(state=Progress.RUNNING).exists():
        return ended
    # "running" sorts after "queued".
    queue = proposed.select_related("proposal__family", "proposal__current").order_by(
        "-state", "-asked", "seq"
    )
    # Replays and studies take turns, so that neither starves: a whole replay, then a batch of a study.
    for replay in queue[: 1 if studies.exists() else _MOST_REPLAYS_AT_ONCE]:
        if replay.frozen is None and not _is_ready(log, replay):
            break
        _step(log, unlocked, replay)
        if replay.state == Progress.RUNNING:
            break
        ended += [replay] if replay.state == Progress.DONE else []
        if may_be_approved(replay):
            break
    return ended


def may_be_approved(replay: Replay) -> bool:
    """The next replay waits for the policy's decision on this one, which would put it out of date."""
    return replay.passed and replay.its_proposal.family.policy.approve_passed


def _is_ready(log: Log, replay: Replay) -> bool:
    """Return whether the worker has found the patterns and made the vectors that the plan needs."""
    proposal, tags = replay.its_proposal, replay.tags or ()
    if uses_steps(proposal, tags) and scan_is_behind(replay):
        return False
    if vectors.identity():
        pick_steps(log, proposal, tags)
    return vectors.ensure_vectors(replay)


def _step(log: Log, unlocked: Unlocked, replay: Replay) -> None:
    if replay.frozen is None:
        _freeze_plan(log, unlocked, replay)
    else:
        check_runner(replay, replay.its_proposal.family)
    if not replay.unfinished:
        return
    replay.state = Progress.RUNNING
    # Skip cases that were removed before they ran.
    replay.trials.filter(runs=None, case__removed=True).delete()
    while replay.unfinished and not waits_for_runs(replay):
        tally = Tally(replay)
        replay.summary = tally.summary()
        if batch := _next_batch(replay, tally):
            start_batch(log, replay, batch)
        else:
            _finish(log, replay, tally)
    replay.save()


def _freeze_plan(log: Log, unlocked: Unlocked, replay: Replay) -> None:
    """Fix the replay's method, bar and trials, so that later changes cannot affect its result."""
    proposal, family = replay.its_proposal, replay.its_proposal.family
    if reason := problem(proposal, replay.tags or ()):
        return end_with_error(replay, reason)
    draft = RevisionDraft.of(proposal.current)
    entries = unlocked.run(
        ("arms", proposal), family, proposal.subject, draft, partial(arm_entries, proposal)
    )
    attempt = earlier_attempts(replay) + 1
    entry = log.event("replay.started", proposal.pk, family, replay=replay.pk, attempt=attempt)
    bar = statistic.BAR * 2 ** min(attempt - 1, 100)
    replay.plan = Plan(
        method=method_for(family),
        repeats=family.policy.repeats,
        attempt=attempt,
        bar=bar,
        seq=entry.seq,
        embedder=vectors.identity(),
    )
    replay.frozen = replay.plan.model_dump()
    create_trials(log, replay, entries)
    if not replay.trials.filter(guard=False).exists():
        end_with_error(replay, "None of its steps can be replayed: they were removed, or are too long.")
    entry.data["plan"] = digest([replay.frozen, list(replay.trials.values_list("case", flat=True))])
    return None


def _next_batch(replay: Replay, tally: Tally) -> Sequence[Trial]:
    """Return the trials to run next, or none if it is time for the verdict."""
    if tally.runs_done < tally.runs_begun:
        # While this replay was stopped, another took over runs that they share.
        return [trial for trial in tally.trials if trial.runs is not None]
    so_far = tally.verdict() if tally.cases else Result.INCONCLUSIVE
    cases, guards = tally.waiting(guard=False), tally.waiting(guard=True)
    if cases and len(tally.cases) < replay.at_least:
        return cases[:BATCH_SIZE]
    if Result.FAIL in (so_far, replay.verdict):
        return []
    return (cases if cases and so_far == Result.INCONCLUSIVE else guards)[:BATCH_SIZE]


def _finish(log: Log, replay: Replay, tally: Tally) -> None:
    # More cases cannot reverse a failure, or "run more" would be a way around the gate.
    result = Result.FAIL if replay.verdict == Result.FAIL else tally.verdict()
    proposal = replay.its_proposal
    entry = log.event("replay.finished", proposal.pk, proposal.family, replay=replay.pk, verdict=result)
    entry.save(Verdict(replay=replay, result=result, summary=replay.summary))
    replay.state, replay.verdict = Progress.DONE, result
    if result == Result.FAIL:
        end_on_proposal(log, proposal, TrialEnd.REPLAY)
