"""Retains episodes by default, and draws a lesson only from several varied ones."""

from collections.abc import Iterable

from memoryreview.learning.model_calls import Answer
from memoryreview.learning.strategies.base import Ask, Result, ShownEpisode, Strategy, StrategyContext
from memoryreview.learning.strategies.prompts import EpisodeId, Lesson, render_context, system_prompt
from memoryreview.vocabulary import Kind

_MIN_TASKS = 3
_TASK = (
    "You study an agent's raw episodes. Each is retained as it is, unless you have a reason to do "
    'otherwise. In "lessons", write each rule that three or more of them follow, citing each. Keep every '
    'condition, name and number that decides the outcome, and give each branch. In "archive", list only '
    "episodes that are broken or teach nothing."
)


class Archived(Answer):
    episode: EpisodeId
    why: str


class Verdicts(Answer):
    lessons: list[Lesson]
    archive: list[Archived]


def _run(context: StrategyContext, ask: Ask) -> Result:
    if not context.forced and _count_tasks(context.episodes) < _MIN_TASKS:
        why = f"A lesson needs {_MIN_TASKS} different tasks, and there are fewer so far."
        return Result(why=dict.fromkeys((episode.label for episode in context.episodes), why))
    # It is shown no memory, so that a lesson can never be drawn from an earlier summary.
    system = system_prompt(context, _TASK, may_pass="Writing no lesson is a good answer.")
    answer = ask(system, render_context(context, memories=()), Verdicts)
    result = _archive_unless_all(context, answer.archive)
    for lesson in answer.lessons:
        cited = {context.lines[pk].episode for pk in lesson.evidence if pk in context.lines}
        if (
            context.forced
            or _count_tasks(each for each in context.episodes if each.id in cited) >= _MIN_TASKS
        ):
            result.drafts.append(lesson.draft(kind=Kind.LESSON))
        else:
            result.dropped.append(f"“{lesson.text}” cites fewer than {_MIN_TASKS} different tasks.")
    return result


def _archive_unless_all(context: StrategyContext, archive: list[Archived]) -> Result:
    """Accept the model's list unless it names every episode.

    Nobody reviews archiving, and a model that finds no lesson may take that as a reason to archive
    everything.
    """
    why = {each.episode: each.why for each in archive}
    if why.keys() >= {episode.label for episode in context.episodes}:
        return Result(dropped=["The model would archive every episode that it read. All are retained."])
    return Result(archive=set(why), why=why)


def _count_tasks(episodes: Iterable[ShownEpisode]) -> int:
    return len({episode.task_digest or episode.id for episode in episodes})


STRATEGY = Strategy(
    "gated",
    "Gated",
    "Retains episodes by default. Draws a lesson only from three or more varied ones, or says nothing.",
    _run,
    looks_back=True,
)
