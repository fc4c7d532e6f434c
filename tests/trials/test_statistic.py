import math
import random
from statistics import fmean

import pytest

from memoryreview.evidence.trials.statistic import Comparison


@pytest.mark.parametrize("share", [0.5, 0.2])
def test_the_verdict_comes_at_the_unit_that_the_documented_formula_gives(share):
    dice, comparison, results = random.Random(1), Comparison(share), []
    wealth = dict.fromkeys([0.03, 0.06, 0.12, 0.25, 0.5], 1.0)
    while fmean(wealth.values()) < 20:
        assert comparison.verdict() is None
        arm = dice.random() < share
        result = float(dice.random() < 0.5 + 0.25 * arm)
        gain = (result - fmean([0.5, *results])) * (arm - share) / max(share, 1 - share)
        wealth = {bet: each * (1 + bet * gain) for bet, each in wealth.items()}
        results.append(result)
        comparison.add(arm, result)
    low, high = comparison.interval()
    assert comparison.verdict() == "better" and 0 <= low < 0.25 < high


def test_equal_arms_end_as_no_difference():
    comparison = Comparison(0.5)
    while comparison.verdict() is None:
        comparison.add(comparison.units % 2 == 0, float(comparison.units // 2 % 10 > 0))
    low, high = comparison.interval()
    assert comparison.verdict() == "no_difference" and math.isclose(low, -high, abs_tol=0.01)
