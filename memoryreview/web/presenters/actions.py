"""Which actions a page offers. Templates read these as `can`. `review` checks each action again."""

from dataclasses import dataclass
from typing import Any, Literal

from memoryreview.core.access import Actor
from memoryreview.core.memories.changes import missing_fields
from memoryreview.evidence.trials.earlier import latest_trial
from memoryreview.models import Decision, Episode, Family, Memory, Proposal, Revision, Version
from memoryreview.review import gate
from memoryreview.vocabulary import SERVES_TEXT, Action, Op, State, Status
from memoryreview.web.pages import Request, link, queue_filters
from memoryreview.web.presenters.replays import replay_context
from memoryreview.web.presenters.trials import TrialView

PROPOSAL_PANELS = ("edit", "downgrade", "reject", "override")

MainButton = Literal["rebase", "save", "blocked", "approve"]


@dataclass(frozen=True)
class ProposalActions:
    decide: bool
    main_button: MainButton | None
    edit: bool
    serve_text: bool
    try_live: bool
    override: bool
    absorb: bool
    undo: bool
    erase: bool
    replay_on_tags: bool
    start_replay: bool
    stop_replay: bool


@dataclass(frozen=True)
class MemoryActions:
    decide: bool
    edit: bool
    promote: bool
    downgrade: bool
    retire: bool
    reaffirm: bool
    # Revert the version that the page shows, which must be the current one.
    revert_shown: bool
    erase: bool


@dataclass(frozen=True)
class EpisodeActions:
    use_as_case: bool
    pin: bool
    unpin: bool


@dataclass(frozen=True)
class HistoryActions:
    roll_back: bool
    undo_rollback: bool


def decision_context(request: Request, proposal: Proposal, panel: str | None) -> dict[str, Any]:
    """Return the context for the replay card and the buttons, which are redrawn when a verdict arrives."""
    actor, filters, seen = request.actor, queue_filters(request), proposal.current.number
    replay = replay_context(proposal)
    obstacles = gate.proposal_obstacles(proposal, actor=actor) if proposal.pending else []
    trial = latest_trial(proposal)
    return replay | {
        "live_trial": trial and TrialView(trial),
        "panel": panel,
        "queue_filters": filters,
        "here": link(actor, "proposal", proposal.pk, do=panel, **filters),
        "poll": link(actor, "replay", proposal.pk, do=panel, seen=seen, **filters),
        "panels": {
            name: link(actor, "proposal", proposal.pk, do=name, seen=seen, **filters)
            for name in PROPOSAL_PANELS
        },
        "obstacles": obstacles,
        "retired_targets": _retired_targets(proposal),
        "can": _proposal_actions(
            proposal,
            actor,
            blocked=bool(obstacles),
            replayable=not replay.get("why_not"),
            on_trial=bool(trial and trial.running),
        ),
    }


def _proposal_actions(
    proposal: Proposal, actor: Actor, *, blocked: bool, replayable: bool, on_trial: bool
) -> ProposalActions:
    decide = can_decide(proposal, actor)
    replaying = bool(proposal.replay and proposal.replay.unfinished)
    undoable = proposal.state not in (State.PENDING, State.WITHDRAWN) and not proposal.current.erased
    return ProposalActions(
        decide=decide,
        main_button=_main_button(proposal, blocked=blocked) if decide else None,
        edit=decide and proposal.op != Op.RETIRE,
        serve_text=decide and not proposal.stale,
        try_live=decide and not (proposal.stale or on_trial) and (actor.is_admin or not blocked),
        override=decide and actor.is_admin and blocked and not proposal.stale,
        absorb=decide and proposal.op == Op.ADD,
        undo=actor.can_review and undoable,
        erase=actor.is_admin and not proposal.erased,
        replay_on_tags=decide and replayable,
        start_replay=decide and replayable and not replaying,
        stop_replay=actor.can_review and replaying,
    )


def _main_button(proposal: Proposal, *, blocked: bool) -> MainButton | None:
    if proposal.stale:
        return None if _retired_targets(proposal) else "rebase"
    if proposal.family.policy.gated and proposal.op != Op.RETIRE and missing_fields(proposal.current.content):
        # Filling in a missing field is an edit, and this policy has edits saved before they are approved.
        return "save"
    return "blocked" if blocked else "approve"


def _retired_targets(proposal: Proposal) -> list[Memory]:
    memories = [version.memory for version in proposal.current.target_versions]
    return [memory for memory in memories if memory.current.status == Status.RETIRED]


def can_decide(proposal: Proposal, actor: Actor) -> bool:
    return proposal.pending and actor.can_review


def can_restore(proposal: Proposal, revision: Revision, actor: Actor) -> bool:
    return can_decide(proposal, actor) and revision != proposal.current and not revision.erased


def memory_actions(memory: Memory, shown: Version, actor: Actor) -> MemoryActions:
    status, decide = memory.current.status, actor.can_review and not memory.erased
    in_use = status != Status.RETIRED
    return MemoryActions(
        decide=decide,
        edit=decide and in_use,
        promote=decide and status != Status.ACTIVE,
        downgrade=decide and status in SERVES_TEXT,
        retire=decide and in_use,
        reaffirm=decide and in_use,
        revert_shown=actor.can_review and in_use and shown == memory.current,
        erase=actor.is_admin and not memory.erased,
    )


def can_revert_to(version: Version, memory: Memory, actor: Actor) -> bool:
    return actor.can_review and version != memory.current and not version.blank


def episode_actions(episode: Episode, *, is_case: bool, pinned: bool) -> EpisodeActions:
    return EpisodeActions(
        use_as_case=bool(episode.task_digest) and not is_case,
        # An episode with an origin is a placeholder for a claim or an imported file, so it is no example.
        pin=not pinned and not episode.origin,
        unpin=pinned,
    )


def history_actions(decision: Decision, family: Family, actor: Actor) -> HistoryActions:
    is_latest = decision.seq == family.changed_seq
    return HistoryActions(
        roll_back=actor.can_review and not is_latest,
        undo_rollback=actor.can_review and is_latest and decision.action == Action.ROLLBACK,
    )
