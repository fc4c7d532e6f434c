"""Retains episodes by default, and draws a lesson only from several varied ones."""

from collections.abc import Iterable

from memoryreview.learning.strategies.base import Ask, Brief, Result, Shown, Strategy
from memoryreview.learning.strategies.prompts import Answer, EpisodeId, Lesson, instructions, render_context
from memoryreview.vocabulary import Kind

_VARIED = 3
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


def _run(brief: Brief, ask: Ask) -> Result:
    if not brief.forced and _tasks(brief.episodes) < _VARIED:
        why = f"A lesson needs {_VARIED} different tasks, and there are not so many yet."
        return Result(why=dict.fromkeys((episode.label for episode in brief.episodes), why))
    # It is shown no memory, so that a lesson can never be drawn from an earlier summary.
    system = instructions(brief, _TASK, may_pass="Writing no lesson is a good answer.")
    answer = ask(system, render_context(brief, memories=()), Verdicts)
    result = _archiving(brief, answer.archive)
    for lesson in answer.lessons:
        cited = {brief.lines[pk].episode for pk in lesson.evidence if pk in brief.lines}
        if brief.forced or _tasks(each for each in brief.episodes if each.id in cited) >= _VARIED:
            result.drafts.append(lesson.draft(kind=Kind.LESSON))
        else:
            result.dropped.append(f"“{lesson.text}” cites fewer than {_VARIED} different tasks.")
    return result


def _archiving(brief: Brief, archive: list[Archived]) -> Result:
    """Nobody reviews it, and a model that finds no lesson may take that as a reason to archive everything."""
    why = {each.episode: each.why for each in archive}
    if why.keys() >= {episode.label for episode in brief.episodes}:
        return Result(dropped=["The model would archive every episode that it read. All are retained."])
    return Result(archive=set(why), why=why)


def _tasks(episodes: Iterable[Shown]) -> int:
    return len({episode.task_digest or episode.id for episode in episodes})


STRATEGY = Strategy(
    "gated",
    "Gated",
    "Retains episodes by default. Draws a lesson only from three or more varied ones, or says nothing.",
    _run,
    looks_back=True,
)
