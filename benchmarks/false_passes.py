"""How often a useless candidate passes under a look after every case, and how often a real change shows.

    .venv/bin/python benchmarks/false_passes.py

The scores are synthetic and seeded. The candidate faces one baseline, which is the worst case: having to beat
two more can only make a pass rarer. Exits 1 if a goal is missed, or if the fast arithmetic here disagrees
with the product's own `evidence` and `verdict`.
"""

import math
import sys
from collections.abc import Callable
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from memoryreview.evidence.replay.statistic import BAR, STAKES, TIE_MARGIN, Baseline, evidence, verdict

SEED = 1
TRIALS = 10_000
CASES = 100
ATTEMPTS = 5
GOAL = 0.05
# Attempt n may pass falsely 5% / 2^(n-1) of the time, and that series adds up to twice its first term.
GOAL_OVER_ATTEMPTS = 2 * GOAL
CHECKED_TRIALS = 4
SHAPE = (TRIALS, CASES)

# One row for each trial, and one column for each case or look.
Numbers = NDArray[np.float64]
Flags = NDArray[np.bool_]
Draw = Callable[[np.random.Generator], Numbers]


def arms(baseline: float, candidate: float, k: int) -> Draw:
    return lambda random: (random.binomial(k, candidate, SHAPE) - random.binomial(k, baseline, SHAPE)) / k


def gain_or_harm(gain: float, harm: float) -> Draw:
    """Each case gains or loses, at the odds that make the mean exactly 0."""
    return lambda random: np.where(random.random(SHAPE) < gain / (gain + harm), -harm, gain)


def judged(random: np.random.Generator) -> Numbers:
    return random.beta(4, 2, SHAPE) - random.beta(4, 2, SHAPE)


NO_BETTER = {
    **{f"Both right {rate:.0%}, k={k}": arms(rate, rate, k) for k in (1, 3) for rate in (0.1, 0.5, 0.8)},
    "Both given scores by a judge": judged,
    "+0.25 often, -1 rarely": gain_or_harm(0.25, 1),
    "+0.1 often, -1 rarely": gain_or_harm(0.1, 1),
    "+1 rarely, -0.25 often": gain_or_harm(1, 0.25),
    "+1 or -1 on every case": gain_or_harm(1, 1),
}


def wealth(d: Numbers, m: float = 0.0) -> Numbers:
    """Return `evidence` after each case of each trial."""
    paths = np.mean([np.cumprod(1 + stake * (d - m) / (1 + m), axis=1) for stake in STAKES], axis=0)
    for trial in range(CHECKED_TRIALS):
        if not math.isclose(paths[trial, -1], evidence(d[trial].tolist(), m), rel_tol=1e-9):
            sys.exit("The simulation's evidence differs from the product's.")
    return np.asarray(paths)


def replay(d: Numbers, bar: float = BAR) -> tuple[Flags, Flags]:
    """Return whether each trial has passed, and has failed, by each look. The first verdict stands."""
    passing, failing = wealth(d) >= bar, wealth(-d) >= BAR
    check_verdicts(d, np.where(failing, "fail", np.where(passing, "pass", "inconclusive")), bar)
    return ever(passing & ~ever(failing)), ever(failing & ~ever(passing))


def ever(flags: Flags) -> Flags:
    return np.logical_or.accumulate(flags, axis=1)


def check_verdicts(d: Numbers, verdicts: NDArray[np.str_], bar: float) -> None:
    """Compare with the product at every look of one trial per verdict. A random trial would rarely pass."""
    for kind in ("pass", "fail", "inconclusive"):
        for trial in np.flatnonzero((verdicts == kind).any(axis=1))[:1]:
            looks = [Baseline(d[trial, :seen].tolist(), 0, 0) for seen in range(1, CASES + 1)]
            if [verdict({"current": look}, bar=bar) for look in looks] != verdicts[trial].tolist():
                sys.exit("The simulation's verdicts differ from the product's.")


def mean_went_up(d: Numbers) -> Flags:
    return np.asarray((np.cumsum(d, axis=1) > 1e-9).any(axis=1))


def t_test(d: Numbers) -> Flags:
    """Run a one-sided paired t-test at 5% after each case from the fifth."""
    n = np.arange(5, CASES + 1)
    mean = np.cumsum(d, axis=1)[:, 4:] / n
    variance = np.maximum(np.cumsum(d**2, axis=1)[:, 4:] - n * mean**2, 0) / (n - 1)
    # The Cornish-Fisher series for Student's quantile saves a dependency, and is within 0.002 from n = 5.
    z, freedom = NormalDist().inv_cdf(0.95), n - 1
    critical = (
        z
        + (z**3 + z) / (4 * freedom)
        + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
        + (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / (384 * freedom**3)
    )
    return np.asarray((mean > critical * np.sqrt(variance / n) + 1e-9).any(axis=1))


def false_passes(random: np.random.Generator) -> tuple[float, float]:
    """Print the false pass rates. Return the highest for one replay, and the highest over all attempts."""
    heading("No better", "One replay", f"Any of {ATTEMPTS} attempts", "The mean went up", "Paired t-test")
    rates = []
    for name, draw in NO_BETTER.items():
        d = draw(random)
        later = [replay(draw(random), BAR * 2**attempt)[0][:, -1] for attempt in range(1, ATTEMPTS)]
        first = replay(d)[0][:, -1]
        rates.append((first.mean(), np.any([first, *later], axis=0).mean()))
        row(name, *rates[-1], mean_went_up(d).mean(), t_test(d).mean())
    return max(once for once, _ in rates), max(again for _, again in rates)


def false_ties(random: np.random.Generator) -> float:
    heading("10 points worse", "Called a tie")
    rates = []
    for k in (1, 3):
        for rate in (0.55, 0.95):
            d = arms(rate, rate - TIE_MARGIN, k)(random)
            rates.append((wealth(d, -TIE_MARGIN) >= BAR).any(axis=1).mean())
            row(f"{rate:.0%} to {rate - TIE_MARGIN:.0%}, k={k}", rates[-1])
    return float(max(rates))


def power(random: np.random.Generator) -> None:
    looks = (20, 50, CASES)
    heading("A real change", *(f"By {look} cases" for look in looks))
    for k in (1, 3):
        passed, _ = replay(arms(0.6, 0.8, k)(random))
        _, failed = replay(arms(0.8, 0.6, k)(random))
        row(f"60% to 80% passes, k={k}", *(passed[:, look - 1].mean() for look in looks))
        row(f"80% to 60% fails, k={k}", *(failed[:, look - 1].mean() for look in looks))


def heading(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}")


def row(name: str, *rates: float) -> None:
    print(f"| {name} | {' | '.join(f'{rate:.1%}' for rate in rates)} |")


def main() -> int:
    random = np.random.default_rng(SEED)
    print(f"{TRIALS:,} trials a cell, a look after each of {CASES} cases, seed {SEED}.")
    once, over_attempts = false_passes(random)
    ties = false_ties(random)
    power(random)
    goals = {
        "False passes in one replay": (once, GOAL),
        f"False passes in any of {ATTEMPTS} attempts": (over_attempts, GOAL_OVER_ATTEMPTS),
        "False ties": (ties, GOAL),
    }
    print()
    for name, (rate, goal) in goals.items():
        print(f"{name}: at most {rate:.1%}. The goal of {goal:.0%} is {'met' if rate <= goal else 'MISSED'}.")
    if over_attempts > GOAL:
        print(f"The {GOAL:.0%} holds for each replay, and NOT over all attempts at one proposal.")
    return int(any(rate > goal for rate, goal in goals.values()))


if __name__ == "__main__":
    sys.exit(main())
