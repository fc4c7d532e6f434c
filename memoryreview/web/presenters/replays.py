"""A proposal's replay: the verdict in words, the arms as a chart, and every case."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from memoryreview.core import spending
from memoryreview.evidence.replay import attempts, case_selection, solver
from memoryreview.evidence.replay.scores import Scored, Tally, run_ids
from memoryreview.models import Case, Proposal, Replay, Run
from memoryreview.recall import vectors
from memoryreview.vocabulary import Arm, Progress, Result
from memoryreview.web.labels import ARMS, GRADERS


@dataclass(frozen=True)
class CaseRow:
    case: Case
    scored: Scored
    # For each arm's label, its mean score and its runs. None where the arm was not run.
    cells: list[tuple[str, tuple[float, list[Run]] | None]]
    # The baselines that the replay failed against, and that did better on this case.
    worse_than: list[str]


def replay_context(proposal: Proposal) -> dict[str, Any]:
    replay = proposal.replay
    context: dict[str, Any] = {"proposal": proposal, "replay": replay}
    if proposal.pending:
        failed = proposal.replays.filter(verdict=Result.FAIL).exclude(revision=proposal.current)
        context["earlier_failures"] = failed.select_related("revision").order_by("seq")
        context["words"] = attempts.revision_fingerprint(proposal, proposal.current)
        context["why_not"] = case_selection.problem(proposal)
        context["cost"] = not context["why_not"] and _cost(proposal)
    if replay is None or replay.frozen is None:
        return context | {"embedding": replay and replay.unfinished and vectors.has_missing_vectors(replay)}
    tally = Tally(replay)
    summary = tally.summary() if replay.unfinished else replay.summary
    arms = summary["arms"]
    return context | {
        "summary": summary,
        "sentence": verdict_sentence(replay, summary),
        "bars": [{"name": arm, "label": ARMS[arm], **arms[arm]} for arm in Arm if arm in arms],
        "tally": tally,
        "out_of_date": attempts.out_of_date(replay),
        "episodes_as_good": _episodes_as_good(arms),
        "paused": replay.unfinished
        and solver.ours(proposal.family).exists()
        and spending.capped(proposal.family),
        "model_judged_itself": _model_judged_itself(replay),
        "grading": _grading(replay),
        "losses": [
            (ARMS[arm].lower(), sum(each.gain(arm) < 0 for each in tally.cases))
            for arm in _failed_against(summary)
            if not summary["against"][Arm.CURRENT]["worse"]
        ],
        "failed_cases": Case.objects.filter(
            runs__in=replay.runs.filter(state=Progress.ERROR), removed=False
        ).distinct()[:5]
        if replay.state == Progress.ERROR
        else [],
    }


def _cost(proposal: Proposal) -> str:
    """Describe the most runs that a replay needs. Equal prompts share a run, and earlier runs are reused."""
    policy, replay = proposal.family.policy, proposal.replay
    choice = case_selection.choose(proposal, replay.tags or () if replay else ())
    cases, guards = min(len(choice.in_scope), policy.max_cases), min(len(choice.guards), policy.max_guards)
    return f"up to {(len(Arm) * cases + 2 * guards) * policy.repeats:,} runs"


def _episodes_as_good(arms: dict[str, Any]) -> bool:
    """Whether the raw episodes matched the proposal and also beat having no memory."""
    if Arm.EPISODIC not in arms:
        return False
    episodic = arms[Arm.EPISODIC]["score"]
    return bool(episodic >= arms[Arm.CANDIDATE]["score"] and episodic > arms[Arm.NONE]["score"])


def _failed_against(summary: dict[str, Any]) -> list[Arm]:
    """List the baselines that the replay lost to, except current memory, whose losses show as "broke"."""
    return [arm for arm in (Arm.NONE, Arm.EPISODIC) if summary.get("against", {}).get(arm, {}).get("worse")]


def _grading(replay: Replay) -> str:
    method = replay.plan.method
    judge = f"the judge {method.judge}" if method.judge else "the runner"
    if method.grader in ("judge", "runner"):
        return f"graded by {judge if method.grader == 'judge' else 'the runner'}"
    unkeyed = replay.trials.filter(case__expected=None, case__erased_seq=None, runs__isnull=False).exists()
    return f"grader: {GRADERS[method.grader].lower()}" + (
        f", or {judge} where no answer is expected" if unkeyed else ""
    )


def _model_judged_itself(replay: Replay) -> bool:
    method = replay.plan.method
    if method.model is None or method.model != method.judge:
        return False
    return method.grader == "judge" or replay.trials.filter(case__expected=None, runs__isnull=False).exists()


def verdict_sentence(replay: Replay, summary: dict[str, Any]) -> str:
    against = summary["against"]
    baselines = [arm for arm in Arm if arm in against]
    beaten = _listed([arm for arm in baselines if against[arm]["better"]], "and")
    others = [arm for arm in baselines if not against[arm]["better"]]
    if replay.verdict == Result.FAIL:
        if worse := [arm for arm in baselines if against[arm]["worse"]]:
            return f"It did worse than {_listed(worse, 'and')}."
        if against.get("guards", {}).get("worse"):
            return "It broke guard cases, which it should have left alone."
        return "It failed on its first cases, and later ones cannot take that back."
    if replay.verdict == Result.PASS:
        return f"It beat {beaten}."
    if replay.verdict == Result.TIE_CHEAPER:
        tie = f"matched {_listed(others, 'and')} with half the tokens or fewer."
        return f"It beat {beaten}, and {tie}" if beaten else f"It {tie}"
    unsure = f"not enough evidence that it beats {_listed(others, 'or')}."
    return f"It beat {beaten}, but there is {unsure}" if beaten else f"There is {unsure}"


def _listed(arms: list[Arm], joiner: str) -> str:
    *first, last = [ARMS[arm].lower() for arm in arms] or [""]
    return f"{', '.join(first)} {joiner} {last}" if first else last


def case_tables(proposal: Proposal) -> dict[str, Any]:
    """Return every case with each arm's output, broken cases first, and the mean scores by tag."""
    replay = proposal.replay
    tagged = proposal.family.cases.filter(removed=False).values_list("tags", flat=True).distinct()
    context: dict[str, Any] = {"tags": sorted({tag for tags in tagged for tag in tags or ()})}
    if replay is None or replay.frozen is None:
        return context
    tally = Tally(replay)
    rivals = _failed_against(replay.summary or {})

    def worse_than(each: Scored) -> list[str]:
        return [
            ARMS[arm].lower() for arm in rivals if arm in each.scores and each.gain(arm) < 0 <= each.gain()
        ]

    counted = sorted(
        [*tally.cases, *tally.guards],
        key=lambda each: (each.gain() >= 0, not worse_than(each), -abs(each.gain())),
    )
    arms = [arm for arm in Arm if any(arm in each.scores for each in counted)]
    cases = Case.objects.defer("messages").in_bulk([each.trial.case_id for each in counted])
    runs = Run.objects.in_bulk([pk for each in counted for pk in run_ids(each.trial)])
    rows = [
        CaseRow(
            cases[each.trial.case_id],
            each,
            [(ARMS[arm], _cell(each, arm, runs)) for arm in arms],
            worse_than(each),
        )
        for each in counted
    ]
    against = (replay.summary or {}).get("against", {})
    return context | {
        "arm_labels": [ARMS[arm] for arm in arms],
        "case_rows": rows,
        "tag_rows": _by_tag(rows, arms),
        "comparisons": [(ARMS[name], against[name]) for name in ARMS if name in against],
    }


def _cell(scored: Scored, arm: str, runs: dict[str, Run]) -> tuple[float, list[Run]] | None:
    if arm not in scored.scores:
        return None
    return scored.scores[arm], [runs[pk] for pk in scored.trial.runs[arm]]


def _by_tag(rows: list[CaseRow], arms: list[Arm]) -> list[tuple[str, int, list[float | None]]]:
    groups = defaultdict(list)
    for row in rows:
        for tag in row.case.tags or ():
            groups[f"{tag} (guards)" if row.scored.trial.guard else tag].append(row.scored.scores)
    return [
        (tag, len(group), [fmean(each[arm] for each in group) if arm in group[0] else None for arm in arms])
        for tag, group in sorted(groups.items())
    ]
