"""Turns a model's rewrite of all the memories into additions, updates, merges and retirements."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from memoryreview.learning.model_calls import UnusableAnswer
from memoryreview.learning.strategies.base import ProposalDraft, ShownMemory
from memoryreview.lib.text.cleaning import squash
from memoryreview.lib.text.terms import terms

_MIN_SIMILARITY = 0.5


def diff_rewrite(
    before: Sequence[ShownMemory], after: Sequence[ProposalDraft], *, kept: Iterable[str] = ()
) -> list[ProposalDraft]:
    """Return the drafts that turn `before` into `after`. Each omission becomes a retirement to review."""
    after, kept = [draft for draft in after if squash(draft.text)], set(kept)
    if before and not after and not kept:
        raise UnusableAnswer(
            "The model's rewrite was empty, and an empty answer is never taken for a deletion."
        )
    unmatched = {memory.label: memory for memory in before}
    drafts = []
    for draft in after:
        labels = [label for label in dict.fromkeys(draft.targets) if label in unmatched] or _most_similar(
            draft, unmatched, kept
        )
        targets = [unmatched.pop(label) for label in labels]
        if len(targets) != 1 or not _same_text(draft, targets[0]):
            drafts.append(replace(draft, targets=tuple(labels)))
    lost = (label for label in unmatched if label not in kept)
    return drafts + [
        ProposalDraft(None, targets=(label,), rationale="The rewrite left it out.") for label in lost
    ]


def _most_similar(draft: ProposalDraft, unmatched: dict[str, ShownMemory], kept: set[str]) -> list[str]:
    words = set(terms(draft.text or ""))
    similarity = {
        label: len(words & theirs) / max(len(words | theirs), 1)
        for label, memory in unmatched.items()
        for theirs in [set(terms(memory.content.text or ""))]
        if label not in kept or _same_text(draft, memory)
    }
    return [
        label
        for label in sorted(similarity, key=similarity.__getitem__)[-1:]
        if similarity[label] >= _MIN_SIMILARITY
    ]


def _same_text(draft: ProposalDraft, memory: ShownMemory) -> bool:
    """Compare only the text, because a reworded condition is not worth a reviewer's time."""
    return squash(draft.text) == squash(memory.content.text)
