"""Decides which patterns need a lesson, and gathers the evidence that each lesson will cite."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, QuerySet

from memoryreview.learning.batches import readable_episodes, selection_of
from memoryreview.learning.patterns.examples import MIN_SUBJECTS, MIN_TASKS, varied
from memoryreview.learning.patterns.queries import is_served, prefetch_proposals
from memoryreview.learning.strategies import STRATEGIES
from memoryreview.models import Consolidation, Episode, Memory, Occurrence, Pattern, Version
from memoryreview.models.queries import where
from memoryreview.vocabulary import FAILURES, SERVES_TEXT, State

MIN_EPISODES = 3
_FEW = 5
_MAX_PATTERNS, _CANDIDATES, _EXAMPLES = 100, 200, 6
_TASKS_FOR_REPLAY = 10


class NoLesson(Exception):
    """The pattern gets no lesson in this run. The message says why, for the run's page."""


@dataclass(frozen=True)
class Evidence:
    pattern: Pattern
    # The lesson is written from these and nothing else, and it cites them all.
    examples: list[Occurrence]
    # Set if the lesson is for one subject only, because nobody else has met the pattern.
    subject: str | None
    # The memories that most of the examples were served, and that did not prevent them.
    served: list[Version]

    @property
    def task_count(self) -> int:
        return len({each.task_key for each in self.examples})


class Scope:
    """What one run may read."""

    def __init__(self, run: Consolidation) -> None:
        self.run, self.selection = run, selection_of(run)
        # A person who chose a pattern, or a few episodes, wants a lesson even from one example.
        self.hand_picked = bool(self.selection.pattern) or 0 < len(self.selection.episodes or ()) <= _FEW

    def episodes(self) -> QuerySet[Episode]:
        readable = readable_episodes(self.run.family, STRATEGIES[FAILURES], self.selection)
        return where(readable, subject=self.run.subject).filter(seq__lte=self.run.seq)

    def occurrences(self) -> QuerySet[Occurrence]:
        return Occurrence.objects.filter(Exists(self.episodes().filter(pk=OuterRef("episode"))))

    def patterns(self, *, min_episodes: int) -> QuerySet[Pattern]:
        """Return the patterns that occur in these episodes, the largest first."""
        patterns = self.run.family.patterns.order_by("-episodes", "tool", "summary", "pk")
        if self.selection.pattern:
            return patterns.filter(pk=self.selection.pattern)
        occurs = Exists(self.occurrences().filter(pattern=OuterRef("pk")))
        return patterns.filter(occurs, muted=False, episodes__gte=min_episodes)

    def patterns_to_draft(self) -> Iterator[Pattern]:
        """Yield the patterns that this stage has not tried yet, except those whose lesson awaits review."""
        steps = self.run.steps.filter(stage=self.run.stage)
        tried = {pk for ids in steps.values_list("patterns", flat=True) for pk in ids}
        patterns = list(self.patterns(min_episodes=1 if self.hand_picked else MIN_EPISODES)[:_MAX_PATTERNS])
        prefetch_proposals(patterns)
        for pattern in patterns:
            if pattern.pk not in tried and not self._is_answered(pattern):
                yield pattern

    def _is_answered(self, pattern: Pattern) -> bool:
        """A lesson that was rejected or retired is an answer too, unless a person asks again."""
        shared = [each for each in pattern.proposals.all() if each.subject is None]
        # A lesson for one subject stops being an answer once enough others have met the pattern.
        proposals = shared if pattern.subjects >= MIN_SUBJECTS else list(pattern.proposals.all())
        if not proposals or proposals[0].state == State.PENDING:
            return bool(proposals)
        if self.hand_picked:
            return False
        newest = proposals[0]
        return not is_served(newest) or len(self._candidates(pattern, despite=newest.memory)) < MIN_EPISODES

    def _candidates(self, pattern: Pattern, *, despite: Memory | None = None) -> list[Occurrence]:
        """Return the newest occurrences. With `despite`, only those whose episode was served that memory."""
        occurrences = self.occurrences().filter(pattern=pattern)
        if despite:
            occurrences = occurrences.filter(episode__served__versions=despite.current_id)
        return list(occurrences.order_by("-seq")[:_CANDIDATES])

    def evidence(self, pattern: Pattern) -> Evidence:
        """Return the examples for the pattern's lesson, or raise `NoLesson` if they are too few."""
        lesson = next(filter(is_served, pattern.proposals.all()), None)
        despite = self._candidates(pattern, despite=lesson.memory) if lesson else []
        candidates = despite if len(despite) >= MIN_EPISODES else self._candidates(pattern)
        if len(candidates) < (1 if self.hand_picked else MIN_EPISODES):
            raise NoLesson("Too few of its episodes are within this run's limits.")
        subject, usable = self._audience(candidates)
        examples = varied(usable, self._how_many_to_cite(usable))
        return Evidence(pattern, examples, subject, _served_to_most(examples, pattern, subject))

    def _how_many_to_cite(self, usable: list[Occurrence]) -> int:
        """A replay cannot use the tasks that a lesson cites, so leave it some if there are few."""
        spare = len({each.task_key for each in usable}) - _TASKS_FOR_REPLAY
        return min(max(spare, MIN_EPISODES), _EXAMPLES) if self.run.family.policy.step_cases else _EXAMPLES

    def _audience(self, candidates: list[Occurrence]) -> tuple[str | None, list[Occurrence]]:
        """Return whom the lesson can be for, with None for everyone, and the occurrences that allow it."""
        subjects = Counter(each.subject for each in candidates if each.subject)
        anonymous = [each for each in candidates if not each.subject]
        choices: list[tuple[str | None, list[Occurrence]]] = [(None, anonymous)]
        if len(subjects) >= MIN_SUBJECTS:
            # Three customers with the same request are three situations, so tasks are not counted here.
            return None, [each for each in candidates if each.subject]
        if len(subjects) == 1:
            choices.append((next(iter(subjects)), [each for each in candidates if each.subject]))
        for subject, usable in choices:
            if len({each.task_key for each in usable}) >= (1 if self.hand_picked else MIN_TASKS):
                return subject, usable
        if len(subjects) > 1:
            raise NoLesson(f"A shared lesson needs {MIN_SUBJECTS} subjects, and this has {len(subjects)}.")
        raise NoLesson("Its episodes are all attempts at one task.")


def _served_to_most(examples: list[Occurrence], pattern: Pattern, subject: str | None) -> list[Version]:
    """Return the current versions of the memories that most of the examples were served."""
    receipts = Episode.objects.filter(pk__in=[each.episode_id for each in examples], served__isnull=False)
    counts = Counter(pk for pk, _ in set(receipts.values_list("served__versions__memory", "pk")))
    usual = [pk for pk, count in counts.items() if 2 * count > len(examples)]
    usual += [each.memory_id for each in pattern.proposals.all() if is_served(each) and each.memory_id]
    own = Memory.objects.filter(pk__in=usual, family=pattern.family_id, subject=subject)
    served = own.filter(current__status__in=SERVES_TEXT).select_related("current").order_by("seq")
    return [memory.current for memory in served]
