"""In the style of Dynamic Cheatsheet: the whole sheet is rewritten, with no ground truth."""

from dataclasses import replace

from memoryreview.learning.model_calls import Answer
from memoryreview.learning.strategies.base import Ask, Result, ShownEpisode, Strategy, StrategyContext
from memoryreview.learning.strategies.prompts import TEXT, Lesson, MemoryId, render_context, system_prompt
from memoryreview.learning.strategies.rewrites import diff_rewrite

_TASK = (
    "You keep a short cheatsheet that helps an agent with this kind of task. Rewrite the whole sheet in the "
    'light of the latest episodes. Whatever you do not write again is lost. "replaces" names the old entries '
    "that each new one carries on. Do not retell the episodes. Write a few reusable rules, each saying what "
    "in a request decides the assistant's answer, and what that answer is."
)
# Under the usual words, a small model gave each entry its episode's date as the condition.
_FIELDS = f'{TEXT} "applies_when" says in words which requests it is for, and is never a date.'
_GROUND_TRUTH = ("correct answer", "feedback")


class Item(Lesson):
    replaces: list[MemoryId]


class Sheet(Answer):
    entries: list[Item]


def _run(context: StrategyContext, ask: Ask) -> Result:
    blind = replace(context, episodes=tuple(map(_without_ground_truth, context.episodes)))
    system = system_prompt(
        context, _TASK, may_pass="Copy an entry word for word if it needs no change.", fields=_FIELDS
    )
    sheet = ask(system, render_context(blind, heading="The sheet so far"), Sheet)
    entries = [item.draft(targets=tuple(item.replaces)) for item in sheet.entries]
    return Result(diff_rewrite(context.memories, entries))


def _without_ground_truth(episode: ShownEpisode) -> ShownEpisode:
    lines = tuple(line for line in episode.lines if line.speaker not in _GROUND_TRUTH)
    return replace(episode, outcome="unknown", score=None, lines=lines)


STRATEGY = Strategy(
    "cheatsheet",
    "Dynamic cheatsheet",
    "Rewrites the whole sheet, without seeing outcomes. What it omits is proposed for retirement.",
    _run,
    due=lambda backlog: True,
    batch=1,
)
