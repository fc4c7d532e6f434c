"""Counts episodes by period, and turns those counts into a pattern's rate and trend."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Literal

from memoryreview.lib.text.cleaning import digest
from memoryreview.models import Pattern, Proposal, Tally
from memoryreview.models.queries import in_batches

EVERY_EPISODE = ""
# Every shell command counts under one key. A lesson often replaces the program that failed with another, and
# the runs that follow it must still be counted.
SHELL = "shell"
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_DAY = timedelta(days=1) // _MICROSECOND
_TREND_BARS, _TREND_DAYS = 12, 84
# A change of more than this many standard errors is called a rise or a fall.
_SIGNIFICANT = 2


@lru_cache(maxsize=1000)
def tool_key(tool: str) -> str:
    return digest(tool)[:32]


def microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


class Periods:
    """A family's periods. They are days, split wherever a pattern's lesson was approved.

    The split makes "before" and "since" exact without counting episodes when a page is opened.
    """

    def __init__(self, family_id: str) -> None:
        approved = Proposal.objects.filter(patterns__family=family_id, memory__isnull=False)
        moments = approved.values_list("decision__created_at", flat=True)
        self._splits = sorted(microseconds(moment) for moment in moments if moment)

    def start_of(self, moment: datetime) -> int:
        at = microseconds(moment)
        earlier = bisect_right(self._splits, at)
        return max([at - at % _DAY, *self._splits[max(earlier - 1, 0) : earlier]])


def add_to_tallies(family_id: str, changes: Mapping[tuple[str, int], int]) -> None:
    """Add to the count for each key and period. Call it under the project's lock."""
    totals = Counter({place: change for place, change in changes.items() if change})
    starts = {start for _, start in totals}
    for rows in in_batches(Tally.objects.filter(family=family_id), "key", {key for key, _ in totals}):
        for key, start, count in rows.filter(start__range=(min(starts), max(starts))).values_list(
            "key", "start", "count"
        ):
            if (key, start) in totals:
                totals[key, start] += count
    Tally.objects.bulk_create(
        [Tally(family_id=family_id, key=key, start=start, count=n) for (key, start), n in totals.items()],
        update_conflicts=True,
        unique_fields=["family", "key", "start"],
        update_fields=["count"],
    )


@dataclass(frozen=True)
class Rate:
    episodes: int
    # The episodes that could have met the pattern: those that called its tool, or else all.
    out_of: int

    @property
    def share(self) -> float:
        return self.episodes / self.out_of if self.out_of else 0


@dataclass(frozen=True)
class History:
    """A pattern's counts, and those of the episodes that could have met it, by each period's start."""

    met: Mapping[int, int]
    exposed: Mapping[int, int]

    def rate(self, *, since: datetime | None = None, before: datetime | None = None) -> Rate:
        start = microseconds(since) if since else -math.inf
        end = microseconds(before) if before else math.inf
        return Rate(
            *(sum(n for at, n in each.items() if start <= at < end) for each in (self.met, self.exposed))
        )

    def bars(self) -> list[Rate]:
        """Return the rate in up to twelve equal spans of days, ending on the last day with an episode."""
        if not self.exposed:
            return []
        last = max(self.exposed) // _DAY
        days = min(last - min(self.exposed) // _DAY + 1, _TREND_DAYS)
        width = math.ceil(days / _TREND_BARS)
        totals = [[0, 0] for _ in range(math.ceil(days / width))]
        for column, counts in enumerate((self.met, self.exposed)):
            for start, count in counts.items():
                if (age := (last - start // _DAY) // width) < len(totals):
                    totals[age][column] += count
        return [Rate(*total) for total in reversed(totals)]


def direction(bars: list[Rate]) -> Literal["rising", "falling", "steady"] | None:
    """Compare the later half of the bars with the earlier. None if either half has no episode."""
    halves = bars[: len(bars) // 2], bars[len(bars) // 2 :]
    early, late = (Rate(sum(b.episodes for b in half), sum(b.out_of for b in half)) for half in halves)
    if not (early.out_of and late.out_of):
        return None
    pooled = min((early.episodes + late.episodes) / (early.out_of + late.out_of), 1)
    error = math.sqrt(pooled * (1 - pooled) * (1 / early.out_of + 1 / late.out_of))
    if abs(late.share - early.share) <= _SIGNIFICANT * error:
        return "steady"
    return "rising" if late.share > early.share else "falling"


def load_histories(family_id: str, patterns: Iterable[Pattern]) -> dict[str, History]:
    """Return each pattern's history by its id."""
    exposure_keys = {each.pk: _exposure_key(each) for each in patterns}
    counts: defaultdict[str, dict[int, int]] = defaultdict(dict)
    keys = {*exposure_keys, *exposure_keys.values()}
    for rows in in_batches(Tally.objects.filter(family=family_id), "key", keys):
        for key, start, count in rows.values_list("key", "start", "count"):
            counts[key][start] = count
    return {pk: History(counts[pk], counts[key]) for pk, key in exposure_keys.items()}


def _exposure_key(pattern: Pattern) -> str:
    if pattern.in_shell:
        return SHELL
    return tool_key(pattern.tool) if pattern.tool else EVERY_EPISODE
