"""Keeps each family's count of episodes by day, so that no page has to count episodes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, date

from django.db.models import F

from memoryreview.models import DailyCount, Episode
from memoryreview.vocabulary import Outcome

_COLUMNS: dict[str, str] = {Outcome.SUCCESS: "successes", Outcome.FAILURE: "failures"}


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
    """The caller holds the project's lock, so no other writer can create the row in between."""
    row = DailyCount.objects.filter(family=family_id, day=day)
    if not row.update(is_new=True, **{name: F(name) + count for name, count in counts.items()}):
        DailyCount.objects.create(family_id=family_id, day=day, is_new=True, **counts)
