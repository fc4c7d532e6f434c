"""A replay's cases, each with the recorded move and every arm's answer."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from memoryreview.evidence.replay.scores import Scored, Tally, run_ids
from memoryreview.models import Case, Proposal, Run
from memoryreview.vocabulary import Arm
from memoryreview.web.labels import ARMS
from memoryreview.web.presenters.moves import ShownMove, ShownStep, show_move, show_step
from memoryreview.web.presenters.verdicts import failed_against

# An arm's mean score on one case, and its runs. None where the arm was not run.
Cell = tuple[float, list[tuple[Run, ShownMove]]] | None


@dataclass(frozen=True)
class CaseRow:
    case: Case
    scored: Scored
    # By the arm's label.
    cells: list[tuple[str, Cell]]
    # The baselines that the replay failed against, and that did better on this case.
    worse_than: list[str]

    @property
    def step(self) -> ShownStep | None:
        return show_step(self.case.recorded) if self.case.recorded else None


def case_tables(proposal: Proposal) -> dict[str, Any]:
    """Return every case with each arm's output, broken cases first, and the mean scores by tag."""
    replay = proposal.replay
    tagged = proposal.family.cases.filter(removed=False).values_list("tags", flat=True).distinct()
    context: dict[str, Any] = {"tags": sorted({tag for tags in tagged for tag in tags or ()})}
    if replay is None or replay.frozen is None:
        return context
    tally = Tally(replay)
    rivals = failed_against(replay.summary or {})

    def worse_than(each: Scored) -> list[str]:
        return [
            ARMS[arm].lower() for arm in rivals if arm in each.scores and each.gain(arm) < 0 <= each.gain()
        ]

    counted = sorted(
        [*tally.cases, *tally.guards],
        key=lambda each: (each.gain() >= 0, not worse_than(each), -abs(each.gain())),
    )
    arms = [arm for arm in Arm if any(arm in each.scores for each in counted)]
    cases = Case.objects.defer(*Case.bulky).in_bulk([each.trial.case_id for each in counted])
    runs = Run.objects.in_bulk([pk for each in counted for pk in run_ids(each.trial)])
    rows = [
        CaseRow(
            cases[each.trial.case_id],
            each,
            [(ARMS[arm], _cell(each, arm, runs, cases[each.trial.case_id])) for arm in arms],
            worse_than(each),
        )
        for each in counted
    ]
    against = (replay.summary or {}).get("against", {})
    return context | {
        "arm_labels": [ARMS[arm] for arm in arms],
        "case_rows": rows,
        "has_steps": any(case.step for case in cases.values()),
        "tag_rows": _by_tag(rows, arms),
        "comparisons": [(ARMS[name], against[name]) for name in ARMS if name in against],
    }


def _cell(scored: Scored, arm: str, runs: dict[str, Run], case: Case) -> Cell:
    if arm not in scored.scores:
        return None
    return scored.scores[arm], [
        (runs[pk], show_move(runs[pk].move, case.recorded)) for pk in scored.trial.runs[arm]
    ]


def _by_tag(rows: list[CaseRow], arms: list[Arm]) -> list[tuple[str, int, list[float | None]]]:
    groups = defaultdict(list)
    for row in rows:
        for tag in row.case.tags or ():
            groups[f"{tag} (guards)" if row.scored.trial.guard else tag].append(row.scored.scores)
    return [
        (tag, len(group), [fmean(each[arm] for each in group) if arm in group[0] else None for arm in arms])
        for tag, group in sorted(groups.items())
    ]
