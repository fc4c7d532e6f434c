"""What a trial has counted so far, as it is stored on its row and given to pages and the API."""

from typing import Any, NamedTuple, Self

from pydantic import BaseModel

from memoryreview.evidence.trials.statistic import Arm, Comparison
from memoryreview.models import LiveTrial


class Point(NamedTuple):
    units: int
    difference: float
    low: float
    high: float


class Result(BaseModel):
    change: Arm = Arm()
    control: Arm = Arm()
    interval: tuple[float, float] = (-1, 1)

    @classmethod
    def of(cls, comparison: Comparison) -> Self:
        low, high = comparison.interval()
        return cls(
            change=comparison.change, control=comparison.control, interval=(round(low, 4), round(high, 4))
        )

    @property
    def units(self) -> int:
        return self.change.units + self.control.units

    @property
    def difference(self) -> float | None:
        change, control = self.change.mean, self.control.mean
        return None if change is None or control is None else change - control

    def serialize(self) -> dict[str, Any]:
        arms = {"change": self.change, "control": self.control}
        return {name: {"units": arm.units, "mean": arm.mean} for name, arm in arms.items()} | {
            "interval": list(self.interval)
        }


class Figures(BaseModel):
    result: Result = Result()
    # The known outcomes, when the result is the absence of a pattern.
    guard: Result | None = None
    is_uneven: bool = False
    # The result as units arrived, at intervals that grow with their number.
    history: list[Point] = []

    @classmethod
    def of(cls, trial: LiveTrial) -> Self:
        return cls.model_validate(trial.figures)


def serialize_trial(trial: LiveTrial) -> dict[str, Any]:
    figures = Figures.of(trial)
    copied = (
        "state",
        "verdict",
        "cause",
        "share",
        "unit",
        "measure",
        "settle_minutes",
        "created_at",
        "ended_at",
    )
    return {
        "id": trial.pk,
        "family": trial.family.name,
        "proposal": trial.proposal_id,
        "revision": trial.revision and trial.revision.number,
        "memory": trial.withheld and trial.withheld.memory_id,
        "version": trial.withheld and trial.withheld.number,
        **{name: getattr(trial, name) for name in copied},
        **figures.result.serialize(),
        "guard": figures.guard and figures.guard.serialize(),
        "uneven": figures.is_uneven,
    }
