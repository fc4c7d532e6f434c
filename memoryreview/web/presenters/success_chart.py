"""Charts success over time, with each change to shared memory marked."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from django.db.models import QuerySet

from memoryreview.core.access import Actor
from memoryreview.lib.intervals import wilson
from memoryreview.lib.text.budget import clip
from memoryreview.models import DailyCount, Episode, Version
from memoryreview.review.outcomes import totals_by
from memoryreview.vocabulary import Outcome
from memoryreview.web.pages import link
from memoryreview.web.presenters.line_chart import Label, LineChart, Sample

# If the days give fewer points than this, the newest episodes are charted in equal groups.
_FEWEST_POINTS, _EPISODES_READ, _GROUPS, _SMALLEST_GROUP = 4, 1000, 20, 10
_Y_TICKS = [Label(quarter / 4, f"{quarter * 25}%") for quarter in range(5)]


class _Period(NamedTuple):
    start: datetime
    label: str
    successes: int
    known: int


class SuccessChart(NamedTuple):
    chart: LineChart
    caption: str


def success_chart(
    days: QuerySet[DailyCount],
    episodes: QuerySet[Episode],
    changes: QuerySet[Version],
    span: tuple[date, date],
    actor: Actor,
) -> SuccessChart | None:
    periods, caption = _by_day(days, *span), "Success by day, in UTC. Quiet days are pooled."
    if len(_pooled(periods)) < _FEWEST_POINTS:
        periods = _in_groups(episodes)
        if len(periods) < 2:
            return None
        caption = f"Success over the newest episodes, in order. Each point is {periods[-1].known} of them."
    pooled = _pooled(periods)
    first = min(pooled)
    periods = periods[first:]
    last = len(periods) - 1
    ticks = sorted({round(last * third / 3) for third in range(4)})
    chart = LineChart(
        caption,
        [_sample((position - first) / last, each) for position, each in sorted(pooled.items())],
        [Label(position / last, periods[position].label) for position in ticks],
        _Y_TICKS,
        _marks(periods, changes.filter(created_at__gte=periods[0].start), actor),
    )
    return SuccessChart(chart, caption)


def _by_day(days: QuerySet[DailyCount], first: date, last: date) -> list[_Period]:
    counts = {day: each for (day,), each in totals_by(days.filter(day__range=(first, last)), "day").items()}
    every_day = (first + timedelta(days=number) for number in range((last - first).days + 1))
    return [
        _Period(
            datetime.combine(day, time(), UTC),
            f"{day.day} {day:%b}",
            *((counts[day].successes, counts[day].known) if day in counts else (0, 0)),
        )
        for day in every_day
    ]


def _in_groups(episodes: QuerySet[Episode]) -> list[_Period]:
    newest = episodes.order_by("-seq").values_list("occurred_at", "seq", "latest_outcome")[:_EPISODES_READ]
    rows = sorted(row for row in newest if row[2] != Outcome.UNKNOWN)
    size = max(math.ceil(len(rows) / _GROUPS), _SMALLEST_GROUP)
    groups = [rows[start : start + size] for start in range(len(rows) % size, len(rows), size)]
    return [
        _Period(group[0][0], f"#{number * size}", sum(each[2] == Outcome.SUCCESS for each in group), size)
        for number, group in enumerate(groups, 1)
    ]


def _pooled(periods: Sequence[_Period]) -> dict[int, _Period]:
    """Pool each period with those before it until there are enough outcomes. Key it by the newest's place."""
    pooled, successes, known, newest = {}, 0, 0, 0
    for position, period in reversed(list(enumerate(periods))):
        newest = newest if known else position
        successes, known = successes + period.successes, known + period.known
        if known >= _SMALLEST_GROUP:
            label = period.label if position == newest else f"{period.label} to {periods[newest].label}"
            pooled[newest] = _Period(period.start, label, successes, known)
            successes = known = 0
    return pooled


def _sample(x: float, period: _Period) -> Sample:
    rate = period.successes / period.known
    return Sample(
        x, rate, *wilson(period.successes, period.known), f"{period.label}: {rate:.0%} of {period.known:,}"
    )


def _marks(periods: Sequence[_Period], changes: QuerySet[Version], actor: Actor) -> list[Label]:
    """Return a mark for each period in which memory changed. It links to the newest change."""
    starts, by_period = [each.start for each in periods], defaultdict(list)
    columns = ("created_at", "memory", "number", "text")
    for change in changes.order_by("-seq").values_list(*columns, named=True):
        by_period[bisect_right(starts, change.created_at) - 1].append(change)
    marks = []
    for position, (newest, *others) in sorted(by_period.items()):
        more = f", and {len(others)} more" if others else ""
        text = f"{periods[position].label}: “{clip(newest.text or 'Erased', 25)}” changed{more}"
        url = link(actor, "memory", newest.memory, version=newest.number)
        marks.append(Label(position / (len(periods) - 1), text, url))
    return marks
