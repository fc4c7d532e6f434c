"""Faults caught and false alarms, for each check and language, on a model-labelled set.

    .venv/bin/python benchmarks/checks/run.py tuning|held_out [-v] [CHECK ...]

Exits 1 if a check misses the goal.
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

# First, because it sets Django up.
from benchmarks.checks.samples import LANGUAGES, Sample, checks_in, load
from memoryreview.evidence.checks.base import Finding
from memoryreview.evidence.checks.registry import CHECKS, run_checks
from memoryreview.vocabulary import Op, Severity

CAUGHT_GOAL = 0.9
FALSE_ALARM_GOAL = 0.05
# These never warn, so any finding on a sound sample counts against them.
ONLY_INFORM = ("rewrite-depth", "low-value", "overconfident", "crowding")


@dataclass(frozen=True)
class Score:
    sample: Sample
    own: list[Finding]
    # Warnings and blocks from every check, by name. Only for a sound sample that states its sources.
    alarms: list[tuple[str, Finding]]

    @property
    def fired(self) -> bool:
        if self.sample.fault or self.sample.check in ONLY_INFORM:
            return bool(self.own)
        return any(finding.severity != Severity.INFO for finding in self.own)


def score(sample: Sample) -> Score:
    # Not through the registry, which would turn an error into a finding, and so into a catch.
    check = CHECKS[sample.check]
    runs = sample.context.op != Op.RETIRE or check.on_retirement
    every = run_checks(sample.context, {}) if sample.states_sources and not sample.fault else []
    alarms = [(each.name, finding) for each, finding in every if finding.severity != Severity.INFO]
    return Score(sample, list(check.run(sample.context)) if runs else [], alarms)


def meets_goal(scores: list[Score]) -> bool:
    faults = [each.fired for each in scores if each.sample.fault]
    sound = [each.fired for each in scores if not each.sample.fault]
    return sum(faults) >= CAUGHT_GOAL * len(faults) and sum(sound) <= FALSE_ALARM_GOAL * len(sound)


def misses(scores: list[Score]) -> list[str]:
    lines = []
    for each in scores:
        where = f"{each.sample.label}: {(each.sample.context.content.text or '')[:110]!r}"
        if each.fired != each.sample.fault:
            lines.append(f"FALSE ALARM {where} {each.own[0].message}" if each.fired else f"MISSED {where}")
        others = [(name, finding) for name, finding in each.alarms if name != each.sample.check]
        lines += [f"OTHER ({name}) {where} {finding.message}" for name, finding in others]
    return lines


def _share(flags: list[bool]) -> str:
    return f"{sum(flags)}/{len(flags)} ({sum(flags) / len(flags):.0%})" if flags else "-"


def _print_rows(name: str, scores: list[Score]) -> None:
    for lang in (*LANGUAGES, "both"):
        some = [each for each in scores if lang in (each.sample.lang, "both")]
        sound = [each for each in some if not each.sample.fault]
        caught = _share([each.fired for each in some if each.sample.fault])
        by_any = _share([bool(each.alarms) for each in sound if each.sample.states_sources])
        remark = "  below the goal" if lang == "both" and not meets_goal(some) else ""
        print(
            f"{name:16}{lang:6}{caught:>16}{_share([each.fired for each in sound]):>16}{by_any:>16}{remark}"
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=("tuning", "held_out"))
    parser.add_argument("checks", nargs="*")
    parser.add_argument("-v", "--verbose", action="store_true", help="list the misses")
    options = parser.parse_intermixed_args()
    names = options.checks or checks_in(options.set)
    if not names:
        parser.error(f"There are no samples in {options.set}.")
    scores = {name: [score(each) for each in load(options.set, name)] for name in names if name in CHECKS}
    everything = [each for some in scores.values() for each in some]
    print(f"{'check':22}{'faults caught':>16}{'false alarms':>16}{'by any check':>16}")
    for name, some in {**scores, "all": everything}.items():
        _print_rows(name, some)
    if options.verbose:
        print(*misses(everything), sep="\n")
    if absent := [name for name in names if name not in CHECKS]:
        print("No such check:", *absent)
    return int(bool(absent) or not all(map(meets_goal, scores.values())))


if __name__ == "__main__":
    sys.exit(main())
