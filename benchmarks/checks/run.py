"""Faults caught and false alarms, for each check and language, on a model-labelled set.

    .venv/bin/python benchmarks/checks/run.py tuning|held_out|blind [-v] [--answers FILE] [CHECK ...]

It measures the rules alone. With MEMORYREVIEW_EMBEDDINGS set it then adds embeddings, and with
MEMORYREVIEW_MODEL it then adds the second opinion. Exits 1 if the rules miss the goal for a check.
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

# First, because it sets Django up.
from benchmarks.checks.samples import LANGUAGES, Sample, checks_in, load
from benchmarks.harness import remembering
from memoryreview.evidence.checks import close_in_meaning
from memoryreview.evidence.checks.base import ByMeaning, Close, Finding
from memoryreview.evidence.checks.nearest_by_meaning import Scale, nonsense_like
from memoryreview.evidence.checks.registry import CHECKS, run_checks
from memoryreview.evidence.opinion import questions
from memoryreview.evidence.opinion.instructions import LOSS, RELATION, SUPPORT
from memoryreview.lib import llm
from memoryreview.lib.llm import embeddings
from memoryreview.recall.entries import searched_text
from memoryreview.vocabulary import Op, Severity

CAUGHT_GOAL = 0.9
FALSE_ALARM_GOAL = 0.05
# These never warn, so any finding on a sound sample counts against them.
ONLY_INFORM = ("rewrite-depth", "low-value", "overconfident", "crowding")
# A reworded copy is reported as similar, so that finding counts too: as a catch, and as a false alarm.
JOINT = {"duplicate": ["duplicate", "similar"]}
# A warning from embeddings does not say which of these it is, so it counts for each, and against each.
# Their notes count for nothing.
BY_MEANING = ("duplicate", "conflict", "rejected-before")
# The question that does a check's job, and the concerns that count as its findings.
OPINIONS = {
    "unsupported": (SUPPORT, ("contradicted", "absent")),
    "lost-condition": (LOSS, ("lost",)),
    "duplicate": (RELATION, ("repeats",)),
    "conflict": (RELATION, ("conflicts",)),
    "rejected-before": (RELATION, ("rejected-before",)),
}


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
    own = [
        found for name in JOINT.get(check.name, [check.name]) for found in CHECKS[name].run(sample.context)
    ]
    if check.name in BY_MEANING:
        own += [each for each in close_in_meaning.CHECK.run(sample.context) if each.severity != Severity.INFO]
    return Score(sample, own if runs else [], alarms)


def embedded(sample: Sample, model: embeddings.Embedder) -> Sample:
    """Give the sample what a search by meaning would find among its neighbours."""
    context = sample.context
    if not (others := (*context.served, *context.pending, *context.turned_down)):
        return sample
    contents = (context.content, *(other.content for other in others))
    ours, *theirs = (searched_text(each.text, each.applies_when) for each in contents)
    vector, nonsense, *vectors = model.embed([ours, nonsense_like(ours), *theirs], timeout=120)
    closest = map(Close, others, map(Scale(vector, nonsense).of, vectors))
    meaning = ByMeaning(tuple(sorted(closest, key=lambda each: -each.closeness)))
    return replace(sample, context=replace(context, meaning=meaning))


def opinion(sample: Sample, model: llm.Model) -> Score:
    """Score the second opinion by itself. A reply that is cut off or malformed finds nothing."""
    instructions, kinds = OPINIONS[sample.check]
    found = []
    for question in questions.questions(sample.context):
        if question.instructions != instructions:
            continue
        try:
            concern = questions.ask(model, question).concern
        except llm.ModelError as error:
            if not (error.cut_off or error.tokens):
                raise
            print(f"{sample.label}: {error}", file=sys.stderr)
            continue
        if concern and concern.kind in kinds:
            found.append(Finding(Severity.WARN, f"{concern.kind}: {concern.ground.text!r}"))
    return Score(sample, found, [])


def measure(samples: list[Sample], answers: Path | None) -> Iterator[tuple[str, list[Score]]]:
    """Yield the scores of each set-up that the environment allows."""
    title, scores = "Rules", [score(each) for each in samples]
    yield title, scores
    if embedder := embeddings.configured():
        title, scores = "Rules and embeddings", [score(embedded(each, embedder)) for each in samples]
        yield title, scores
    with remembering(answers):
        if (model := llm.configured("checker")) is None:
            return
        asked = [each.sample for each in scores if each.sample.check in OPINIONS]
        # Equal instructions go together, so that a server can reuse them.
        asked.sort(key=lambda sample: OPINIONS[sample.check][0])
        opinions = {}
        for number, sample in enumerate(asked, 1):
            print(f"Asking {number} of {len(asked)}", end="\r", file=sys.stderr)
            opinions[sample.label] = opinion(sample, model)
    yield f"The second opinion of {model.name} alone", list(opinions.values())
    added = {label: each.own for label, each in opinions.items()}
    both = [replace(each, own=each.own + added.get(each.sample.label, [])) for each in scores]
    yield f"{title}, with the second opinion", both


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


def _by_check(scores: list[Score]) -> dict[str, list[Score]]:
    names = dict.fromkeys(each.sample.check for each in scores)
    return {name: [each for each in scores if each.sample.check == name] for name in names}


def _print_table(title: str, scores: list[Score]) -> None:
    # The model is asked only what a sample is labelled for, so nothing is known of its other alarms.
    by_any_check = "second opinion" not in title
    print(f"\n{title}\n{'check':22}{'faults caught':>18}{'false alarms':>18}{'by any check':>18}")
    for name, group in {**_by_check(scores), "all": scores}.items():
        for lang in (*sorted({*LANGUAGES, *(each.sample.lang for each in group)}), "all"):
            some = [each for each in group if lang in (each.sample.lang, "all")]
            sound = [each for each in some if not each.sample.fault]
            columns = (
                [each.fired for each in some if each.sample.fault],
                [each.fired for each in sound],
                [bool(each.alarms) for each in sound if each.sample.states_sources and by_any_check],
            )
            remark = "  below the goal" if lang == "all" and not meets_goal(some) else ""
            print(
                f"{name:16}{lang:6}", *(f"{_share(each):>18}" for each in columns), remark, sep="", flush=True
            )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=("tuning", "held_out", "blind"))
    parser.add_argument("checks", nargs="*")
    parser.add_argument("-v", "--verbose", action="store_true", help="list the misses")
    parser.add_argument(
        "--answers", type=Path, help="keep the model's answers here, so that a run can resume"
    )
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth sample")
    options = parser.parse_intermixed_args()
    present = checks_in(options.set)
    if absent := [name for name in options.checks if name not in present]:
        parser.error(f"{options.set} has no samples for: {' '.join(absent)}")
    if not present or options.every < 1:
        parser.error(f"There are no samples in {options.set}." if not present else "N must be at least 1.")
    samples = [
        each for name in options.checks or present for each in load(options.set, name)[:: options.every]
    ]
    results = []
    try:
        for title, scores in measure(samples, options.answers):
            _print_table(title, scores)
            if options.verbose:
                print(*misses(scores), sep="\n")
            results.append(scores)
    except llm.ModelError as error:
        sys.exit(str(error))
    return int(not all(map(meets_goal, _by_check(results[0]).values())))


if __name__ == "__main__":
    sys.exit(main())
