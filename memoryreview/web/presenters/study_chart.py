"""The layout of a study's SVG chart. Positions are percentages, so it stretches but its text does not."""

from dataclasses import dataclass
from itertools import pairwise

from memoryreview.schemas.studies import Reading, Report
from memoryreview.studies import states
from memoryreview.vocabulary import Arm

_MOST_TICKS = 8
_SCORE_TICKS = (1, 0.75, 0.5, 0.25, 0)


@dataclass(frozen=True)
class Point:
    reading: Reading
    x: str
    y: str
    top: str
    bottom: str
    tokens_y: str
    # Whether this point is the lower end of the narrowest proven decline.
    fallen: bool


@dataclass(frozen=True)
class Chart:
    points: list[Point]
    # The class of each baseline, its reading and its height.
    baselines: list[tuple[str, Reading, str]]
    x_ticks: list[tuple[int, str]]
    y_ticks: list[tuple[float, str]]
    most_tokens: int
    # Whether some point was measured on fewer cases than the study has.
    partial: bool
    # Where the narrowest proven decline starts, and its width.
    band: tuple[str, str] | None

    @property
    def segments(self) -> list[tuple[Point, Point]]:
        return list(pairwise(self.points))


def chart_of(report: Report) -> Chart | None:
    """Lay out the chart, or return None until there are two points to join."""
    by_change = {reading.change: reading for reading in report.readings if reading.change is not None}
    if len(by_change) < 2:
        return None
    first, last = min(by_change), max(by_change)
    most_tokens = max(reading.tokens for reading in by_change.values())
    fall = report.narrowest
    start, end = (fall.better.change, fall.worse.change) if fall else (None, None)

    def x(change: int) -> str:
        return _percent((change - first) / (last - first))

    points = [
        Point(
            reading,
            x(change),
            y=_height(reading.score),
            top=_height(reading.high),
            bottom=_height(reading.low),
            tokens_y=_height(reading.tokens / (most_tokens or 1)),
            fallen=start is not None and change == end,
        )
        for change, reading in sorted(by_change.items())
    ]
    return Chart(
        points=points,
        baselines=_baselines(report),
        x_ticks=[(change, x(change)) for change in _ticks(first, last)],
        y_ticks=[(score, _height(score)) for score in _SCORE_TICKS],
        most_tokens=most_tokens,
        partial=any(reading.cases < report.cases for reading in by_change.values()),
        band=None if start is None or end is None else (x(start), x(first + end - start)),
    )


def _baselines(report: Report) -> list[tuple[str, Reading, str]]:
    """List the baselines measured on every case, because a line invites comparison with every point."""
    names: dict[str, str] = {states.at(0): Arm.NONE, Arm.EPISODIC: Arm.EPISODIC}
    whole = (each for each in report.readings if each.arm in names and each.cases == report.cases)
    return [(names[reading.arm], reading, _height(reading.score)) for reading in whole]


def _ticks(first: int, last: int) -> list[int]:
    stride = 2 ** ((last - first - 1) // _MOST_TICKS).bit_length()
    return [*(change for change in range(first, last, stride) if last - change > stride / 2), last]


def _height(fraction: float) -> str:
    return _percent(1 - fraction)


def _percent(fraction: float) -> str:
    return f"{fraction:.2%}"
