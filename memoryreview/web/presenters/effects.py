"""What each served memory costs in tokens, and what is known of its effect."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Q, QuerySet

from memoryreview.lib.text.budget import estimate_tokens
from memoryreview.models import LiveTrial, Memory
from memoryreview.recall.prompt import memory_block
from memoryreview.vocabulary import SERVES_TEXT
from memoryreview.web.presenters.trials import TrialView


class Effect(NamedTuple):
    memory: Memory
    # None for a memory that serves its episodes, which take what is left of the budget.
    tokens: int | None
    trial: TrialView | None


def effects_of(memories: Sequence[Memory], trials: QuerySet[LiveTrial]) -> list[Effect]:
    latest = latest_trials(memories, trials)
    return [Effect(memory, _tokens(memory), latest.get(memory.pk)) for memory in memories]


def latest_trials(memories: Sequence[Memory], trials: QuerySet[LiveTrial]) -> dict[str, TrialView]:
    """Return each memory's newest trial of its present words that is running or has a verdict."""
    words = {each.pk: (each.current.text, each.current.applies_when) for each in memories}
    related = trials.filter(Q(withheld__memory__in=words) | Q(proposal__memory__in=words))
    latest = {}
    for trial in related.filter(Q(verdict__isnull=False) | Q(ended_seq=None)).order_by("seq"):
        owner, tried = trial.proposal or trial.withheld, trial.revision or trial.withheld
        if owner and tried and owner.memory_id and words[owner.memory_id] == (tried.text, tried.applies_when):
            latest[owner.memory_id] = TrialView(trial)
    return latest


def _tokens(memory: Memory) -> int | None:
    version = memory.current
    if version.status not in SERVES_TEXT:
        return None
    block = memory_block(version.status, version.content_with([]), personal=memory.subject is not None)
    return estimate_tokens(block)
