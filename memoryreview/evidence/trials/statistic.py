"""A sequential test of whether a randomised change moves a result that lies between 0 and 1.

It bets on the difference between the arms, so it stays valid however often anyone looks.
docs/explanation/trials.md has the formula.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from memoryreview.vocabulary import TrialVerdict

# Fair bets multiply their stake by this much with a chance of at most 5%.
BAR = 20
NEGLIGIBLE = 0.05
_BETS = np.array([0.03, 0.06, 0.12, 0.25, 0.5])
# Each of these true differences is bet against, from above and from below. Those left form the interval.
_DIFFERENCES = np.linspace(-1, 1, 201)
_DECISIVE = [int(np.argmin(abs(_DIFFERENCES - each))) for each in (-NEGLIGIBLE, 0, NEGLIGIBLE)]
_STAKES = np.array([1, -1])[:, None, None] * _BETS
# A split this many standard errors from the share has a chance of 1% at any one look.
_UNEVEN = 2.58


@dataclass
class Arm:
    units: int = 0
    total: float = 0

    @property
    def mean(self) -> float | None:
        return self.total / self.units if self.units else None


@dataclass
class Comparison:
    share: float
    better_bar: float = BAR
    worse_bar: float = BAR
    change: Arm = field(default_factory=Arm)
    control: Arm = field(default_factory=Arm)
    # By direction (up, then down), difference and bet.
    log_wealth: NDArray[np.float64] = field(
        default_factory=lambda: np.zeros((2, len(_DIFFERENCES), len(_BETS)))
    )

    @property
    def units(self) -> int:
        return self.change.units + self.control.units

    def add(self, in_change: bool, result: float) -> None:
        mean = (0.5 + self.change.total + self.control.total) / (1 + self.units)
        larger = max(self.share, 1 - self.share)
        gain = (result - mean) * (in_change - self.share) / larger
        self.log_wealth += np.log1p(_STAKES * (gain - (1 - larger) * _DIFFERENCES)[:, None])
        arm = self.change if in_change else self.control
        arm.units, arm.total = arm.units + 1, arm.total + result

    @property
    def is_uneven(self) -> bool:
        """Whether the units split so far from the share that results may be missing in one arm."""
        error = math.sqrt(self.units * self.share * (1 - self.share))
        # The half is the continuity correction, without which a small share would often look uneven.
        return abs(self.change.units - self.units * self.share) - 0.5 > _UNEVEN * error

    def interval(self) -> tuple[float, float]:
        """Return the bounds on the change's mean minus the control's. Each errs in at most 5% of trials."""
        up, down = _log_mean(self.log_wealth)
        low = np.interp(math.log(self.better_bar), up[::-1], _DIFFERENCES[::-1])
        return float(low), float(np.interp(math.log(self.worse_bar), down, _DIFFERENCES))

    def verdict(self) -> TrialVerdict | None:
        """Return the verdict, or None while the trial should go on."""
        if self.is_uneven:
            return None
        up, down = _log_mean(self.log_wealth[:, _DECISIVE]).tolist()
        above_negligible_harm, above_zero, _ = (each >= math.log(self.better_bar) for each in up)
        _, below_zero, below_negligible_gain = (each >= math.log(self.worse_bar) for each in down)
        if below_zero:
            return TrialVerdict.WORSE
        if above_zero:
            return TrialVerdict.BETTER
        return TrialVerdict.NO_DIFFERENCE if above_negligible_harm and below_negligible_gain else None


def _log_mean(log_wealth: NDArray[np.float64]) -> NDArray[np.float64]:
    """Average over the bets."""
    return np.asarray(np.logaddexp.reduce(log_wealth, axis=2) - math.log(len(_BETS)))


def units_needed(difference: float, share: float, base: float) -> int:
    """Return about how many units it takes to show a true difference, from a mean result of `base`."""
    smaller, larger = sorted((share, 1 - share))
    mean = min(max(base, difference), 1 - difference)
    variance = mean * (1 - mean) * smaller / larger
    growth = np.max(_BETS * smaller * difference - _BETS**2 * variance / 2)
    return round(math.log(2 * BAR) / growth)
