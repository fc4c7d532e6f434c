"""Tries a drafted lesson on the steps that it cites, and has the model revise it where the agent still fails.

A replay leaves out the tasks of cited episodes, so it never uses a step that was tried here.
"""

import re
from dataclasses import dataclass, replace

from memoryreview.evidence.replay import cut_steps, moves
from memoryreview.evidence.replay.judging import judge_move
from memoryreview.evidence.replay.solver import next_move
from memoryreview.evidence.replay.step_cases import StepCaseBuilder
from memoryreview.learning.failures.evidence import Evidence
from memoryreview.learning.failures.file_lesson import Lesson
from memoryreview.learning.failures.privacy import private_parts
from memoryreview.learning.failures.transcripts import DATA, block, fit, join
from memoryreview.learning.model_calls import Answer, UnusableAnswer
from memoryreview.learning.steps import RunStep, has_model
from memoryreview.learning.strategies.prompts import has_words
from memoryreview.lib import llm
from memoryreview.lib.text.budget import clip
from memoryreview.models import Case, Content, Episode, Family
from memoryreview.recall.prompt import frame, memory_block
from memoryreview.schemas.replays import Move, RecordedStep
from memoryreview.vocabulary import Kind, PatternKind, Status

_MAX_REVISIONS, _MISSES_SHOWN, _TASK_TOKENS, _MISS_TOKENS = 2, 3, 200, 1500
_NUMBER = re.compile(r"\d{3,}")
_SYSTEM = f"""An AI agent had a lesson in its prompt, and still made the mistakes that are shown. Rewrite \
the lesson so that it makes the right move in these cases and in others like them.

Write one to three short sentences in the imperative. Name the tool and the argument, state the rule \
exactly, and give one made-up example of a right value. Keep whatever else the lesson says. Copy no name, \
id or date from the cases. Never advise overriding a safeguard.

{DATA}"""


class _Revision(Answer):
    text: str


@dataclass(frozen=True)
class _Miss:
    task: str
    step: RecordedStep
    move: Move

    def lines(self) -> list[str]:
        worked = Move(tool_calls=[each.model_dump() for each in self.step.accepted[:1]])
        return [
            f"Task: {clip(self.task, _TASK_TOKENS)}",
            f"The agent's move, which is wrong: {moves.describe(self.move)}",
            f"The right move: {moves.describe(worked)}" if worked.tool_calls else "",
            f"What went wrong at this step before: {self.step.fault}",
        ]


@dataclass(frozen=True)
class _Attempt:
    lesson: Lesson
    misses: list[_Miss]


def is_enabled(family: Family) -> bool:
    """The server's model plays the agent here, even where the replay has an external runner."""
    return bool(family.policy.step_cases and family.policy.runner) and has_model()


class WordingSearch:
    """The constructor reads the database. `improve` does not, and calls the models."""

    def __init__(self, step: RunStep, evidence: Evidence, episodes: dict[str, Episode]) -> None:
        self._step, self._evidence, self._episodes = step, evidence, episodes
        self._instructions = step.run.family.policy.instructions
        self._cases = self._cited_steps() if is_enabled(step.run.family) else []
        step.record.holds += list(episodes) if self._cases else []

    def _cited_steps(self) -> list[tuple[Case, RecordedStep]]:
        if self._evidence.pattern.kind == PatternKind.CORRECTION:
            return []
        builder, found = StepCaseBuilder(self._step.run.family), []
        for each in self._evidence.examples:
            if each.step is not None:
                episode = self._episodes[each.episode_id]
                step = cut_steps.failed_step(episode, each)
                found += [(case, step)] if (case := builder.build(episode, step)) else []
        return found

    def improve(self, draft: Lesson) -> Lesson:
        """Return the wording that got the most steps right, the earliest of equals. No error loses it."""
        attempts, stopped = list[_Attempt](), ""
        try:
            lesson = draft if self._cases else None
            while lesson:
                attempts.append(self._try(lesson))
                lesson = self._revise(attempts)
        except (llm.ModelError, UnusableAnswer) as error:
            stopped = f"Trying its wording stopped early. {error}"
        if not attempts:
            return replace(draft, tried=stopped)
        best = min(attempts, key=lambda each: len(each.misses))
        return replace(best.lesson, tried=f"{self._describe(attempts, best)} {stopped}".strip())

    def _describe(self, attempts: list[_Attempt], best: _Attempt) -> str:
        total = len(self._cases)
        score = f"got {total - len(best.misses)} of {total} cited steps right"
        if best is attempts[0]:
            others = " No revision did better." if len(attempts) > 1 else ""
            return f"With it, the model {score}.{others}"
        first = total - len(attempts[0].misses)
        return f"The model then revised it. This wording {score}, and the first got {first}."

    def _try(self, lesson: Lesson) -> _Attempt:
        content = Content(
            text=lesson.text,
            kind=Kind.LESSON,
            applies_when=lesson.applies_when,
            not_when=lesson.not_when,
            confidence=lesson.confidence,
        )
        memory = frame([memory_block(Status.ACTIVE, content, personal=self._evidence.subject is not None)])
        misses = []
        for case, step in self._cases:
            solver = self._step.model("solver")
            move, tokens = next_move(solver, case, memory, instructions=self._instructions)
            call = {"system": memory, "prompt": case.task, "answer": moves.describe(move), "tokens": tokens}
            self._step.calls.append(call)
            if (score := moves.score_step(step, move)) is None:
                judgement = judge_move(self._step.model("judge"), case, move)
                score, call["tokens"] = judgement.score, tokens + judgement.tokens
            misses += [_Miss(case.task or "", step, move)] if score < 1 else []
        return _Attempt(lesson, misses)

    def _revise(self, attempts: list[_Attempt]) -> Lesson | None:
        """Return a new wording of the last attempt, or None if there is no call for one or it is unusable."""
        last = attempts[-1]
        if not last.misses or len(attempts) > _MAX_REVISIONS:
            return None
        room = min(self._step.budget // (_MISSES_SHOWN + 1), _MISS_TOKENS)
        cases = (
            block("example", fit(list(filter(None, each.lines())), room))
            for each in last.misses[:_MISSES_SHOWN]
        )
        text = self._step.caller()(_SYSTEM, join(block("memory", last.lesson.text), *cases), _Revision).text
        lesson = replace(last.lesson, text=text.strip())
        is_new = has_words(text) and all(lesson != each.lesson for each in attempts)
        evidence = self._evidence
        is_private = evidence.subject is None and private_parts(
            lesson.prose, evidence.examples, self._episodes
        )
        return (
            lesson if is_new and not (is_private or self._copies_a_task(text, attempts[0].lesson)) else None
        )

    def _copies_a_task(self, text: str, draft: Lesson) -> bool:
        """A wording that names one task's id gets that step right, and teaches nothing about the next."""
        tasks = [set(_NUMBER.findall(case.task or "")) for case, _ in self._cases]
        added = set(_NUMBER.findall(text)) - set(_NUMBER.findall(draft.text))
        return any(sum(number in each for each in tasks) == 1 for number in added)
