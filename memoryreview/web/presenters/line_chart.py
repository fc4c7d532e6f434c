"""The geometry of a line with a band around it. Positions are percentages, so it fits any width."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class Sample(NamedTuple):
    # From 0 to 1.
    x: float
    value: float
    low: float
    high: float
    title: str = ""


class Label(NamedTuple):
    # From 0 to 1 along the x axis, or a value on the y axis.
    at: float
    text: str
    url: str = ""


@dataclass(frozen=True)
class LineChart:
    description: str
    samples: Sequence[Sample]
    x_ticks: Sequence[Label]
    # From the bottom of the plot to its top.
    y_ticks: Sequence[Label]
    marks: Sequence[Label] = field(default_factory=list)

    @property
    def line(self) -> str:
        return " ".join(f"{each.x * 100:.2f},{self._y(each.value)}" for each in self.samples)

    @property
    def band(self) -> str:
        edge = [(each.x, each.high) for each in self.samples]
        edge += [(each.x, each.low) for each in reversed(self.samples)]
        return " ".join(f"{x * 100:.2f},{self._y(value)}" for x, value in edge)

    @property
    def dots(self) -> list[tuple[str, str, str]]:
        return [
            (f"{each.x:.2%}", f"{self._y(each.value)}%", each.title) for each in self.samples if each.title
        ]

    @property
    def rows(self) -> list[tuple[str, Label]]:
        return [(f"{self._y(tick.at)}%", tick) for tick in self.y_ticks]

    @property
    def columns(self) -> list[tuple[str, Label]]:
        return [(f"{tick.at:.2%}", tick) for tick in self.x_ticks]

    @property
    def flags(self) -> list[tuple[str, Label]]:
        return [(f"{mark.at:.2%}", mark) for mark in self.marks]

    def _y(self, value: float) -> str:
        bottom, top = self.y_ticks[0].at, self.y_ticks[-1].at
        return f"{min(max((top - value) / (top - bottom), 0), 1) * 100:.2f}"
