"""A proposal's replay: the verdict in words, the arms as a chart, and every case."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django_htmx.http import HTMX_STOP_POLLING

from memoryreview import spending
from memoryreview.errors import Conflict
from memoryreview.inputs.replays import ReplayIn
from memoryreview.models import Case, Proposal, Replay, Run
from memoryreview.proposals.finding import get_proposal
from memoryreview.recall import vectors
from memoryreview.replay import choosing, lineage, solving
from memoryreview.replay.tally import Scored, Tally, run_ids
from memoryreview.review import gate
from memoryreview.review.results import request_replay
from memoryreview.vocabulary import Arm, Result
from memoryreview.web import queue
from memoryreview.web.labels import ARMS
from memoryreview.web.pages import Request, link, page, reviewed_page


@dataclass(frozen=True)
class CaseRow:
    case: Case
    scored: Scored
    # For each arm, its mean score and its runs. None where the arm was not run.
    cells: list[tuple[float, list[Run]] | None]


def replay_context(proposal: Proposal) -> dict[str, Any]:
    replay = proposal.replay
    context: dict[str, Any] = {"proposal": proposal, "replay": replay}
    if proposal.pending:
        context["why_not"] = choosing.problem(proposal)
        context["cost"] = not context["why_not"] and _cost(proposal)
    if replay is None or replay.frozen is None:
        return context | {"embedding": replay and replay.unfinished and vectors.awaited_by(replay)}
    tally = Tally(replay)
    summary = tally.summary() if replay.unfinished else replay.summary
    arms = summary["arms"]
    return context | {
        "summary": summary,
        "sentence": sentence(replay, summary),
        "bars": [{"name": arm, "label": ARMS[arm], **arms[arm]} for arm in Arm if arm in arms],
        "tally": tally,
        "out_of_date": lineage.out_of_date(replay),
        "episodes_as_good": _episodes_as_good(arms),
        "paused": replay.unfinished
        and solving.ours(proposal.family).exists()
        and spending.capped(proposal.family),
        "own_referee": _own_referee(replay),
    }


def _cost(proposal: Proposal) -> str:
    """An upper bound: arms with equal prompts share runs, and earlier runs are reused."""
    policy, replay = proposal.family.policy, proposal.replay
    choice = choosing.choose(proposal, replay.tags or () if replay else ())
    cases, guards = min(len(choice.in_scope), policy.max_cases), min(len(choice.guards), policy.max_guards)
    return f"up to {(len(Arm) * cases + 2 * guards) * policy.repeats:,} runs"


def _episodes_as_good(arms: dict[str, Any]) -> bool:
    """Offering them makes sense only if they also did better than nothing."""
    if Arm.EPISODIC not in arms:
        return False
    episodic = arms[Arm.EPISODIC]["score"]
    return bool(episodic >= arms[Arm.CANDIDATE]["score"] and episodic > arms[Arm.NONE]["score"])


def _own_referee(replay: Replay) -> bool:
    method = replay.plan.method
    if method.model is None or method.model != method.judge:
        return False
    return method.grader == "judge" or replay.trials.filter(case__expected=None, runs__isnull=False).exists()


def sentence(replay: Replay, summary: dict[str, Any]) -> str:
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


@reviewed_page
def replay_card(request: Request, proposal_id: str) -> HttpResponse:
    """GET is the card, which polls while the replay runs. POST starts it, or adds cases."""
    if request.method == "POST":
        _ask(request, proposal_id)
        return redirect(link(request.actor, "proposal", proposal_id, **queue.carried(request)))
    proposal = get_proposal(proposal_id, actor=request.actor)
    context = replay_context(proposal) | {"carried": queue.carried(request), "polled": True}
    context["obstacles"] = gate.proposal_obstacles(proposal, actor=request.actor) if proposal.pending else []
    running = proposal.replay and proposal.replay.unfinished
    return render(request, "replay/card.html", context, status=200 if running else HTMX_STOP_POLLING)


def _ask(request: Request, proposal_id: str) -> None:
    tags = request.POST.getlist("tag") if "scope" in request.POST else None
    try:
        if not request_replay(proposal_id, ReplayIn.read({"tags": tags}), actor=request.actor):
            messages.info(request, "It has used every held-out case. Add cases to the family to run more.")
    except Conflict as conflict:
        messages.error(request, conflict.message)


@page()
def replay_cases(request: Request, proposal_id: str) -> HttpResponse:
    """The tables alone, to refresh them when a verdict comes in."""
    proposal = get_proposal(proposal_id, actor=request.actor)
    context = replay_context(proposal) | {"carried": queue.carried(request)} | case_tables(proposal)
    return render(request, "replay/tables.html", context)


def case_tables(proposal: Proposal) -> dict[str, Any]:
    """Every case with each arm's output, the broken ones first, and the same by tag."""
    replay = proposal.replay
    tagged = proposal.family.cases.filter(removed=False).values_list("tags", flat=True).distinct()
    context: dict[str, Any] = {"tags": sorted({tag for tags in tagged for tag in tags or ()})}
    if replay is None or replay.frozen is None:
        return context
    tally = Tally(replay)
    counted = sorted([*tally.cases, *tally.guards], key=lambda each: (each.gain() >= 0, -abs(each.gain())))
    arms = [arm for arm in Arm if any(arm in each.scores for each in counted)]
    cases = Case.objects.defer("messages").in_bulk([each.trial.case_id for each in counted])
    runs = Run.objects.in_bulk([pk for each in counted for pk in run_ids(each.trial)])
    rows = [
        CaseRow(cases[each.trial.case_id], each, [_cell(each, arm, runs) for arm in arms]) for each in counted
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
