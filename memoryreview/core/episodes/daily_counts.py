"""Keeps each family's count of episodes by day, so that no page has to count episodes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, date

from django.db import connection

from memoryreview.models import DailyCount, Episode
from memoryreview.vocabulary import Outcome

_COLUMNS: dict[str, str] = {Outcome.SUCCESS: "successes", Outcome.FAILURE: "failures"}
_COUNTS = ("episodes", "successes", "failures", "with_receipt")
# The ORM's upsert can only replace a count, and not add to it.
_ADD = f"""
    INSERT INTO {DailyCount._meta.db_table} AS old (family_id, day, is_new, {", ".join(_COUNTS)})
    VALUES (%s, %s, TRUE, %s, %s, %s, %s)
    ON CONFLICT (family_id, day) DO UPDATE
    SET is_new = TRUE, {", ".join(f"{name} = old.{name} + excluded.{name}" for name in _COUNTS)}
"""


def add(episodes: Iterable[Episode]) -> None:
    """Count new episodes. A placeholder for a claim or an imported file is no run of an agent."""
    days: dict[tuple[str, date], Counter[str]] = defaultdict(Counter)
    for episode in episodes:
        if episode.origin is None:
            counts = days[_family_and_day(episode)]
            counts.update(episodes=1, with_receipt=int(bool(episode.receipt)), **_count(episode.outcome))
    for key, counts in days.items():
        _update(*key, counts)


def change_outcome(episode: Episode, new: str) -> None:
    if episode.origin is None and new != episode.latest_outcome:
        counts = _count(episode.latest_outcome, -1) | _count(new)
        _update(*_family_and_day(episode), counts)


def _count(outcome: str, count: int = 1) -> dict[str, int]:
    return {_COLUMNS[outcome]: count} if outcome in _COLUMNS else {}


def _family_and_day(episode: Episode) -> tuple[str, date]:
    return episode.family_id, episode.occurred_at.astimezone(UTC).date()


def _update(family_id: str, day: date, counts: Mapping[str, int]) -> None:
    with connection.cursor() as cursor:
        cursor.execute(_ADD, [family_id, day.isoformat(), *(counts.get(name, 0) for name in _COUNTS)])
