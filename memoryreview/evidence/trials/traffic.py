"""Reads a family's recent traffic, to tell what a trial could measure and how long it would take."""

from dataclasses import dataclass
from datetime import timedelta
from statistics import fmean

from django.utils import timezone

from memoryreview.core.episodes.exposures import result
from memoryreview.evidence.trials.statistic import units_needed
from memoryreview.models import Family
from memoryreview.vocabulary import Measure, TrialUnit

_SAMPLE, _PERIOD = 2000, timedelta(days=14)


@dataclass(frozen=True)
class Traffic:
    episodes: int
    with_receipt: int
    with_result: int
    mean_result: float
    # The distinct units a day that a trial could count, by unit and measure.
    units_a_day: dict[tuple[str, str], float]

    @property
    def has_few_results(self) -> bool:
        return 2 * self.with_result < self.episodes

    def days_needed(self, difference: float, share: float, unit: str, measure: str) -> float | None:
        """Return the fewest days that it would likely take, or None if no unit would be counted."""
        rate = self.units_a_day[unit, measure]
        return units_needed(difference, share, self.mean_result) / rate if rate else None


def recent_traffic(family: Family) -> Traffic:
    now = timezone.now()
    newest = family.episodes.filter(origin=None, erased_seq=None).order_by("-seq")
    columns = ("occurred_at", "session", "subject", "task_digest", "receipt", "latest_outcome", "score")
    rows = [
        row for row in newest.values_list(*columns, named=True)[:_SAMPLE] if row.occurred_at > now - _PERIOD
    ]
    results = [result(row.latest_outcome, row.score) for row in rows]
    known = [each for each in results if each is not None]
    # Less than a day says little about a day, unless the sample is full.
    span = (now - min((row.occurred_at for row in rows), default=now)) / timedelta(days=1)
    days = max(span, 1 if len(rows) < _SAMPLE else 0.01)
    units: dict[tuple[str, str], set[str | None]] = {(u, m): set() for u in TrialUnit for m in Measure}
    for row, value in zip(rows, results, strict=True):
        for measure in Measure if row.receipt else ():
            if value is not None or measure == Measure.PATTERN:
                units[TrialUnit.SESSION, measure].add(row.session or row.subject or row.task_digest)
                units[TrialUnit.SUBJECT, measure].add(row.subject)
    return Traffic(
        episodes=len(rows),
        with_receipt=sum(bool(row.receipt) for row in rows),
        with_result=len(known),
        mean_result=fmean(known) if known else 0.5,
        units_a_day={key: len(names - {None}) / days for key, names in units.items()},
    )
