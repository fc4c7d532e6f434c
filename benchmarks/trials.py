"""Simulates live trials through the product's own assignment and statistic. It exits 1 if a goal is missed.

python -m benchmarks.trials [--tau-bench FILE]. See docs/explanation/trials.md.
"""

import argparse
import heapq
import json
import math
import os
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

import django

from benchmarks.speed.report import Report

MOST_UNITS = 3000
# For each episode, in the order that results arrive: its unit, whether it got the change, and its result.
Results = Iterator[tuple[str, bool, float]]


@dataclass(frozen=True)
class Traffic:
    effect: float = 0
    share: float = 0.5
    # Success swings by 25 points either way, around 60%.
    drifts: bool = False
    # Half of the episodes come from one of the last 50 sessions, and a session's episodes mostly end alike.
    repeats: bool = False
    # A failure is reported about 100 episodes late, and a success about 10.
    is_late: bool = False
    # Half of the failures and a fifth of the successes are never reported.
    has_gaps: bool = False

    def results(self, dice: random.Random) -> Results:
        in_change, waiting = _assigner(dice, self.share), list[tuple[float, str, bool, float]]()
        luck: list[float] = []
        for now in count():
            if self.repeats and luck and dice.random() < 0.5:
                session = dice.randrange(max(len(luck) - 50, 0), len(luck))
            else:
                session = len(luck)
                luck.append(dice.random())
            arm = in_change(unit := str(session))
            chance = 0.6 + self.drifts * 0.25 * math.sin(now / 100) + arm * self.effect
            success = (luck[session] if dice.random() < 0.9 else dice.random()) < chance
            if not (self.has_gaps and dice.random() < (0.2 if success else 0.5)):
                delay = self.is_late * dice.expovariate(1 / 10 if success else 1 / 100)
                heapq.heappush(waiting, (now + delay, unit, arm, success))
            while waiting and waiting[0][0] <= now:
                yield heapq.heappop(waiting)[1:]


EVERYTHING = {"drifts": True, "repeats": True, "is_late": True, "has_gaps": True}
ROWS = {
    "None": Traffic(),
    "None, with drift": Traffic(drifts=True),
    "None, with repeated sessions": Traffic(repeats=True),
    "None, with late and missing outcomes": Traffic(is_late=True, has_gaps=True),
    "None, with all of these, at a share of a tenth": Traffic(share=0.1, **EVERYTHING),
    "+20 points": Traffic(0.2),
    "−20 points": Traffic(-0.2),
    "+20 points, with all of these": Traffic(0.2, **EVERYTHING),
    "−20 points, with all of these": Traffic(-0.2, **EVERYTHING),
    "+10 points": Traffic(0.1),
    "−20 points, at a share of a tenth": Traffic(-0.2, share=0.1),
}
WITHIN_200_UNITS = ("+20 points", "−20 points")


def _assigner(dice: random.Random, share: float) -> Callable[[str], bool]:
    from memoryreview.core.episodes.exposures import assign

    key = dice.randbytes(16).hex()
    return lambda unit: assign(unit, key, share).in_change


def recorded_results(rewards: list[float], dice: random.Random) -> Results:
    """Split real outcomes, in their own order, into two arms that were served the same."""
    in_change = _assigner(dice, 0.5)
    return ((str(number), in_change(str(number)), reward) for number, reward in enumerate(rewards))


def run_trial(results: Results, share: float) -> tuple[str | None, int]:
    """Count each unit once, and look after every one. Return the verdict and the units that it took."""
    from memoryreview.evidence.trials.statistic import Comparison

    comparison, seen = Comparison(share), set[str]()
    for unit, in_change, result in results:
        if unit not in seen:
            seen.add(unit)
            comparison.add(in_change, result)
            if comparison.verdict() or comparison.units == MOST_UNITS:
                break
    return comparison.verdict(), comparison.units


def report_row(
    report: Report, name: str, results: Callable[[random.Random], Results], traffic: Traffic, trials: int
) -> None:
    dice = random.Random(name)
    ends = [run_trial(results(dice), traffic.share) for _ in range(trials)]
    verdicts, units = Counter(verdict for verdict, _ in ends), median(units for _, units in ends)
    shares = [verdicts[each] / trials for each in ("better", "worse")]
    if not traffic.effect:
        report.goal(name, max(shares), at_most=0.05)
    elif name in WITHIN_200_UNITS:
        report.goal(name, units, at_most=200)
    report.row(name, *(f"{each:.1%}" for each in shares), f"{units:,.0f}" if traffic.effect else "")


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.trials", description=__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="for each row")
    parser.add_argument("--tau-bench", type=Path, metavar="FILE", help="a results file, for an A/A run")
    options, report = parser.parse_args(), Report()
    report.table("True change", "`better`", "`worse`", "Median units")
    for name, traffic in ROWS.items():
        report_row(report, name, traffic.results, traffic, options.trials)
    if options.tau_bench:
        rewards = [run["reward"] for run in json.loads(options.tau_bench.read_bytes())]
        name = f"None, on tau-bench's {len(rewards)} real outcomes"
        report_row(report, name, partial(recorded_results, rewards), Traffic(), options.trials)
    return report.status()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        # The modules that it uses import the product's tables, though it opens none.
        os.environ.update(MEMORYREVIEW_HOME=home, DJANGO_SETTINGS_MODULE="memoryreview.settings")
        django.setup()
        sys.exit(main())
