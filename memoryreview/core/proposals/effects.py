"""What accepting a proposal would do to memory."""

from collections.abc import Set

from memoryreview.core.memories.changes import Change, as_episodes, as_tentative, retirement
from memoryreview.core.proposals.revising import Draft
from memoryreview.lib.errors import Conflict
from memoryreview.vocabulary import Op, Status


def effects(op: str, draft: Draft, status: str, shared: Set[str] = frozenset()) -> list[Change]:
    """The first change is to the memory that the proposal is about."""
    memories = [version.memory for version in draft.targets]
    if op == Op.RETIRE:
        if status != Status.ACTIVE:
            raise Conflict("A retirement cannot be downgraded. Approve it or reject it.")
        return [retirement(memory) for memory in memories]
    if status == Status.EPISODES:
        return [Change(None, status, as_episodes(draft.content, set(shared)))]
    content = as_tentative(draft.content) if status == Status.TENTATIVE else draft.content
    if op == Op.UPDATE:
        return [Change(memories[0], status, content)]
    return [Change(None, status, content), *map(retirement, memories)]
