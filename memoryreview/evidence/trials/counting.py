"""Counts a trial's units, each once, in the order in which their results settled."""

from collections import defaultdict
from datetime import datetime

import numpy as np
from django.db.models import Exists, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from memoryreview.core.episodes.exposures import result
from memoryreview.evidence.trials.figures import Figures, Point, Result
from memoryreview.evidence.trials.statistic import BAR, Comparison
from memoryreview.models import Exposure, Feedback, LiveTrial, Occurrence, PatternScan
from memoryreview.vocabulary import Measure, TrialVerdict

BATCH_SIZE = 500
_GROWTH_BETWEEN_POINTS = 1.03


def due(trial: LiveTrial, now: datetime) -> QuerySet[Exposure]:
    """Return the exposures whose result is ready to be read."""
    exposures = trial.exposures.filter(due_at__lte=now)
    if trial.measure == Measure.PATTERN:
        scanned = PatternScan.objects.filter(project=trial.project_id).values("seq")
        return exposures.filter(episode__seq__lte=Subquery(scanned))
    return exposures


def count_batch(trial: LiveTrial, now: datetime) -> TrialVerdict | None:
    """Count the next units and save the trial's figures. It stops at the unit that gives a verdict.

    Call it under the project's lock.
    """
    scores = Feedback.objects.filter(episode=OuterRef("episode"), score__isnull=False).values("score")[:1]
    faults = Occurrence.objects.filter(episode=OuterRef("episode"), pattern__in=trial.patterns)
    rows = list(
        due(trial, now)
        .annotate(score=Coalesce(Subquery(scores), "episode__score"), recurred=Exists(faults))
        .order_by("due_at", "pk")
        .values_list("pk", "unit", "in_change", "episode__latest_outcome", "score", "recurred")[:BATCH_SIZE]
    )
    counted = trial.exposures.filter(result__isnull=False, unit__in=[row[1] for row in rows])
    seen = {None, *counted.values_list("unit", flat=True)}
    tally, by_result, verdict = Tally(trial), defaultdict(list), None
    for pk, unit, in_change, outcome, score, recurred in rows:
        known = result(outcome, score)
        value = float(not recurred) if trial.measure == Measure.PATTERN else known
        if unit not in seen and value is not None:
            seen.add(unit)
            by_result[value].append(pk)
            if verdict := tally.add(in_change, value, known):
                break
    Exposure.objects.filter(pk__in=[row[0] for row in rows]).update(due_at=None)
    # Most results are 0 or 1, which makes this several times quicker than `bulk_update`.
    for value, ids in by_result.items():
        Exposure.objects.filter(pk__in=ids).update(result=value)
    tally.store()
    trial.save(update_fields=["figures", "log_wealth"])
    return verdict


class Tally:
    """A trial's comparisons, loaded from its row. It reads and writes no table."""

    def __init__(self, trial: LiveTrial) -> None:
        self._trial, figures = trial, Figures.of(trial)
        self._history = figures.history
        self._is_guarded = trial.measure == Measure.PATTERN
        self.main = self._load("result", figures.result)
        self.guard = self._load("guard", figures.guard or Result())

    def _load(self, name: str, saved: Result) -> Comparison:
        trial = self._trial
        # With a guard, two tests can each say "worse", so they share the 5%.
        bars = BAR * 2 ** (trial.attempt - 1), BAR * (2 if self._is_guarded else 1)
        comparison = Comparison(trial.share, *bars, saved.change, saved.control)
        if name in trial.log_wealth:
            comparison.log_wealth = np.array(trial.log_wealth[name])
        return comparison

    def add(self, in_change: bool, value: float, outcome: float | None) -> TrialVerdict | None:
        self.main.add(in_change, value)
        verdict = self.main.verdict()
        if self._is_guarded and outcome is not None:
            self.guard.add(in_change, outcome)
            if self.guard.verdict() == TrialVerdict.WORSE:
                verdict = TrialVerdict.WORSE
        if (
            verdict
            or not self._history
            or self.main.units >= self._history[-1].units * _GROWTH_BETWEEN_POINTS
        ):
            now = Result.of(self.main)
            if now.difference is not None:
                self._history.append(Point(now.units, round(now.difference, 4), *now.interval))
        return verdict

    def store(self) -> None:
        """Put the figures on the trial, without saving it."""
        self._trial.figures = Figures(
            result=Result.of(self.main),
            guard=Result.of(self.guard) if self._is_guarded else None,
            is_uneven=self.main.is_uneven,
            history=self._history,
        ).model_dump(mode="json")
        kept = {"result": self.main} | ({"guard": self.guard} if self._is_guarded else {})
        self._trial.log_wealth = {name: each.log_wealth.tolist() for name, each in kept.items()}
