"""The server's own model calls: answering cases, and judging answers."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import timedelta
from functools import partial

from django.db.models import QuerySet
from django.utils import timezone

from memoryreview.core.access import Actor
from memoryreview.core.audit.log import write
from memoryreview.core.spending import capped, spend
from memoryreview.evidence.replay import runs
from memoryreview.evidence.replay.judging import judge_move
from memoryreview.evidence.replay.runs import RunResult
from memoryreview.lib import llm
from memoryreview.lib.errors import Conflict
from memoryreview.lib.text.conversation import turns
from memoryreview.models import Case, Family, Replay, Run
from memoryreview.schemas.replays import Move
from memoryreview.vocabulary import Progress

# The lease is short and renewed during a call, so that a killed worker's runs are soon free again.
LEASE = timedelta(seconds=30)
PAUSE_AFTER_ERROR = timedelta(seconds=5)
# Fewer than the cluster has workers, so that one is always free for the heartbeat.
_FAMILIES_AT_ONCE = 2
_ANSWER_TOKENS = 1024

Call = Callable[[], tuple[RunResult, int]]


def ours(family: Family) -> QuerySet[Run]:
    """Return the runs of the family's running replay that need a model call from the server."""
    replay = Replay.objects.filter(family=family, state=Progress.RUNNING).first()
    if replay is None:
        return Run.objects.none()
    return replay.runs.all() if replay.plan.method.runner == "model" else replay.runs.filter(answered=True)


def has_work(family: Family) -> bool:
    return runs.free(ours(family)).exists() and not capped(family) and _has_free_slot(family)


def work_once(family: Family) -> bool:
    """Make one round of calls, saving each result as it arrives. Return False if there was nothing to do."""
    actor = Actor.system(family.project, "replay")
    with write(actor):
        taken = runs.lease(ours(family), family.policy.concurrency, LEASE) if has_work(family) else []
    if not taken:
        return False
    with ThreadPoolExecutor(len(taken)) as pool:
        in_flight = {
            pool.submit(_catch_model_error, partial(_judge_run if run.answered else _solve_run, run)): run
            for run in taken
        }
        while in_flight:
            for future in wait(in_flight, LEASE.total_seconds() / 3, FIRST_COMPLETED).done:
                _save(actor, family, in_flight.pop(future), *future.result())
            runs.extend_leases(Run.objects.filter(pk__in=[run.pk for run in in_flight.values()]), LEASE)
    return True


def _has_free_slot(family: Family) -> bool:
    live = Run.objects.filter(
        replay__state=Progress.RUNNING, state=Progress.RUNNING, free_at__gt=timezone.now()
    )
    busy = {
        run.replay.family_id
        for run in live.select_related("replay")
        if run.answered or run.replay.plan.method.model
    }
    return family.pk not in busy and len(busy) < _FAMILIES_AT_ONCE


def _save(actor: Actor, family: Family, run: Run, outcome: RunResult, tokens: int) -> None:
    with write(actor):
        spend(family, tokens)
        # Another worker may have taken over a lapsed lease and answered first.
        with suppress(Conflict, Run.DoesNotExist):
            runs.save_result(run.pk, outcome, answered=run.answered, pause=PAUSE_AFTER_ERROR)


def _catch_model_error(call: Call) -> tuple[RunResult, int]:
    try:
        return call()
    except llm.ModelError as error:
        return RunResult(error=str(error), permanent=error.permanent), error.tokens


def _planned_model(role: llm.Role, name: str | None) -> llm.Model:
    model = llm.configured(role)
    if model is None or model.name != name:
        raise llm.ModelError(
            f"This replay was planned with the {role} {name or 'unset'}, and the server now has "
            f"{model.name if model else 'none'}. Run it again to make a new plan.",
            permanent=True,
        )
    return model


def next_move(
    model: llm.Model, case: Case, memory: str, *, instructions: str | None, temperature: float | None = 0.0
) -> tuple[Move, int]:
    """Have the model act as the agent, with this memory prompt. Return its move and the tokens spent."""
    system = "\n\n".join(filter(None, [instructions, memory]))
    messages = case.messages or [{"role": "user", "content": case.task}]
    if case.step and any(turn.speaker == "system" for turn in turns(messages)):
        # The agent's own instructions take the place of the family's, and the memory follows them.
        system, messages = "", [*messages, {"role": "system", "content": memory}]
    reply = model.answer(
        system, messages, tools=case.tools or (), answer_tokens=_ANSWER_TOKENS, temperature=temperature
    )
    return Move(text=reply.text, tool_calls=list(reply.tool_calls)), reply.tokens


def _solve_run(run: Run) -> tuple[RunResult, int]:
    plan = run.replay.plan
    try:
        move, tokens = next_move(
            _planned_model("solver", plan.method.model),
            run.case,
            run.prompt.text or "",
            instructions=plan.method.instructions,
            # Repeats are for sampling a noisy agent, which temperature 0 would defeat.
            temperature=0.0 if plan.repeats == 1 else None,
        )
    except llm.ModelError as error:
        # With no text, thinking used up the limit, and that is the settings' fault and not the agent's.
        if not (run.case.step and error.cut_off and error.text):
            raise
        return RunResult(Move(text=error.text), 0.0, "It wrote until it was cut off."), error.tokens
    return runs.grade_move(run, move), tokens


def _judge_run(run: Run) -> tuple[RunResult, int]:
    method = run.replay.plan.method
    judgement = judge_move(_planned_model("judge", method.judge), run.case, run.move, method.rubric)
    return RunResult(run.move, judgement.score, judgement.reason), judgement.tokens
