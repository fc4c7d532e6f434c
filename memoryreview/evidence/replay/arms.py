"""Makes each arm's prompt for each case, and so freezes a replay's trials."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Max
from django.utils import timezone

from memoryreview.core.memories.changes import Change
from memoryreview.core.proposals.revisions import RevisionDraft, effects
from memoryreview.evidence.replay.batches import Prompts
from memoryreview.evidence.replay.case_selection import choose
from memoryreview.lib.text.budget import estimate_tokens
from memoryreview.models import Case, Proposal, Replay, Trial
from memoryreview.recall import hybrid
from memoryreview.recall.budget import NOTHING, Packed
from memoryreview.recall.preview import RecallPreview
from memoryreview.vocabulary import Arm, Op, Status

_SHARED_EPISODIC = "episodic, shared"


def lay_trials(replay: Replay) -> int:
    """Plan up to a budget more of cases and of guards. Returns how many were added."""
    proposal, policy = replay.its_proposal, replay.its_proposal.family.policy
    choice = choose(proposal, replay.tags or ())
    planned = set(replay.trials.values_list("case__task_digest", flat=True))
    wanted = [
        (case.pk, is_guard)
        for cases, budget, is_guard in (
            (choice.in_scope, policy.max_cases, False),
            (choice.guards, policy.max_guards, True),
        )
        for case in [case for case in cases if case.task_digest not in planned][:budget]
    ]
    cases = Case.objects.only("task", "subject").in_bulk([pk for pk, _ in wanted])
    maker = _ArmMaker(proposal)
    trials = [
        Trial(
            replay=replay,
            case_id=pk,
            position=position,
            guard=is_guard,
            reused=pk in choice.used_before,
            arms=maker.arms(cases[pk], is_guard),
        )
        for position, (pk, is_guard) in enumerate(
            wanted, replay.trials.aggregate(last=Max("position", default=0))["last"] + 1
        )
    ]
    return len(Trial.objects.bulk_create(trials))


class _ArmMaker:
    def __init__(self, proposal: Proposal) -> None:
        self.proposal = proposal
        self.prompts = Prompts(proposal.family)
        self.futures = RecallPreview(proposal.family, proposal.subject, _changes(proposal))
        self.now = timezone.now()

    def arms(self, case: Case, is_guard: bool) -> dict[str, Any]:
        meaning = hybrid.of_case(case.pk, self.proposal.current_id)
        packed = self.futures.recall(case.task or "", case.subject, self.now, meaning)
        arms: dict[str, Packed] = {arm: packed[arm] for arm in (Arm.CURRENT, Arm.CANDIDATE)}
        withheld = False
        if not is_guard and self.proposal.op != Op.RETIRE:
            # Rule 7: one subject's case is not shown another's episode, unless the family allows it.
            may_share = case.subject is None or self.proposal.family.policy.share_sources
            arms |= {Arm.NONE: NOTHING, Arm.EPISODIC: packed[_SHARED_EPISODIC if may_share else Arm.EPISODIC]}
            withheld = arms[Arm.EPISODIC].blocks != packed[_SHARED_EPISODIC].blocks
        described = {arm: self._describe(own, arms[Arm.CANDIDATE]) for arm, own in arms.items()}
        if withheld:
            described[Arm.EPISODIC]["withheld"] = True
        return described

    def _describe(self, own: Packed, candidate: Packed) -> dict[str, Any]:
        # What is only proposed has no version yet.
        holds = {pk or self.proposal.current_id for pk in own.version_ids} | {
            each["id"] for each in own.episodes
        }
        return {
            "prompt": self.prompts.store(own.prompt, holds),
            "tokens": estimate_tokens(own.prompt),
            "differs": [
                _tokens_only_in(own.blocks, candidate.blocks),
                _tokens_only_in(candidate.blocks, own.blocks),
            ],
        }


def _changes(proposal: Proposal) -> dict[str, Sequence[Change]]:
    draft = RevisionDraft.of(proposal.current)
    changes: dict[str, Sequence[Change]] = {
        Arm.CURRENT: [],
        Arm.CANDIDATE: effects(proposal.op, draft, Status.ACTIVE),
    }
    if proposal.op != Op.RETIRE:
        everything = {source.episode_id for source in draft.content.sources}
        changes[Arm.EPISODIC] = effects(proposal.op, draft, Status.EPISODES)
        changes[_SHARED_EPISODIC] = effects(proposal.op, draft, Status.EPISODES, everything)
    return changes


def _tokens_only_in(blocks: list[str], others: list[str]) -> int:
    return sum(estimate_tokens(block) for block in set(blocks) - set(others))
