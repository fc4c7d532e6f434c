"""Has the model read each failed episode whole, beside a success, and name the first wrong step."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated

from django.db.models import Avg, Q, QuerySet
from django.db.models.functions import Length

from memoryreview.core.audit.log import Log
from memoryreview.learning.failures.evidence import Scope
from memoryreview.learning.failures.transcripts import DATA, block, fit, join, record_lines, size, step_lines
from memoryreview.learning.load_context import instructions_of
from memoryreview.learning.model_calls import Answer, UnusableAnswer, one_of_shown
from memoryreview.learning.patterns.likeness import topic
from memoryreview.learning.steps import RunStep
from memoryreview.lib.text.budget import clip, estimate_tokens, fair_share
from memoryreview.models import Diagnosis, Episode, Proposal, Version
from memoryreview.vocabulary import SERVES_TEXT, Outcome

MAX_IN_A_RUN = 200
# A run stops diagnosing once this many more answers were unusable than usable.
_MAX_UNUSABLE = 5
_SUCCESSES_COMPARED = 300
_MIN_CONTRAST_TOKENS, _MAX_RECORD_TOKENS, _MAX_ANSWER_TOKENS = 300, 4000, 300
_MAX_EVIDENCE_STEPS = 6
_SYSTEM = f"""You find out what went wrong in one run of an AI agent.

You get the agent's instructions, the memory that it was given, perhaps a successful run for contrast, the \
run itself with numbered steps, and a record of its result. Compare what the agent did with what its \
instructions required, what the user asked for, and what the record says was expected. The agent never saw \
the record, which may be wrong, or hold goals that the user never stated. If the outcome is unknown, the \
run may not have failed. A successful run may still have mistakes. An error that the agent caused on \
purpose, or put right, is not the cause.

"explanation": what should have happened and what happened instead, in two or three sentences.
"step": the agent's earliest step of the mistake that decided the result. If it left something out, the \
step where it should have done it.
"evidence": the other steps that a reader needs in order to see the mistake.
"mistake": the kind of mistake, in one short sentence that would fit other runs too. Name the tool or rule, \
but no person, id or amount.
"advice": one sentence that tells the agent what to do next time, using only what it can know during a run.
"avoidable": true if the agent would have done right by following that advice. False if the fault lay with \
the user, a tool or the record alone, and then "mistake" and "advice" may be empty.

{DATA}"""


class _Verdict(Answer):
    explanation: str
    step: Annotated[str, one_of_shown("agent_steps")]
    evidence: list[Annotated[str, one_of_shown("steps")]]
    mistake: str
    advice: str
    # This comes last, because a small model that may blame nobody at once then looks no further.
    avoidable: bool


def undiagnosed(scope: Scope) -> QuerySet[Episode]:
    """Return the failures with no diagnosis. Unlabelled episodes count if a person asked for them."""
    if scope.selection.pattern:
        return Episode.objects.none()
    asked_for = scope.selection.episodes or scope.selection.outcome
    outcomes = [Outcome.FAILURE, Outcome.UNKNOWN] if asked_for else [Outcome.FAILURE]
    lacks_one = Q(diagnosis=None) | Q(diagnosis__state=Diagnosis.State.ERROR)
    return scope.episodes().filter(lacks_one, latest_outcome__in=outcomes)


def estimate(scope: Scope) -> tuple[int, int]:
    """Return how many episodes a run would diagnose, and about how many tokens that would take."""
    ids = list(undiagnosed(scope).order_by("-seq").values_list("pk", flat=True)[:MAX_IN_A_RUN])
    sample = Episode.objects.filter(pk__in=ids[:20]).aggregate(size=Avg(Length("search_text"), default=0))
    # A prompt holds two episodes, at 0.3 tokens for each character.
    prompt = min(round(0.6 * sample["size"]) + estimate_tokens(_SYSTEM), scope.run.budget)
    return len(ids), int(round(len(ids) * (prompt + _MAX_ANSWER_TOKENS), -3))


def next_step(scope: Scope) -> RunStep | None:
    run = scope.run
    done, unusable = run.diagnoses.count(), run.diagnoses.filter(state=Diagnosis.State.ERROR).count()
    if done >= MAX_IN_A_RUN or unusable - (done - unusable) >= _MAX_UNUSABLE:
        return None
    count = min(run.family.policy.concurrency, MAX_IN_A_RUN - done)
    waiting = undiagnosed(scope).defer("search_text").prefetch_related("later_feedback").order_by("-seq")
    # Episodes that have failed before go last, so that they can never block the others.
    if untried := list(waiting.filter(diagnosis=None)[:count]):
        return Diagnose(scope, untried)
    again = list(waiting.exclude(diagnosis__run=run)[:count])
    return DiagnoseAgain(scope, again) if again else None


@dataclass
class _Question:
    episode: Episode
    prompt: str
    shortened: bool
    # The ids of everything that the prompt quotes.
    holds: list[str]
    verdict: _Verdict | None = None
    error: UnusableAnswer | None = None

    @property
    def steps(self) -> list[str]:
        return [str(step) for step in range(len(self.episode.turns))]

    @property
    def agent_steps(self) -> list[str]:
        """An episode with only a task and feedback has no steps, and the model then names none."""
        turns = enumerate(self.episode.turns)
        return [str(step) for step, turn in turns if turn.speaker == "assistant"] or ["none"]


class Diagnose(RunStep):
    def __init__(self, scope: Scope, episodes: list[Episode]) -> None:
        super().__init__(scope.run)
        successes = scope.run.family.episodes.filter(
            latest_outcome=Outcome.SUCCESS, origin=None, erased_seq=None
        ).only("task", "task_digest", "metadata", "subject")
        recent = list(successes.order_by("-seq")[:_SUCCESSES_COMPARED])
        self.questions = [
            _build_question(
                each,
                _contrast(each, [*successes.filter(task_digest=each.task_digest)[:1], *recent]),
                self.budget,
            )
            for each in episodes
        ]
        self.record.holds = [pk for each in self.questions for pk in each.holds]
        self._record_fates()

    def call_model(self) -> None:
        with ThreadPoolExecutor(len(self.questions)) as pool:
            list(pool.map(self._ask, self.questions))
        # Answers that did arrive are saved. The next step asks the rest again, and meets the outage itself.
        outages = [each.error for each in self.questions if each.error and each.error.outage]
        if len(outages) == len(self.questions):
            raise outages[0]

    def _ask(self, question: _Question) -> None:
        try:
            ask = self.caller(steps=question.steps, agent_steps=question.agent_steps)
            verdict = ask(_SYSTEM, question.prompt, _Verdict)
            if verdict.avoidable and verdict.step not in question.agent_steps:
                raise UnusableAnswer("The model named a step that is not one of the agent's.")
            if not topic(verdict.explanation) or (verdict.avoidable and not topic(verdict.mistake)):
                raise UnusableAnswer("The model's diagnosis was empty.")
            question.verdict = verdict
        except UnusableAnswer as error:
            question.error = error

    def save(self, log: Log) -> list[Proposal]:
        self._store([each for each in self.questions if not (each.error and each.error.outage)])
        return []

    def fail(self, error: UnusableAnswer) -> None:
        """Send these episodes to the back of the line, in case it is they that the model cannot manage."""
        super().fail(error)
        self._store(self.questions)

    def _store(self, questions: list[_Question]) -> None:
        for question in questions:
            fields = {
                "family": self.run.family,
                "run": self.run,
                "model": self.record.model or "",
                "holds": question.holds,
            }
            Diagnosis.objects.update_or_create(
                episode=question.episode, defaults=fields | _findings(question)
            )
            self.why[question.episode.pk] = (
                question.verdict.explanation if question.verdict else str(question.error)
            )
        self._record_fates()

    def _record_fates(self) -> None:
        self.record.episodes = [
            {
                "id": each.episode.pk,
                "shortened": each.shortened,
                "fate": "diagnosed" if each.verdict else "retained",
            }
            for each in self.questions
        ]


class DiagnoseAgain(Diagnose):
    """Retries episodes that failed in an earlier run. If they time out again, the run still goes on."""

    def fail(self, error: UnusableAnswer) -> None:
        self.dropped.append(str(error))
        self._store(self.questions)


def _findings(question: _Question) -> dict[str, object]:
    if (verdict := question.verdict) is None:
        return {"state": Diagnosis.State.ERROR}
    names = ("explanation", "mistake", "advice")
    texts = {name: clip(" ".join(getattr(verdict, name).split()), _MAX_ANSWER_TOKENS) for name in names}
    if not verdict.avoidable:
        return {"state": Diagnosis.State.BLAMELESS, "explanation": texts["explanation"]}
    evidence = sorted({int(each) for each in verdict.evidence if each in question.steps})
    step = int(verdict.step) if verdict.step.isdigit() else None
    return {
        "state": Diagnosis.State.UNGROUPED,
        "step": step,
        "evidence": evidence[:_MAX_EVIDENCE_STEPS],
        **texts,
    }


def _contrast(failure: Episode, successes: Sequence[Episode]) -> Episode | None:
    """Return a success at the same task or, failing that, at the task with the most words in common."""
    words, task = topic((failure.task or "")[:1000]), failure.task_key

    def closeness(success: Episode) -> tuple[bool, float]:
        other = topic((success.task or "")[:1000])
        return success.task_key == task, len(words & other) / (len(words | other) or 1)

    best = max(successes, key=closeness, default=None)
    return Episode.objects.defer("search_text").get(pk=best.pk) if best and any(closeness(best)) else None


def _build_question(episode: Episode, success: Episode | None, budget: int) -> _Question:
    """The failure, its record and the instructions share the budget. The success gets what is left."""
    served = Version.objects.filter(receipts=episode.served_id, status__in=SERVES_TEXT, text__isnull=False)
    versions = list(served.order_by("seq")) if episode.served_id else []
    parts = {
        "instructions": instructions_of(episode).splitlines(),
        "memory": [f"- {each.text} (When: {each.applies_when})" for each in versions],
        "record": fit(record_lines(episode), _MAX_RECORD_TOKENS).splitlines(),
        "run": step_lines(episode),
    }
    room = budget - estimate_tokens(_SYSTEM) - 100
    share = fair_share([size(lines) for lines in parts.values()], room)
    fitted = {name: fit(lines, share) for name, lines in parts.items()}
    room -= sum(map(estimate_tokens, fitted.values()))
    contrast = ""
    if success and room >= _MIN_CONTRAST_TOKENS:
        relation = "same" if success.task_key == episode.task_key else "similar"
        contrast = block(
            "successful_run", fit(step_lines(success, numbered=False), room), f' task="{relation}"'
        )
    prompt = join(
        block("instructions", fitted["instructions"]),
        block("memory", fitted["memory"]),
        contrast,
        block("run", fitted["run"]),
        block("record", fitted["record"]),
    )
    holds = [episode.pk, *([success.pk] if success and contrast else []), *(each.pk for each in versions)]
    return _Question(episode, prompt, size(parts["run"]) > share, holds)
