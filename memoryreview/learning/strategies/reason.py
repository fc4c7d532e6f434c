"""Memory as reasoning: only what would still change an answer in three months."""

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
from memoryreview.learning.strategies.prompts import Lesson, MemoryId, render_context, system_prompt
from memoryreview.vocabulary import Kind

_TASK = (
    "You decide what is worth remembering from these episodes: only what would still change an answer in "
    'three months. A "fact" was stated by the user. An "inference" is concluded from several episodes. Give '
    "each its scope and what would make it void. If it disagrees with a memory, name that in "
    '"contradicts", and say in "applies_when" when the new one holds instead.'
)


class Conclusion(Lesson):
    kind: Literal["fact", "inference"]
    invalid_if: str
    contradicts: list[MemoryId]
    matters_in_three_months: bool


class Conclusions(Answer):
    conclusions: list[Conclusion]


def _run(context: StrategyContext, ask: Ask) -> Result:
    answer = ask(
        system_prompt(context, _TASK, may_pass="Most episodes leave nothing."),
        render_context(context),
        Conclusions,
    )
    result = Result()
    for each in answer.conclusions:
        if not (each.matters_in_three_months or context.forced):
            result.dropped.append(f"“{each.text}” would not matter in three months.")
        elif old := next(
            (context.by_label[label] for label in each.contradicts if label in context.by_label), None
        ):
            result.drafts.append(_as_exception(each, old))
        else:
            result.drafts.append(each.draft(kind=_kind(context, each), invalid_if=each.invalid_if))
    return result


def _kind(context: StrategyContext, conclusion: Conclusion) -> Kind:
    """Choose the kind from the evidence, rather than trusting the model's label."""
    lines = [context.lines[pk] for pk in conclusion.evidence if pk in context.lines]
    if conclusion.kind == "fact" and any(line.speaker in ("user", "task") for line in lines):
        return Kind.FACT
    return Kind.INFERENCE if len({line.episode for line in lines}) > 1 else Kind.HYPOTHESIS


def _as_exception(new: Conclusion, old: ShownMemory) -> ProposalDraft:
    """Draft an update that keeps the old text and adds the new as an exception."""
    text = f"{old.content.text}\nException. When: {new.applies_when.strip()} Then: {new.text.strip()}"
    return new.draft(
        text=text if new.text.strip() else "",
        applies_when=old.content.applies_when,
        targets=(old.label,),
        rationale="New evidence disagrees with it, so it gains a condition and is not overwritten.",
    )


STRATEGY = Strategy(
    "reason",
    "Memory as reasoning",
    "Keeps facts and inferences that will still matter, each with what would void it. It never overwrites.",
    _run,
    keeps_facts=True,
)
