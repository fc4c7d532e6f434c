"""Creates a replay's trials, each with the prompt that recall would serve in every arm."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Max
from django.utils import timezone

from memoryreview.core.audit.log import Log
from memoryreview.core.memories.changes import Change
from memoryreview.core.proposals.revisions import RevisionDraft, effects
from memoryreview.evidence.replay.batches import PromptStore
from memoryreview.evidence.replay.case_selection import choose, pick_steps
from memoryreview.lib.text.budget import estimate_tokens
from memoryreview.models import Case, Proposal, Replay, Trial
from memoryreview.recall import hybrid
from memoryreview.recall.budget import NOTHING, Packed
from memoryreview.recall.entries import IndexEntry, planned_entries
from memoryreview.recall.preview import RecallPreview
from memoryreview.vocabulary import Arm, Op, Status

ArmEntries = dict[str, list[IndexEntry]]

_SHARED_EPISODIC = "episodic, shared"


def create_trials(log: Log, replay: Replay, entries: ArmEntries) -> int:
    """Add trials for unused cases and guards, up to the policy's limits. Return how many were added."""
    proposal, policy = replay.its_proposal, replay.its_proposal.family.policy
    planned, tags = set(replay.trials.values_list("case__task_digest", flat=True)), replay.tags or ()
    choice = choose(proposal, tags, pick_steps(log, proposal, tags, planned))
    wanted = [
        (case.pk, is_guard)
        for cases, budget, is_guard in (
            (choice.in_scope, policy.max_cases, False),
            (choice.guards, policy.max_guards, True),
        )
        for case in [case for case in cases if case.task_digest not in planned][:budget]
    ]
    cases = Case.objects.only("task", "subject").in_bulk([pk for pk, _ in wanted])
    builder = _ArmBuilder(proposal, entries)
    trials = [
        Trial(
            replay=replay,
            case_id=pk,
            position=position,
            guard=is_guard,
            reused=pk in choice.used_before,
            arms=builder.arms(cases[pk], is_guard),
        )
        for position, (pk, is_guard) in enumerate(
            wanted, replay.trials.aggregate(last=Max("position", default=0))["last"] + 1
        )
    ]
    return len(Trial.objects.bulk_create(trials))


class _ArmBuilder:
    def __init__(self, proposal: Proposal, entries: ArmEntries) -> None:
        self.proposal = proposal
        self.prompts = PromptStore(proposal.family)
        self.preview = RecallPreview(proposal.family, proposal.subject, entries)
        self.now = timezone.now()

    def arms(self, case: Case, is_guard: bool) -> dict[str, Any]:
        meaning = hybrid.of_case(case.pk, self.proposal.current_id)
        packed = self.preview.recall(case.task or "", case.subject, self.now, meaning)
        arms: dict[str, Packed] = {arm: packed[arm] for arm in (Arm.CURRENT, Arm.CANDIDATE)}
        withheld = False
        if not is_guard and self.proposal.op != Op.RETIRE:
            # One subject's case is not shown another subject's episode, unless the family allows it.
            may_share = case.subject is None or self.proposal.family.policy.share_sources
            arms |= {Arm.NONE: NOTHING, Arm.EPISODIC: packed[_SHARED_EPISODIC if may_share else Arm.EPISODIC]}
            withheld = arms[Arm.EPISODIC].blocks != packed[_SHARED_EPISODIC].blocks
        serialized = {arm: self._serialize(own, arms[Arm.CANDIDATE]) for arm, own in arms.items()}
        if withheld:
            serialized[Arm.EPISODIC]["withheld"] = True
        return serialized

    def _serialize(self, own: Packed, candidate: Packed) -> dict[str, Any]:
        # Proposed text has no version yet, so its revision's id is used.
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


def arm_entries(proposal: Proposal) -> ArmEntries:
    """Return what each arm changes in the index. This reads the source episodes, so it can be slow."""
    draft = RevisionDraft.of(proposal.current)
    changes: dict[str, Sequence[Change]] = {
        Arm.CURRENT: [],
        Arm.CANDIDATE: effects(proposal.op, draft, Status.ACTIVE),
    }
    if proposal.op != Op.RETIRE:
        everything = {source.episode_id for source in draft.content.sources}
        changes[Arm.EPISODIC] = effects(proposal.op, draft, Status.EPISODES)
        changes[_SHARED_EPISODIC] = effects(proposal.op, draft, Status.EPISODES, everything)
    return {
        arm: list(planned_entries(each, proposal.family.name, proposal.subject))
        for arm, each in changes.items()
    }


def _tokens_only_in(blocks: list[str], others: list[str]) -> int:
    return sum(estimate_tokens(block) for block in set(blocks) - set(others))
