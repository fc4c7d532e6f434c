"""In the style of Agent Workflow Memory: routines that recur across successes, with their values as slots."""

import json
from collections import defaultdict
from contextlib import suppress

from memoryreview.learning.model_calls import Answer
from memoryreview.learning.strategies.base import (
    Ask,
    ProposalDraft,
    Result,
    ShownEpisode,
    ShownMemory,
    Strategy,
    StrategyContext,
)
from memoryreview.learning.strategies.prompts import (
    CONDITION,
    CONFIDENCE,
    Evidence,
    Level,
    render_context,
    system_prompt,
)
from memoryreview.learning.strategies.rewrites import diff_rewrite
from memoryreview.lib.text.budget import clip
from memoryreview.lib.text.conversation import Turn
from memoryreview.vocabulary import Kind

_MAX_STEPS, _MAX_ROUTINES = 6, 5
_TASK = (
    "You find routines in an agent's successful episodes: runs of two or more steps that recur across "
    "different tasks. Write each step in general form, with a named slot in braces, such as {order_id}, in "
    "place of any value that changes from task to task. List every routine afresh."
)


class Workflow(Answer):
    name: str
    applies_when: str
    steps: list[str]
    evidence: Evidence
    confidence: Level


class Workflows(Answer):
    workflows: list[Workflow]


def _run(context: StrategyContext, ask: Ask) -> Result:
    system = system_prompt(context, _TASK, may_pass="If nothing recurs, list none.", fields=CONDITION)
    result = Result()
    for each in ask(system, render_context(context, memories=()), Workflows).workflows:
        episodes = {context.lines[pk].episode for pk in each.evidence if pk in context.lines}
        if len(each.steps) < 2 or (len(episodes) < 2 and not context.forced):
            result.dropped.append(f"“{each.name}” is not two or more steps that recur.")
            continue
        text = _numbered(each.name, each.steps)
        result.drafts.append(
            ProposalDraft(
                text, each.applies_when, CONFIDENCE[each.confidence], tuple(each.evidence), kind=Kind.WORKFLOW
            )
        )
    if result.drafts:
        result.drafts = diff_rewrite(_workflows(context), result.drafts)
    return result


def _without_model(context: StrategyContext) -> Result:
    """Propose the tool-call sequences that most tasks share. Counting never justifies a retirement."""
    found = _recurring(context.episodes)
    chosen: list[tuple[str, ...]] = []
    for tools in sorted(found, key=lambda tools: (-len(found[tools]) * len(tools), tools)):
        if len(chosen) < _MAX_ROUTINES and not any(_overlap(tools, other) for other in chosen):
            chosen.append(tools)
    drafts = [_routine(tools, found[tools], len(context.episodes)) for tools in chosen]
    return Result(
        [draft for draft in diff_rewrite(_workflows(context), drafts) if draft.text] if drafts else []
    )


Occurrence = tuple[ShownEpisode, list[Turn]]


def _recurring(episodes: tuple[ShownEpisode, ...]) -> dict[tuple[str, ...], list[Occurrence]]:
    found: defaultdict[tuple[str, ...], dict[str, Occurrence]] = defaultdict(dict)
    for episode in episodes:
        calls = [turn for turn in episode.turns if turn.kind == "call" and turn.tool]
        for start in range(len(calls)):
            for end in range(start + 2, min(start + _MAX_STEPS, len(calls)) + 1):
                tools = tuple(call.tool for call in calls[start:end])
                found[tools].setdefault(episode.task_digest or episode.id, (episode, calls[start:end]))
    return {
        tools: list(seen.values()) for tools, seen in found.items() if len(seen) > 1 and len(set(tools)) > 1
    }


def _overlap(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    return set(one) <= set(other) or set(other) <= set(one)


def _routine(tools: tuple[str, ...], seen: list[Occurrence], total: int) -> ProposalDraft:
    steps = [f"Call {tool}({_slots([calls[n] for _, calls in seen])})." for n, tool in enumerate(tools)]
    evidence = [_line_calling(episode, tools) for episode, _ in seen]
    return ProposalDraft(
        text=_numbered(f"To {tools[-1].replace('_', ' ')}", steps),
        applies_when=f"The task calls for {tools[-1]}.",
        confidence=CONFIDENCE["medium" if len(seen) > 2 else "low"],
        evidence=tuple(evidence),
        kind=Kind.WORKFLOW,
        rationale=f"These calls came in this order in {len(seen)} of the {total} successes that were read.",
    )


def _line_calling(episode: ShownEpisode, tools: tuple[str, ...]) -> str:
    """Return the id of a line that calls one of the tools, or of the first line if shortening cut them."""
    lines = [line for line in episode.lines if line.id]
    return next((line for line in lines if line.speaker.endswith(tools)), lines[0]).id


def _slots(calls: list[Turn]) -> str:
    """Return every argument as a slot, because a value that a few episodes share may be one customer's."""
    names: dict[str, None] = {}
    for call in calls:
        with suppress(ValueError, TypeError, RecursionError):
            names |= dict.fromkeys({**json.loads(call.text)})
    return ", ".join(f"{{{clip(name, 15)}}}" for name in names)


def _numbered(name: str, steps: list[str]) -> str:
    return "\n".join(
        [f"{name.strip(' :.')}:", *(f"{number}. {step}" for number, step in enumerate(steps, 1))]
    )


def _workflows(context: StrategyContext) -> list[ShownMemory]:
    return [memory for memory in context.memories if memory.content.kind == Kind.WORKFLOW]


STRATEGY = Strategy(
    "awm",
    "Workflow memory",
    "From successes only: routines of two or more steps that recur, with named slots. It needs no model.",
    _run,
    without_model=_without_model,
    successes_only=True,
    looks_back=True,
)
