"""The searches alone, on made-up scores."""

import random

import pytest

from memoryreview.studies import search
from memoryreview.studies.search import Scores, ScoresNeeded


def run(look, score, cases):
    """Answer what the search wants until it ends. Returns what it found, and the states that it replayed."""
    known = {}
    while True:
        try:
            return look(Scores(cases, known)), known
        except ScoresNeeded as wanted:
            scores = known.setdefault(wanted.arm, [])
            scores += [float(score(int(wanted.arm), case)) for case in range(len(scores), wanted.cases)]


def bisect(score, changes=32, cases=20, likely=()):
    line = [str(n) for n in range(changes + 1)]
    return run(lambda scores: search.bisect(scores, line, likely), score, cases)


def leave_one_out(score, entries, cases):
    rivals = [str(n) for n in range(1, entries + 1)]
    return run(lambda scores: search.leave_one_out(scores, "0", rivals), score, cases)[0]


@pytest.mark.parametrize("harmful", range(2, 33))
def test_one_harmful_change_in_32_is_named_in_7_states(harmful):
    found, states = bisect(lambda n, case: 1 <= n < harmful)
    assert (found.conclusion, found.narrowest) == ("culprit", (str(harmful - 1), str(harmful)))
    assert len(states) == 7


def test_a_thousand_changes_take_12_states():
    found, states = bisect(lambda n, case: 1 <= n < 613, changes=1000)
    assert (found.narrowest.worse, len(states)) == ("613", 12)


@pytest.mark.parametrize("harmful", [9, 19, 27, 32])
def test_a_fall_from_a_peak_in_mid_history_is_found_though_the_end_beats_no_memory(harmful):
    found, states = bisect(lambda n, case: n >= harmful // 2 and (n < harmful or case % 2), cases=30)
    assert (found.conclusion, found.narrowest.worse) == ("culprit", str(harmful))
    assert len(states) <= 11


def test_a_narrow_peak_is_missed_unless_an_earlier_curve_saw_it():
    assert bisect(lambda n, case: n == 20)[0].conclusion == "no_decline"
    assert bisect(lambda n, case: n == 20, likely=["20"])[0].narrowest == ("20", "21")


def test_a_gradual_decline_names_the_narrowest_range_that_is_proven():
    found, _ = bisect(lambda n, case: case >= n, cases=32)
    assert found.conclusion == "gradual"
    # Six broken cases are the fewest that reach the bar.
    assert int(found.narrowest.worse) - int(found.narrowest.better) == 6


def test_a_proven_step_that_is_a_small_part_of_the_decline_is_not_blamed():
    found, _ = bisect(lambda n, case: case % 8 >= n, changes=8, cases=80)
    assert found.conclusion == "gradual"
    assert int(found.narrowest.worse) - int(found.narrowest.better) == 1


@pytest.mark.parametrize(
    ("score", "cases", "conclusion"),
    [
        (lambda n, case: n < 20, 5, "thin"),
        (lambda n, case: 1, 5, "thin"),
        (lambda n, case: n < 20 or case > 3, 20, "thin"),
        (lambda n, case: 1, 20, "no_decline"),
        (lambda n, case: case < n, 20, "no_decline"),
    ],
)
def test_nothing_is_named_without_a_proven_decline(score, cases, conclusion):
    found, _ = bisect(score, cases=cases)
    assert (found.conclusion, found.narrowest) == (conclusion, None)


def test_the_bar_for_leaving_out_rises_with_the_number_of_entries():
    def harms_eight_cases(entry, case):
        return entry == 2 or case >= 8

    assert leave_one_out(harms_eight_cases, 4, 20).narrowest == ("2", "0")
    assert leave_one_out(harms_eight_cases, 5, 20).conclusion == "thin"


def test_harm_that_shows_only_on_later_cases_is_found():
    assert leave_one_out(lambda entry, case: entry == 3 or case < 10, 5, 30).narrowest == ("3", "0")


def test_one_step_under_noise_is_seldom_called_gradual():
    chance = random.Random(1)
    found = [
        bisect(lambda n, case: chance.random() < (0.85 if n < 20 else 0.55), cases=50)[0] for _ in range(30)
    ]
    assert sum(each.narrowest is not None for each in found) >= 10
    assert sum(each.conclusion == "gradual" for each in found) <= 2


def test_noise_alone_is_seldom_taken_for_a_decline():
    chance = random.Random(1)
    found = [bisect(lambda n, case: chance.random() < 0.5, cases=30)[0] for _ in range(60)]
    assert sum(each.narrowest is not None for each in found) <= 3
