"""Has the model write the lesson for one pattern, from the steps where its examples went wrong."""

from typing import Annotated

from memoryreview.core.audit.log import Log
from memoryreview.learning.failures.evidence import Evidence, NoLesson, Scope
from memoryreview.learning.failures.file_lesson import (
    Lesson,
    build_proposal,
    explain,
    file_lesson,
    load_episodes,
)
from memoryreview.learning.failures.privacy import private_parts
from memoryreview.learning.failures.transcripts import DATA, block, fit, join, size, step_lines
from memoryreview.learning.failures.wording import WordingSearch
from memoryreview.learning.load_context import instructions_of
from memoryreview.learning.model_calls import Answer, UnusableAnswer, one_of_shown
from memoryreview.learning.patterns.likeness import topic
from memoryreview.learning.steps import RunStep
from memoryreview.learning.strategies.prompts import CONFIDENCE, Level, has_words
from memoryreview.lib.text.budget import clip, estimate_tokens, fair_share
from memoryreview.models import Consolidation, Episode, Family, Occurrence, Pattern, Proposal
from memoryreview.vocabulary import Op, PatternKind, State

_MAX_MEMORIES, _MAX_PROPOSALS, _PROPOSALS_COMPARED, _MAX_FAILURES = 5, 6, 100, 3
_STEPS_BEFORE, _STEPS_AFTER, _MAX_EXAMPLE_TOKENS = 6, 3, 3000
_PROPOSAL_TOKENS = 300
# A lesson that has this share of a proposal's words is a copy of it.
_COPIED = 2 / 3
_NONE = "none"
_SYSTEM = f"""You write a lesson that will be added to an AI agent's prompt, for every later run. You get \
its instructions, and examples from one or more runs that seem to show the same mistake.

"text": one to three sentences in the imperative. Say exactly what to check or do, and at which point. Name \
the tools, arguments and rules. Keep each condition, limit and exception that decides the outcome. Do not \
only say that something failed, and do not claim more than the examples and instructions show. Leave out \
whatever belongs to one run or one person, such as a name, id, date, amount or quotation.
"applies_when": the request or situation that it is for, in everyday words.
"not_when": a nearby situation where it would be wrong, or "".
"replaces": "{_NONE}", unless a memory is shown that is about this mistake. Then give its id. The agent had \
it and still went wrong, so write "text" as a better version that keeps all else it says.
"confidence": high if several runs and the instructions support it, low if the cause is uncertain.

A call that got past an error is not always right: never advise overriding a safeguard.

Put one lesson in "lessons". Leave that empty if the examples show no mistake that advice could prevent, \
such as an error caused on purpose to reproduce a bug, or if a listed proposal already says it.

{DATA}"""
_LABELS: dict[str, str] = {
    PatternKind.TOOL_ERROR: "The error",
    PatternKind.CORRECTION: "The correction",
    PatternKind.DIAGNOSIS: "The mistake",
}


class _Written(Answer):
    text: str
    applies_when: str
    not_when: str
    replaces: Annotated[str, one_of_shown("memories")]
    confidence: Level


class _Lessons(Answer):
    lessons: list[_Written]


def next_step(scope: Scope) -> RunStep | None:
    if count_failures(scope.run) >= _MAX_FAILURES:
        return None
    due = (
        each
        for each in scope.patterns_to_draft()
        if scope.hand_picked or each.episodes >= 2 * each.drafted_at_size
    )
    pattern = next(due, None)
    return DraftWithModel(scope, pattern) if pattern else None


def count_failures(run: Consolidation) -> int:
    """Count the patterns for which the model's answer could not be used in this run."""
    return run.steps.filter(stage="draft", failed=True).count()


class DraftWithModel(RunStep):
    def __init__(self, scope: Scope, pattern: Pattern) -> None:
        super().__init__(scope.run)
        self.pattern, self.family = pattern, self.run.family.name
        self.evidence: Evidence | None = None
        self.lesson: Lesson | None = None
        self.record.holds = list(pattern.examples)
        try:
            self.evidence = evidence = scope.evidence(pattern)
        except NoLesson as reason:
            self.dropped.append(explain(pattern, reason))
            return
        self.episodes = load_episodes(evidence)
        words = topic(f"{pattern.tool or ''} {pattern.summary} {pattern.fix or ''}")
        served = sorted(evidence.served, key=lambda each: -len(words & topic(each.text or "")))
        self.memories = {f"M{number}": each for number, each in enumerate(served[:_MAX_MEMORIES], 1)}
        related = _related_proposals(self.run.family, evidence.subject, words)
        self.prompt = self._build_prompt(evidence, [_proposal_line(each) for each in related])
        self.prompt_without_proposals = self._build_prompt(evidence, [])
        self.proposed = [topic(clip(each.current.text or "", _PROPOSAL_TOKENS)) for each in related]
        self.record.versions = [each.pk for each in self.memories.values()]
        self.record.holds += [
            *self.episodes,
            *self.record.versions,
            *(pk for each in related for pk in (each.pk, each.current_id)),
        ]
        self.search = WordingSearch(self, evidence, self.episodes)

    def _build_prompt(self, evidence: Evidence, proposals: list[str]) -> str:
        context = join(
            *(
                block("memory", f"{each.text}\nWhen: {each.applies_when}", f' id="{label}"')
                for label, each in self.memories.items()
            ),
            block("proposals", fit(proposals, self.budget // 6)),
        )
        instructions = instructions_of(self.episodes[evidence.examples[0].episode_id]).splitlines()
        examples = [self._example(each, self.episodes[each.episode_id]) for each in evidence.examples]
        room = self.budget - estimate_tokens(_SYSTEM + context) - 100
        fitted = fit(instructions, room * 2 // 5)
        share = min(
            fair_share(list(map(size, examples)), room - estimate_tokens(fitted)), _MAX_EXAMPLE_TOKENS
        )
        return join(
            block("instructions", fitted), context, *(block("example", fit(each, share)) for each in examples)
        )

    def _example(self, occurrence: Occurrence, episode: Episode) -> list[str]:
        """Return the task, the steps around the mistake and any recovery, and what is known to be wrong."""
        wrong = len(episode.turns) if occurrence.step is None else occurrence.step
        steps = set(range(wrong - _STEPS_BEFORE, wrong + _STEPS_AFTER)) | set(occurrence.steps)
        place = "" if occurrence.step is None else f" at step {wrong}"
        remarks = [f"{_LABELS[self.pattern.kind]}{place}: {occurrence.text}"]
        remarks += [
            f"{name.title()}: {text}"
            for name in ("explanation", "advice")
            if (text := occurrence.details.get(name))
        ]
        if fixed := occurrence.recovery_step:
            steps |= set(range(fixed - _STEPS_AFTER, fixed + 1))
            remarks.append(f"The call that worked is step {fixed}.")
        return [
            f"task: {' '.join((episode.task or '').split())}",
            *step_lines(episode, steps),
            *remarks,
        ]

    def call_model(self) -> None:
        try:
            self.lesson = self.search.improve(self._draft(self.evidence)) if self.evidence else None
        except NoLesson as reason:
            self.dropped.append(explain(self.pattern, reason))
        except UnusableAnswer as error:
            if error.outage:
                raise
            self.record.failed = True
            self.dropped.append(explain(self.pattern, error))

    def _draft(self, evidence: Evidence) -> Lesson:
        """A small model may just copy a listed proposal. It is then asked again without them."""
        lesson = self._ask(evidence, self.prompt)
        words = topic(lesson.text)
        if any(len(words & each) >= _COPIED * len(each) for each in self.proposed):
            return self._ask(evidence, self.prompt_without_proposals)
        return lesson

    def _ask(self, evidence: Evidence, question: str) -> Lesson:
        """Ask for the lesson, and once more if it repeats someone's data."""
        prompt = question
        for _ in range(2):
            answer = self.caller(memories=[*self.memories, _NONE])(_SYSTEM, prompt, _Lessons)
            if not answer.lessons:
                raise NoLesson("The model found nothing new that advice could prevent.")
            written = answer.lessons[0]
            if not (has_words(written.text) and has_words(written.applies_when)):
                raise UnusableAnswer("The model's lesson has no text or no condition.")
            if written.text.strip(" .").casefold() in _SYSTEM.casefold():
                raise NoLesson("The model only repeated its own instructions.")
            not_when = written.not_when.strip() if topic(written.not_when) - {_NONE, "n"} else None
            lesson = Lesson(
                written.text.strip(),
                written.applies_when.strip(),
                CONFIDENCE[written.confidence],
                not_when,
                self.memories.get(written.replaces),
            )
            private = (
                [] if evidence.subject else private_parts(lesson.prose, evidence.examples, self.episodes)
            )
            if not private:
                return lesson
            listed = "; ".join(private[:10])
            prompt = f"{question}\n\nThese belong to one person, so write the lesson without them: {listed}"
        raise NoLesson("The model twice put one person's data or words into it.")

    def save(self, log: Log) -> list[Proposal]:
        self.record.patterns = [self.pattern.pk]
        if self.calls and not self.record.failed:
            Pattern.objects.filter(pk=self.pattern.pk).update(drafted_at_size=self.pattern.episodes)
        if not (self.lesson and self.evidence):
            return []
        try:
            method = f"It was written by the model {self.record.model}, from the steps that it quotes."
            data = build_proposal(
                self.lesson, self.evidence, self.episodes, family=self.family, method=method
            )
            return [file_lesson(log, self.pattern, data)]
        except NoLesson as reason:
            self.dropped.append(explain(self.pattern, reason))
            return []


def _related_proposals(family: Family, subject: str | None, words: frozenset[str]) -> list[Proposal]:
    """Return the recent proposals that share the most words with the pattern, so that none is repeated."""
    proposals = family.proposals.filter(subject=subject, current__text__isnull=False).exclude(op=Op.RETIRE)
    listed = (
        proposals.filter(state__in=(State.PENDING, State.REJECTED))
        .select_related("current", "decision")
        .order_by("-seq")
    )
    shared = {
        each: len(words & topic((each.current.text or "")[:2000])) for each in listed[:_PROPOSALS_COMPARED]
    }
    return sorted(filter(shared.get, shared), key=lambda each: -shared[each])[:_MAX_PROPOSALS]


def _proposal_line(proposal: Proposal) -> str:
    reason = proposal.decision.reason if proposal.decision else None
    line = f"{proposal.state}: {clip(proposal.current.text or '', _PROPOSAL_TOKENS)}" + (
        f" (Reason: {reason})" if reason else ""
    )
    return " ".join(line.split())
