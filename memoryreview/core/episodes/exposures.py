"""Assigns units to a trial's arms, and records which episodes were in which."""

import hashlib
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import QuerySet

from memoryreview.core.episodes import receipts
from memoryreview.models import Episode, Exposure, LiveTrial
from memoryreview.models.prepared import prepared
from memoryreview.models.queries import insert_many, unsaved
from memoryreview.vocabulary import Measure, Outcome, TrialState

_UNIT_BYTES = 8


class Assignment(NamedTuple):
    """One unit's place in one trial. Without the trial's key, `unit` tells nothing of the arm."""

    unit: str
    in_change: bool
    # A random bit, which hides in a receipt whether the text on trial was served.
    mask: bool

    @classmethod
    def of(cls, unit: str, hash_key: str, share: float) -> "Assignment":
        number = int.from_bytes(_hash(unit, hash_key))
        return cls(unit, number < share * 256**_UNIT_BYTES, bool(number & 1))


def assign(name: str, hash_key: str, share: float) -> Assignment:
    """Return the assignment of the unit with this name. Every process gets the same one."""
    return Assignment.of(_hash(name, hash_key).hex(), hash_key, share)


def _hash(text: str, key: str) -> bytes:
    return hashlib.blake2b(text.encode(), key=key.encode(), digest_size=_UNIT_BYTES).digest()


def record(episodes: Sequence[Episode], now: datetime) -> None:
    """Save an exposure for each trial that the new episodes' receipts name."""
    marks = [
        (each, mark) for each in episodes for mark in receipts.trial_marks(each.project_id, each.receipt)
    ]
    # A restored backup may lack a trial that began after it was made.
    trials = {pk: _Terms(*row) for pk in {mark.trial_id for _, mark in marks} for row in _terms(pk)}
    rows = []
    for episode, mark in marks:
        if trial := trials.get(mark.trial_id):
            place = Assignment.of(mark.unit, trial.hash_key, trial.share)
            is_known = trial.measure == Measure.PATTERN or result(episode.outcome, episode.score) is not None
            rows.append(
                unsaved(
                    Exposure,
                    trial_id=mark.trial_id,
                    episode_id=episode.pk,
                    unit=mark.unit,
                    in_change=place.in_change,
                    got_text=mark.masked_got_text != place.mask,
                    due_at=_settled_at(trial, now) if is_known else None,
                )
            )
    insert_many(rows)


class _Terms(NamedTuple):
    hash_key: str
    share: float
    measure: str
    settle_minutes: int
    state: str


@prepared
def _terms(trial_id: str) -> QuerySet[LiveTrial, Any]:
    return LiveTrial.objects.filter(pk=trial_id).values_list(*_Terms._fields)


def note_feedback(episode: Episode, now: datetime) -> None:
    """Make the episode due for counting, if feedback has just given it its first result."""
    waiting = episode.exposures.filter(due_at=None, result=None, trial__ended_seq=None)
    for exposure in waiting.select_related("trial"):
        if result(episode.latest_outcome, episode.latest("score")) is not None:
            exposure.due_at = _settled_at(exposure.trial, now)
            exposure.save(update_fields=["due_at"])


def result(outcome: str, score: float | None) -> float | None:
    """Return 1 for a success and 0 for a failure, or else the score if it is from 0 to 1."""
    if outcome != Outcome.UNKNOWN:
        return float(outcome == Outcome.SUCCESS)
    return score if score is not None and 0 <= score <= 1 else None


def _settled_at(trial: LiveTrial | _Terms, now: datetime) -> datetime | None:
    return now + timedelta(minutes=trial.settle_minutes) if trial.state == TrialState.RUNNING else None
