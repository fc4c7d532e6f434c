"""In the style of Observational Memory: an observer logs what happened, and a reflector condenses the log."""

import re

from memoryreview.learning.model_calls import Answer
from memoryreview.learning.strategies.base import Ask, ProposalDraft, Result, Strategy, StrategyContext
from memoryreview.learning.strategies.prompts import (
    CONFIDENCE,
    Evidence,
    Lesson,
    Level,
    LineId,
    MemoryId,
    render_context,
    system_prompt,
)
from memoryreview.learning.strategies.rewrites import diff_rewrite
from memoryreview.lib.text.budget import estimate_tokens
from memoryreview.vocabulary import Kind

OBSERVE_AT_TOKENS, REFLECT_AT_TOKENS = 30_000, 40_000
_DATED = re.compile(r"\d{4}-\d\d-\d\d \((?:high|medium|low)\): ")
_OBSERVER = (
    "You observe an agent's conversations and log what will matter later: what the user stated, what was "
    "decided, what was finished. One short observation each, with its priority: high for what the user "
    "stated, medium for details, low for what is uncertain."
)
_REFLECTOR = (
    "A log of observations has grown too long. Rewrite it shorter: join related entries, keep the dates and "
    'everything of high priority, and let the later entry win. "replaces" names the entries that each one '
    'carries on, and "keep" lists those that stay as they are. Whatever is in neither is lost.'
)


class Observation(Answer):
    text: str
    applies_when: str
    priority: Level
    evidence: Evidence


class Log(Answer):
    observations: list[Observation]


class Condensed(Lesson):
    # It may rest on old entries alone.
    evidence: list[LineId]
    replaces: list[MemoryId]


class Reflection(Answer):
    keep: list[MemoryId]
    entries: list[Condensed]


def _run(context: StrategyContext, ask: Ask) -> Result:
    log = [memory for memory in context.memories if _DATED.match(memory.content.text or "")]
    shown = render_context(context, memories=log, heading="The log so far")
    answer = ask(system_prompt(context, _OBSERVER, may_pass="Log nothing twice."), shown, Log)
    drafts = [_dated_draft(context, each) for each in answer.observations]
    # The log cannot grow to its usual size if it has to fit a smaller context first.
    if log and (
        context.memories_left_out
        or sum(estimate_tokens(each.content.text or "") for each in log) >= REFLECT_AT_TOKENS
    ):
        shorter = ask(system_prompt(context, _REFLECTOR), shown, Reflection)
        drafts += diff_rewrite(
            log, [each.draft(targets=tuple(each.replaces)) for each in shorter.entries], kept=shorter.keep
        )
    return Result(drafts)


def _dated_draft(context: StrategyContext, observation: Observation) -> ProposalDraft:
    """Draft an observation, dated from its episode and never by the model."""
    cited = {context.lines[pk].episode for pk in observation.evidence if pk in context.lines}
    day = max((episode.at for episode in context.episodes if episode.id in cited), default=context.now)
    text = f"{day:%Y-%m-%d} ({observation.priority}): {observation.text}" if observation.text.strip() else ""
    return ProposalDraft(
        text,
        observation.applies_when,
        CONFIDENCE[observation.priority],
        tuple(observation.evidence),
        kind=Kind.FACT,
    )


STRATEGY = Strategy(
    "observe",
    "Observational memory",
    "An observer writes dated, prioritised observations. A reflector condenses them when they grow long.",
    _run,
    due=lambda backlog: backlog.tokens >= OBSERVE_AT_TOKENS,
    keeps_facts=True,
)
