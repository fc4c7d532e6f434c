"""A betting test on paired scores, which stays valid however often anyone looks.

Each case gives a difference in [-1, 1]. A gambler stakes a fixed share of their wealth, case after case, on
the mean being above m. If it is not, the chance that their wealth ever reaches 20 is at most 1 in 20 (Ville's
inequality).
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

BAR = 20.0
STAKES = (0.2, 0.4, 0.6, 0.8, 1.0)
TIE_MARGIN = 0.10
# The fewest cases that can reach the bar, if the candidate wins every one.
FEWEST_CASES = 6

# Evidence is stored as JSON, which has no infinity.
_MAX_LOG_EVIDENCE = math.log(1e300)
# At m = -1 the odds are infinite.
_LOWEST_MEAN = -1 + 1e-12
_HALVINGS = 40


@dataclass(frozen=True)
class Baseline:
    """The candidate against one other arm. The tokens count only what differs between the two."""

    differences: Sequence[float]
    own_tokens: int
    candidate_tokens: int


def evidence(d: Sequence[float], m: float = 0.0) -> float:
    """Return how strongly the differences show that their true mean is above m. It is 1 with no cases."""
    return _evidence(_checked_array(d, -1, 1), m)


def interval(d: Sequence[float], bar: float = BAR) -> tuple[float, float]:
    """Return the range of means that the differences allow. Each end is wrong at most once in `bar`."""
    values = _checked_array(d, -1, 1)
    return _lower_bound(values, bar), -_lower_bound(-values, bar)


def score_interval(scores: Sequence[float]) -> tuple[float, float]:
    """Return the same interval for one arm's mean score."""
    low, high = interval((2 * _checked_array(scores, 0, 1) - 1).tolist())
    return (low + 1) / 2, (high + 1) / 2


def verdict(baselines: Mapping[str, Baseline], guards: Sequence[float] = (), bar: float = BAR) -> str:
    """Return "pass", "tie_cheaper", "fail" or "inconclusive"."""
    if _harms(guards) or any(_harms(baseline.differences) for baseline in baselines.values()):
        return "fail"
    unbeaten = {arm: baseline for arm, baseline in baselines.items() if evidence(baseline.differences) < bar}
    if not baselines or "none" in unbeaten:
        return "inconclusive"
    if not unbeaten:
        return "pass"
    return "tie_cheaper" if all(_ties_cheaper(each, bar) for each in unbeaten.values()) else "inconclusive"


def cases_to_settle(baselines: Mapping[str, Baseline], bar: float = BAR, most: int = 500) -> int | None:
    """Return how many more cases, going as these did, would give a verdict. None if `most` would not."""

    def settles(more: int) -> bool:
        extended = {
            arm: replace(each, differences=np.resize(each.differences, len(each.differences) + more).tolist())
            for arm, each in baselines.items()
        }
        return verdict(extended, bar=bar) != "inconclusive"

    # It is a rough figure, so the sizes that are tried grow by about a fifth.
    sizes = np.unique(np.geomspace(1, most, 35).round().astype(int)).tolist()
    return next(filter(settles, sizes), None) if baselines else None


def _harms(differences: Sequence[float]) -> bool:
    # Use the base bar, not the raised one: another attempt must not make harm harder to show.
    return evidence([-difference for difference in differences]) >= BAR


def _ties_cheaper(baseline: Baseline, bar: float) -> bool:
    cheaper = baseline.own_tokens > 0 and 2 * baseline.candidate_tokens <= baseline.own_tokens
    return cheaper and evidence(baseline.differences, -TIE_MARGIN) >= bar


def _checked_array(numbers: Sequence[float], low: float, high: float) -> NDArray[np.float64]:
    values = np.asarray(numbers, dtype=np.float64)
    # The slack is for the rounding in a mean of scores. NaN fails both comparisons.
    if not np.all((values >= low - 1e-9) & (values <= high + 1e-9)):
        raise ValueError(f"Every value must be between {low} and {high}.")
    return np.clip(values, low, high)


def _evidence(values: NDArray[np.float64], m: float) -> float:
    m = max(m, _LOWEST_MEAN)
    stakes = np.array(STAKES)[:, np.newaxis]
    # Arranged so that rounding cannot take a factor below 0. It is 0 when a whole stake is lost.
    factors = 1 - stakes + stakes * (1 + values) / (1 + m)
    with np.errstate(divide="ignore"):
        log_wealth = np.log(factors).sum(axis=1)
    highest = min(float(log_wealth.max()), _MAX_LOG_EVIDENCE)
    return math.exp(highest) * float(np.exp(np.minimum(log_wealth - highest, 0)).mean())


def _lower_bound(values: NDArray[np.float64], bar: float) -> float:
    """Evidence falls as m rises, so bisection finds the largest m that is ruled out."""
    low, high = -1.0, 1.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if _evidence(values, middle) >= bar:
            low = middle
        else:
            high = middle
    return low
