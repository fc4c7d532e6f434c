"""The figures that say how agents are doing. The overview, the digest and `/metrics` all read them here."""

from dataclasses import dataclass
from datetime import UTC, date, timedelta
from typing import Any

from django.db.models import Q, QuerySet, Sum
from django.utils import timezone

from memoryreview.models import DailyCount

WEEK = timedelta(days=7)
_COLUMNS = ("episodes", "successes", "failures", "with_receipt")


@dataclass(frozen=True)
class Counts:
    episodes: int = 0
    successes: int = 0
    failures: int = 0
    with_receipt: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(getattr(self, name) + getattr(other, name) for name in _COLUMNS))

    @property
    def known(self) -> int:
        return self.successes + self.failures

    @property
    def success_rate(self) -> float | None:
        return self.successes / self.known if self.known else None

    def serialize(self) -> dict[str, Any]:
        return vars(self) | {"success_rate": self.success_rate}


def today() -> date:
    return timezone.now().astimezone(UTC).date()


def in_week(last_day: date) -> Q:
    return Q(day__gt=last_day - WEEK, day__lte=last_day)


def totals(days: QuerySet[DailyCount]) -> Counts:
    return Counts(*(each or 0 for each in days.aggregate(*map(Sum, _COLUMNS)).values()))


def totals_by(days: QuerySet[DailyCount], *columns: str) -> dict[tuple[Any, ...], Counts]:
    rows = days.values_list(*columns).annotate(*(Sum(name) for name in _COLUMNS))
    return {row[: len(columns)]: Counts(*row[len(columns) :]) for row in rows}
