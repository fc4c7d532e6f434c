"""Leases runs to runners, and accepts exactly one result for each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.db.models import F, QuerySet
from django.utils import timezone

from memoryreview.core.access import RUNNERS, Actor
from memoryreview.core.audit.log import write
from memoryreview.evidence.replay import graders, moves
from memoryreview.evidence.replay.batches import wake_worker
from memoryreview.lib.errors import Conflict, Invalid, NotFound
from memoryreview.lib.text.budget import clip
from memoryreview.lib.text.cleaning import clean
from memoryreview.models import Family, Replay, Run
from memoryreview.schemas.replays import Move, ResultIn
from memoryreview.vocabulary import UNFINISHED, Progress

LEASE = timedelta(seconds=120)
_MAX_ERRORS = 3
# A run that crashes its runner must not be retried forever.
_MAX_LEASES = 6
_REMARK_TOKENS = 300


@dataclass(frozen=True)
class RunResult:
    """The result of one lease: an error, a score, or a move that the judge has yet to score."""

    move: Move = field(default_factory=Move)
    score: float | None = None
    remark: str | None = None
    error: str | None = None
    # True if a retry would not help.
    permanent: bool = False


def free(runs: QuerySet[Run]) -> QuerySet[Run]:
    """Filter to the unfinished runs that nobody holds a lease on."""
    return runs.filter(state__in=UNFINISHED, free_at__lte=timezone.now())


def lease(runs: QuerySet[Run], limit: int, duration: timedelta) -> list[Run]:
    """Lease up to `limit` runs. Call it under the project's lock.

    Runs with the same prompt are leased together, to make use of a model's prefix cache.
    """
    abandoned = free(runs).filter(attempts__gte=_MAX_LEASES)
    abandoned.update(state=Progress.ERROR, remark="A run was taken several times, and never answered.")
    taken = list(
        free(runs).select_related("case__family", "prompt", "replay").order_by("prompt__digest", "pk")[:limit]
    )
    Run.objects.filter(pk__in=[run.pk for run in taken]).update(
        state=Progress.RUNNING, free_at=timezone.now() + duration, attempts=F("attempts") + 1
    )
    return taken


def extend_leases(runs: QuerySet[Run], duration: timedelta) -> int:
    return runs.filter(state=Progress.RUNNING).update(free_at=timezone.now() + duration)


def families_in_progress(actor: Actor | None = None) -> QuerySet[Family]:
    """Return the families with an unfinished replay or study. With an actor, only those in its scope."""
    unfinished = Replay.objects.filter(state__in=UNFINISHED)
    return Family.objects.filter(pk__in=(actor.scope(unfinished) if actor else unfinished).values("family"))


def for_runners(*, actor: Actor) -> QuerySet[Run]:
    """Return the unanswered runs that this runner may take."""
    actor.require(RUNNERS)
    running = actor.scope(Replay.objects.filter(state=Progress.RUNNING))
    external = [replay.pk for replay in running if replay.plan.method.runner == "external"]
    return Run.objects.filter(replay__in=external, answered=False)


def claim(limit: int, *, actor: Actor) -> list[dict[str, Any]]:
    """Lease runs to an external runner, which is told neither the arm nor the expected answer."""
    # Workers poll, so an empty answer should not take the lock.
    if not free(for_runners(actor=actor)).exists():
        return []
    with write(actor):
        taken = lease(for_runners(actor=actor), limit, LEASE)
    return [
        {
            "id": run.pk,
            "family": run.case.family.name,
            "task": run.case.task,
            "messages": run.case.messages or [],
            "tools": run.case.tools or [],
            "metadata": run.case.metadata or {},
            "prompt": run.prompt.text,
        }
        for run in taken
    ]


def renew(ids: Sequence[str], *, actor: Actor) -> int:
    return extend_leases(for_runners(actor=actor).filter(pk__in=ids), LEASE)


def accept_result(run_id: str, result: ResultIn, *, actor: Actor) -> Run:
    """Grade and save a runner's result. It is accepted after the lease ends too, if it is the first."""
    actor.require(RUNNERS)
    runs = Run.objects.filter(replay__in=actor.scope(Replay.objects.all()))
    run = runs.select_related("case", "replay__family").filter(pk=clean(run_id)).first()
    if run is None or run.replay.plan.method.runner != "external":
        raise NotFound("There is no such run.")
    _require_leased(run, answered=False)
    # Graded before the lock is taken: a pattern may run up to its time limit.
    outcome = _from_runner(run, result)
    with write(actor):
        return save_result(run.pk, outcome, answered=False)


def _from_runner(run: Run, result: ResultIn) -> RunResult:
    if result.error is not None:
        return RunResult(error=f"The runner reported: {result.error}")
    move = Move(text=result.output or "", tool_calls=[each.model_dump() for each in result.tool_calls])
    if result.score is not None:
        return RunResult(move, result.score)
    method = run.replay.plan.method
    if not run.case.step and (method.grader == "runner" or (needs_judge(run) and method.judge is None)):
        raise Invalid("Nothing on the server can grade this case, so the runner must.", field="score")
    return grade_move(run, move)


def needs_judge(run: Run) -> bool:
    expected = run.case.expected
    return expected is None or graders.is_rubric(expected) or run.replay.plan.method.grader == "judge"


def grade_move(run: Run, move: Move) -> RunResult:
    """Grade the move, or leave it unscored if that needs the judge."""
    case, method = run.case, run.replay.plan.method
    if case.recorded:
        score = moves.score_step(case.recorded, move)
        return RunResult(move, 0 if score is None and method.judge is None else score)
    if needs_judge(run):
        return RunResult(move)
    calls = case.expected.get("tool_calls") if isinstance(case.expected, dict) else None
    if isinstance(calls, list) and (case.tools or move.tool_calls):
        return RunResult(move, moves.score_calls(calls, move))
    try:
        output = moves.describe(move)
        return RunResult(
            move, graders.grade(method.grader, output, case.expected, tolerance=method.tolerance)
        )
    except graders.GradingError as error:
        return RunResult(error=f"The case cannot be graded. {error}", permanent=True)


def save_result(run_id: str, outcome: RunResult, *, answered: bool, pause: timedelta = timedelta()) -> Run:
    """Save the outcome of a lease. Call it under the project's lock.

    `answered` is true if the lease was for judging an answer, and false if it was for producing one.
    """
    run = Run.objects.select_related("replay__family").get(pk=run_id)
    _require_leased(run, answered=answered)
    run.free_at = timezone.now()
    if outcome.error is not None:
        exhausted = outcome.permanent or run.attempts >= _MAX_ERRORS
        run.state = Progress.ERROR if exhausted else Progress.QUEUED
        run.remark = clip(clean(outcome.error), _REMARK_TOKENS)
        run.free_at += pause * run.attempts
    else:
        run.output, run.score = clean(outcome.move.text), outcome.score
        run.tool_calls = outcome.move.tool_calls or None
        run.answered, run.attempts = True, 0
        run.remark = outcome.remark and clip(clean(outcome.remark), _REMARK_TOKENS)
        run.state = Progress.QUEUED if outcome.score is None else Progress.DONE
    run.save()
    if run.answered and not answered and run.score is None and run.replay.plan.method.runner == "external":
        wake_worker(run.replay.family_id)
    return run


def _require_leased(run: Run, *, answered: bool) -> None:
    if run.state != Progress.RUNNING or run.answered != answered:
        raise Conflict("This run already has its result, or was not claimed.")
