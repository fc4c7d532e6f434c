"""A proposal's replay card: its state, the arms as a chart, and how it was graded."""

from typing import Any

from django.template.defaultfilters import pluralize

from memoryreview.core import spending
from memoryreview.evidence.replay import attempts, case_selection, failing_steps, solver
from memoryreview.evidence.replay.scores import Tally, run_ids
from memoryreview.models import Case, Occurrence, Proposal, Replay, Run
from memoryreview.recall import vectors
from memoryreview.vocabulary import Arm, Progress, Result
from memoryreview.web.labels import ARMS, GRADERS
from memoryreview.web.presenters import verdicts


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
    arms, out_of_date = summary["arms"], attempts.out_of_date(replay)
    in_trials = Case.objects.filter(pk__in=replay.trials.values("case"), erased_seq=None)
    cases = list(in_trials.only("expected", "step", "episode"))
    needs_advice = proposal.pending and replay.state == Progress.DONE
    return context | {
        "summary": summary,
        "sentence": verdicts.verdict_sentence(replay, summary),
        "next_step": needs_advice and verdicts.next_step(replay, tally, out_of_date=out_of_date),
        "step_caveats": _step_caveats(proposal, cases),
        "bars": [{"name": arm, "label": ARMS[arm], **arms[arm]} for arm in Arm if arm in arms],
        "tally": tally,
        "out_of_date": out_of_date,
        "episodes_as_good": verdicts.episodes_as_good(arms),
        "paused": replay.unfinished
        and solver.ours(proposal.family).exists()
        and spending.capped(proposal.family),
        "model_judged_itself": _model_judged_itself(replay, tally),
        "grading": _grading(replay, cases),
        "losses": [
            (ARMS[arm].lower(), sum(each.gain(arm) < 0 for each in tally.cases))
            for arm in verdicts.failed_against(summary)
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
    tags = replay.tags or () if replay else ()
    choice, steps = (
        case_selection.choose(proposal, tags),
        case_selection.count_steps(proposal, tags, policy.max_cases),
    )
    cases = min(len(choice.in_scope) + steps, policy.max_cases)
    guards = policy.max_guards if steps else min(len(choice.guards), policy.max_guards)
    return f"up to {(len(Arm) * cases + 2 * guards) * policy.repeats:,} runs"


def _grading(replay: Replay, cases: list[Case]) -> str:
    method = replay.plan.method
    judge = f"the judge {method.judge}" if method.judge else "the runner"
    written, ways = [case for case in cases if not case.step], []
    if len(written) < len(cases):
        ways.append("steps graded by the call that worked" + f", or else {judge}" * bool(method.judge))
    if written and method.grader in ("judge", "runner"):
        ways.append(f"graded by {judge if method.grader == 'judge' else 'the runner'}")
    elif written:
        unkeyed = any(case.expected is None for case in written)
        ways.append(
            f"grader: {GRADERS[method.grader].lower()}"
            + f", or {judge} where no answer is expected" * unkeyed
        )
    return "; ".join(ways)


def _model_judged_itself(replay: Replay, tally: Tally) -> bool:
    """Only a judge leaves a remark on a scored run."""
    method = replay.plan.method
    if method.model is None or method.model != method.judge:
        return False
    ids = [pk for trial in tally.trials for pk in run_ids(trial)]
    return Run.objects.filter(pk__in=ids, score__isnull=False, remark__isnull=False).exists()


def _step_caveats(proposal: Proposal, cases: list[Case]) -> list[str]:
    """Return what a reviewer should know about the limits of these step cases."""
    steps = [(case, case.recorded) for case in cases if case.recorded]
    if not steps:
        return []
    caveats = ["This is evidence about one step of each recorded task, not about the whole task."]
    failed = {case.episode_id for case, step in steps if step.fault}
    same = Occurrence.objects.filter(pattern__in=failing_steps.patterns_of(proposal), episode__in=failed)
    if others := len(failed - set(same.values_list("episode", flat=True))):
        caveats.append(f"{others} case{pluralize(others, ' is,s are')} about another error of the same tool.")
    failing = {step.call["name"] for _, step in steps if step.call and step.fault}
    guarded = {step.call["name"] for _, step in steps if step.call and not step.fault}
    if failing and failing.isdisjoint(guarded):
        caveats.append(f"No guard calls {' or '.join(sorted(failing))}.")
    if any(case.step and case.step["tools_inferred"] for case, _ in steps):
        caveats.append("Where an episode had no tool definitions, they were inferred from the calls.")
    return caveats
