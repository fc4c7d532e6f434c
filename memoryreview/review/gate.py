"""Decides whether a text may be served.

A failed replay, a blocking finding or an unmet family requirement stops it, unless an admin overrides.
"""

from dataclasses import dataclass
from typing import cast

from memoryreview.core.access import Actor
from memoryreview.core.memories.changes import Change
from memoryreview.core.proposals.revisions import RevisionDraft
from memoryreview.evidence.checked_write import Unlocked
from memoryreview.evidence.checks.findings import Stored, blocking, examine_unlocked
from memoryreview.evidence.replay import attempts
from memoryreview.evidence.trials import earlier
from memoryreview.lib.errors import Conflict, Invalid
from memoryreview.models import Family, Memory, Proposal, Verdict
from memoryreview.vocabulary import UNPROVEN, Op, Result, State, Status

_HARMED = (
    "This or an equal proposal did worse in a live trial. "
    "To go on, edit it and pass a replay, or ask an admin to start a new trial with an override."
)


class Blocked(Conflict):
    """A conflict that an admin can override."""


@dataclass(frozen=True)
class Obstacle:
    """One reason why a text may not be served."""

    name: str
    message: str

    @property
    def in_sight(self) -> bool:
        """Whether the proposal's page already shows this, as a finding or a verdict."""
        return self.name in ("finding", "own-replay-failed")


def proposal_obstacles(proposal: Proposal, *, actor: Actor) -> list[Obstacle]:
    policy = proposal.family.policy
    found = finding_obstacles(blocking(proposal.findings)) if proposal.op != Op.RETIRE else []
    if earlier.standing_harm(proposal):
        found.append(Obstacle("trial-worse", _HARMED))
    if failure := attempts.standing_failure(proposal):
        found.append(_failure_obstacle(proposal, failure))
    elif policy.require_replay and proposal.op != Op.RETIRE and (message := _why_no_pass(proposal)):
        found.append(Obstacle("replay-required", f"This family requires a passing replay, and {message}"))
    if policy.second_reviewer and proposal.current.actor == actor.name:
        message = "This family requires a second reviewer, and you wrote this revision. Save it for another."
        found.append(Obstacle("second-reviewer", message))
    return found


def edit_obstacles(change: Change, unlocked: Unlocked) -> list[Obstacle]:
    """Return the obstacles to editing a memory directly.

    A direct edit has had no replay and no second reviewer. Where a family requires those, it must be
    proposed.
    """
    memory = cast(Memory, change.memory)
    draft = RevisionDraft(change.content, [memory.current], None)
    policy = memory.family.policy
    found = finding_obstacles(
        blocking(examine_unlocked(unlocked, memory.family, memory.subject, Op.UPDATE, draft))
    )
    if earlier.harm_from_text(memory, change.content):
        found.append(Obstacle("trial-worse", "This exact text did worse in a live trial."))
    if attempts.failure_for_fingerprint(
        attempts.text_fingerprint(memory.family, memory.subject, change.content)
    ):
        found.append(Obstacle("replay-failed", "This exact text failed a replay."))
    elif memory.current.status == Status.EPISODES and _downgraded_after_failure(memory):
        found.append(
            Obstacle("replay-failed", "This memory's text failed a replay or a trial. Propose the edit.")
        )
    if policy.require_replay:
        found.append(Obstacle("replay-required", "This family requires a passing replay. Propose the edit."))
    if policy.second_reviewer:
        found.append(Obstacle("second-reviewer", "This family requires a second reviewer. Propose the edit."))
    return found


def finding_obstacles(findings: list[Stored]) -> list[Obstacle]:
    return [
        Obstacle("finding", f"The check {each['check']} blocks it. {each['message']}") for each in findings
    ]


def require_reason(family: Family, reason: str | None) -> None:
    if family.policy.require_reason and not reason:
        raise Invalid("This family requires a reason for every approval.", field="reason")


def raise_if_blocked(obstacles: list[Obstacle], *, override: bool) -> bool:
    """Raise Blocked if there are obstacles and no override. Return whether the override was needed."""
    if obstacles and not override:
        raise Blocked(" ".join(obstacle.message for obstacle in obstacles))
    return bool(obstacles)


def earned_verdict(proposal: Proposal) -> str:
    """Return the verdict that the approved version carries. A trial that did better counts as a pass."""
    if earlier.did_better(proposal):
        return Result.PASS
    replay = proposal.replay
    return replay.verdict or UNPROVEN if replay and replay.passed else UNPROVEN


def _downgraded_after_failure(memory: Memory) -> bool:
    """Return whether the memory came from a proposal that failed its replay and was downgraded.

    Without this check, a trivial edit could promote the failed text past the gate.
    """
    origin = Proposal.objects.filter(memory=memory, state=State.DOWNGRADED).first()
    return origin is not None and bool(attempts.standing_failure(origin) or earlier.standing_harm(origin))


def _failure_obstacle(proposal: Proposal, verdict: Verdict) -> Obstacle:
    if verdict.replay_id == proposal.replay_id:
        return Obstacle("own-replay-failed", "Its replay failed, so this text cannot be served.")
    return Obstacle(
        "replay-failed",
        "This or an equal proposal failed a replay. That stands until a new one ends without failing.",
    )


def _why_no_pass(proposal: Proposal) -> str | None:
    if earlier.did_better(proposal):
        return None
    replay = proposal.replay
    if replay is None:
        return "this revision has had none."
    if replay.unfinished:
        return "this one is still running."
    if not replay.passed:
        return "this one did not pass."
    return "the family's memory has changed since this one." if attempts.out_of_date(replay) else None
