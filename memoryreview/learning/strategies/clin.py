"""CLIN-style: after each attempt, causal statements of four fixed forms."""

from typing import Literal

from memoryreview.learning.model_calls import Answer
from memoryreview.learning.strategies.base import (
    Ask,
    ProposalDraft,
    Result,
    ShownMemory,
    Strategy,
    StrategyContext,
)
from memoryreview.learning.strategies.prompts import Evidence, MemoryId, render_context, system_prompt
from memoryreview.learning.strategies.rewrites import diff_rewrite
from memoryreview.vocabulary import Kind

_SUMMARIES = 3
_FORMS = {
    "should be necessary to": 0.8,
    "may be necessary to": 0.5,
    "may contribute to": 0.3,
    "does not contribute to": 0.6,
}
_TASK = (
    "You reflect on an agent's attempt at a task, on its outcome, and on what it had learnt before. Write "
    'the whole updated list of what causes what: each entry links an action to a goal. "revises" names the '
    'earlier entry that it replaces, if any, and "keep" lists those that still hold.'
)
_FIELDS = 'An "action" is what was done or should have been, with the exact values. Heed any feedback.'


class Cause(Answer):
    action: str
    relation: Literal[
        "should be necessary to", "may be necessary to", "may contribute to", "does not contribute to"
    ]
    goal: str
    revises: list[MemoryId]
    evidence: Evidence


class Summary(Answer):
    keep: list[MemoryId]
    causes: list[Cause]


def _run(context: StrategyContext, ask: Ask) -> Result:
    summaries = _latest(context.memories)
    system = system_prompt(
        context, _TASK, may_pass="Add nothing that the attempt does not show.", fields=_FIELDS
    )
    answer = ask(system, render_context(context, memories=summaries, heading="Learnt before"), Summary)
    return Result(diff_rewrite(summaries, [_draft(cause) for cause in answer.causes], kept=answer.keep))


def _latest(memories: tuple[ShownMemory, ...]) -> list[ShownMemory]:
    """Return the causal statements from the last three hours in which any was approved."""
    causal = [memory for memory in memories if any(form in (memory.content.text or "") for form in _FORMS)]
    moments = sorted({memory.at.replace(minute=0, second=0, microsecond=0) for memory in causal})[
        -_SUMMARIES:
    ]
    return [memory for memory in causal if memory.at >= moments[0]]


def _draft(cause: Cause) -> ProposalDraft:
    action, goal = cause.action.strip(" ."), cause.goal.strip(" .").removeprefix("to ")
    return ProposalDraft(
        text=f"{action[:1].upper()}{action[1:]} {cause.relation} {goal}." if action and goal else "",
        applies_when=f"The goal is: {goal}.",
        confidence=_FORMS[cause.relation],
        evidence=tuple(cause.evidence),
        targets=tuple(cause.revises),
        kind=Kind.LESSON,
    )


STRATEGY = Strategy(
    "clin",
    "CLIN-style",
    "After each attempt, causal statements: what may or should be necessary, may contribute, or does not.",
    _run,
    due=lambda backlog: True,
    batch=1,
)
