import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memoryreview.evidence.replay.statistic import BAR, Baseline, evidence, interval, score_interval, verdict

ARMS = ("none", "episodic", "current")


def arms(k, *groups, candidate_tokens=100):
    """Each group is a number of cases and their successes out of k: none, episodic, current, candidate."""
    cases = [successes for count, successes in groups for _ in range(count)]
    tokens = {"none": 0, "episodic": 1000, "current": 100}
    return {
        arm: Baseline([(case[3] - case[place]) / k for case in cases], tokens[arm], candidate_tokens)
        for place, arm in enumerate(ARMS)
    }


def against(d):
    return [-each for each in d]


def figure(value):
    return pytest.approx(value, rel=5e-5)


def bounds(low, high):
    return pytest.approx((low, high), abs=5e-4)


ONE_BROKEN = arms(1, (10, (0, 0, 0, 1)), (1, (1, 1, 1, 0)), (9, (1, 1, 1, 1)))
AS_GOOD_AS_EPISODES = ((20, (0, 3, 0, 3)), (20, (3, 3, 3, 3)))


@pytest.mark.parametrize(
    ("baselines", "wealth", "low", "high", "expected"),
    [
        (arms(3, (5, (0, 0, 0, 3))), 13.85, -0.080, 1, "inconclusive"),
        (arms(3, (6, (0, 0, 0, 3))), 25.061, 0.043, 1, "pass"),
        (ONE_BROKEN, 27.54, 0.024, 0.773, "pass"),
        (
            arms(1, (7, (0, 0, 0, 1)), (3, (1, 1, 1, 0)), (10, (1, 1, 1, 1))),
            *(1.2639, -0.240, 0.594, "inconclusive"),
        ),
        (arms(4, (40, (3, 3, 3, 4)), (10, (4, 4, 4, 0))), 0.21156, -0.233, 0.150, "inconclusive"),
    ],
    ids=["five wins", "six wins", "one broken", "three broken", "small gains and large losses"],
)
def test_worked_examples_of_a_gain(baselines, wealth, low, high, expected):
    d = baselines["current"].differences
    assert evidence(d) == figure(wealth)
    assert interval(d) == bounds(low, high)
    assert verdict(baselines) == expected


def test_a_second_revision_must_clear_twice_the_bar():
    baselines = arms(3, (6, (0, 0, 0, 3)))
    assert interval(baselines["none"].differences, 40) == bounds(-0.083, 1)
    assert verdict(baselines, bar=40) == "inconclusive"


def test_harm_to_the_guards_outranks_a_pass():
    guards = [-1] * 7 + [0] * 3
    assert evidence(against(guards)) == figure(46.038)
    assert verdict(ONE_BROKEN, guards) == "fail"


def test_nine_broken_cases_fail():
    baselines = arms(1, (9, (1, 1, 1, 0)), (10, (1, 1, 1, 1)))
    d = baselines["current"].differences
    assert evidence(against(d)) == figure(160.98)
    assert interval(d) == bounds(-0.774, -0.133)
    assert verdict(baselines) == "fail"


def test_one_case_does_not_fail_however_often_it_is_repeated():
    baselines = arms(10, (1, (10, 10, 10, 0)))
    assert evidence(against(baselines["current"].differences)) == figure(1.6)
    assert verdict(baselines) == "inconclusive"


@pytest.mark.parametrize(
    ("baselines", "wealth", "expected"),
    [
        (arms(3, (10, (0, 3, 0, 3)), (10, (3, 3, 3, 3))), 4.2581, "inconclusive"),
        (arms(3, *AS_GOOD_AS_EPISODES), 23.826, "tie_cheaper"),
        (arms(3, *AS_GOOD_AS_EPISODES, candidate_tokens=900), 23.826, "inconclusive"),
    ],
    ids=["too few cases", "a tenth of the tokens", "hardly cheaper"],
)
def test_worked_examples_of_a_tie(baselines, wealth, expected):
    assert evidence(baselines["episodic"].differences, -0.10) == figure(wealth)
    assert verdict(baselines) == expected


def test_losing_to_the_episodes_fails_though_it_beats_the_rest():
    baselines = arms(3, (20, (0, 3, 0, 2)), (10, (1, 3, 1, 2)))
    assert evidence(against(baselines["episodic"].differences)) == figure(1417.7)
    assert verdict(baselines) == "fail"


def test_a_raised_bar_does_not_hide_harm():
    assert verdict(arms(1, (6, (1, 1, 1, 0))), bar=160) == "fail"
    assert verdict(arms(1, (20, (0, 0, 0, 1))), [-1] * 6, bar=160) == "fail"


def test_a_tie_must_clear_the_raised_bar_too():
    assert verdict(arms(3, *AS_GOOD_AS_EPISODES), bar=40) == "inconclusive"


def test_a_tie_with_no_memory_is_never_enough():
    assert verdict({arm: Baseline([0] * 60, 1000, 10) for arm in ARMS}) == "inconclusive"


@pytest.mark.parametrize(
    ("baseline", "expected"),
    [
        (Baseline([1] * 6, 100, 0), "pass"),
        (Baseline([-1] * 6, 100, 0), "fail"),
        (Baseline([0] * 40, 100, 50), "tie_cheaper"),
        (Baseline([0] * 40, 100, 51), "inconclusive"),
        (Baseline([0] * 40, 0, 0), "inconclusive"),
    ],
)
def test_a_retirement_is_compared_with_current_alone(baseline, expected):
    assert verdict({"current": baseline}) == expected


def test_no_cases_say_nothing():
    assert (evidence([]), interval([]), score_interval([])) == (1, (-1, 1), (0, 1))
    assert verdict({}) == verdict(arms(1)) == "inconclusive"


@pytest.mark.filterwarnings("error")
def test_thousands_of_cases_neither_overflow_nor_get_stuck_at_zero():
    assert 1e299 < evidence([1] * 5000) < math.inf
    assert evidence([-1] * 5000 + [1] * 7000) > BAR
    assert evidence([-1] * 5000) < 1e-300
    assert math.isfinite(evidence([1, -1], -1))


def test_bounds_on_a_score_are_those_on_a_difference_rescaled():
    assert score_interval([1] * 6) == bounds(0.5215, 1)
    assert score_interval([0] * 6) == bounds(0, 0.4785)


@pytest.mark.parametrize("value", [1.5, -2, math.nan])
def test_a_value_out_of_range_is_refused(value):
    with pytest.raises(ValueError, match="between"):
        evidence([0, value])


@settings(deadline=None, max_examples=50)
@given(st.lists(st.floats(-1, 1), min_size=1, max_size=60))
def test_the_interval_holds_the_mean_and_agrees_with_the_evidence(d):
    low, high = interval(d)
    assert low <= sum(d) / len(d) <= high
    assert (low >= 0) == (evidence(d) >= BAR)
