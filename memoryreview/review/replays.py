"""Starts and stops a proposal's replay, and acts on its verdict."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from memoryreview.core.access import ADMINS, REVIEWERS, Actor
from memoryreview.core.audit.log import write
from memoryreview.core.families import change_policy, get_family
from memoryreview.core.proposals.queries import get_proposal
from memoryreview.evidence.replay import attempts, engine, runs, scheduling, step_setup
from memoryreview.evidence.replay.statistic import FEWEST_CASES
from memoryreview.lib.errors import Conflict
from memoryreview.models import Family, Proposal, Run
from memoryreview.review import auto_approval, triage
from memoryreview.review.staleness import require_pending
from memoryreview.schemas.families import PolicyPatch
from memoryreview.schemas.replays import ReplayIn, ResultIn
from memoryreview.vocabulary import State

# What to call once runs may have come in. Studies are a layer above, and pass one that moves them on too.
Mover = Callable[[Family], None]


def advance_replays(family: Family) -> None:
    """Advance the family's replays, then re-rank and maybe auto-approve the proposals that got a verdict.

    This opens its own transactions, so call it outside any `write` block.
    """
    while ended := engine.advance(family):
        for replay in ended:
            actor = Actor.system(family.project, "replay")
            with write(actor):
                triage.rank(proposal := get_proposal(replay.its_proposal.pk, actor=actor))
            # An alarm never changes what is served, so no policy decides its proposal.
            if not proposal.alarms.exists():
                auto_approval.apply_policies(proposal)
        if not engine.may_be_approved(ended[-1]):
            break


def request_replay(proposal_id: str, data: ReplayIn, *, actor: Actor) -> bool:
    """Start, resume or extend the proposal's replay. Return False if it has already used every case."""
    actor.require(REVIEWERS)
    with write(actor) as log:
        proposal = get_proposal(proposal_id, actor=actor)
        require_pending(proposal)
        started = scheduling.start_or_resume(log, proposal, data.tags)
    advance_replays(proposal.family)
    return started


def families_with_lessons() -> list[Family]:
    """Return the families that replay steps and have a pattern's lesson in the queue."""
    pending = Proposal.objects.filter(state=State.PENDING, patterns__isnull=False).values("family")
    families = Family.objects.filter(pk__in=pending).select_related("project")
    return [family for family in families if family.policy.step_cases]


def replay_new_steps(family: Family, fewest: int = FEWEST_CASES) -> int:
    """Start or extend the replays of the lessons whose patterns have new failures. Return how many."""
    actor, started = Actor.system(family.project, "replay"), 0
    lessons = family.proposals.filter(state=State.PENDING, patterns__isnull=False).distinct().order_by("seq")
    for each in lessons.select_related("replay"):
        # Asked twice, so that the lock is taken only when there is work.
        if scheduling.has_new_steps(each, fewest):
            with suppress(Conflict), write(actor) as log:
                proposal = get_proposal(each.pk, actor=actor)
                if proposal.pending and scheduling.has_new_steps(proposal, fewest):
                    started += scheduling.start_or_resume(log, proposal, None, asked=False)
    advance_replays(family)
    return started


def set_up_step_replay(name: str, runner: str, *, actor: Actor) -> int:
    """Test the model if it is the runner, and turn step replay on. Return how many replays that started."""
    actor.require(ADMINS)
    patch = PolicyPatch.read({"runner": runner, "step_cases": True})
    family = get_family(name, actor=actor)
    if patch.runner == "model":
        step_setup.require_tool_calls(family)
    return replay_new_steps(change_policy(family.name, patch, actor=actor), fewest=1)


def stop_replay(proposal_id: str, *, actor: Actor) -> None:
    """Stop the proposal's replay. Its answers are kept for a later resume, and an earlier failure stands."""
    actor.require(REVIEWERS)
    with write(actor) as log:
        proposal = get_proposal(proposal_id, actor=actor)
        if not (proposal.replay and proposal.replay.unfinished):
            raise Conflict("This replay has ended already.")
        log.event("replay.stopped", proposal.pk, proposal.family, replay=proposal.replay.pk)
        scheduling.stop(proposal)
    advance_replays(proposal.family)


def rerun_if_needed(proposal: Proposal, *, actor: Actor) -> bool:
    """Start a new replay if the family requires a pass and this one is out of date. Return whether it did."""
    replay = proposal.replay
    if proposal.family.policy.require_replay and replay and replay.passed and attempts.out_of_date(replay):
        with suppress(Conflict):
            return request_replay(proposal.pk, ReplayIn(), actor=actor)
    return False


def claim_runs(limit: int, *, actor: Actor, then: Mover = advance_replays) -> list[dict[str, Any]]:
    claimed = runs.claim(limit, actor=actor)
    if not claimed:
        for family in runs.families_in_progress(actor):
            then(family)
    return claimed or runs.claim(limit, actor=actor)


def submit_result(run_id: str, result: ResultIn, *, actor: Actor, then: Mover = advance_replays) -> Run:
    run = runs.accept_result(run_id, result, actor=actor)
    then(run.replay.family)
    return run
