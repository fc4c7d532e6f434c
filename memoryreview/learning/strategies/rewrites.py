"""Turns a whole rewritten store into additions, updates, merges and retirements."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from memoryreview.learning.strategies.base import Failed, Known, ProposalDraft
from memoryreview.lib.text.cleaning import squash
from memoryreview.lib.text.terms import terms

_ALIKE = 0.5


def differences(
    before: Sequence[Known], after: Sequence[ProposalDraft], *, kept: Iterable[str] = ()
) -> list[ProposalDraft]:
    """Every silent omission becomes a retirement, which someone must approve."""
    after, kept = [draft for draft in after if squash(draft.text)], set(kept)
    if before and not after and not kept:
        raise Failed("The model's rewrite was empty, and an empty answer is never taken for a deletion.")
    free = {memory.label: memory for memory in before}
    drafts = []
    for draft in after:
        labels = [label for label in dict.fromkeys(draft.targets) if label in free] or _closest(
            draft, free, kept
        )
        targets = [free.pop(label) for label in labels]
        if len(targets) != 1 or not _says_the_same(draft, targets[0]):
            drafts.append(replace(draft, targets=tuple(labels)))
    lost = (label for label in free if label not in kept)
    return drafts + [
        ProposalDraft(None, targets=(label,), rationale="The rewrite left it out.") for label in lost
    ]


def _closest(draft: ProposalDraft, free: dict[str, Known], kept: set[str]) -> list[str]:
    words = set(terms(draft.text or ""))
    likeness = {
        label: len(words & theirs) / max(len(words | theirs), 1)
        for label, memory in free.items()
        for theirs in [set(terms(memory.content.text or ""))]
        if label not in kept or _says_the_same(draft, memory)
    }
    return [label for label in sorted(likeness, key=likeness.__getitem__)[-1:] if likeness[label] >= _ALIKE]


def _says_the_same(draft: ProposalDraft, memory: Known) -> bool:
    """A rewrite that only restates the condition in other words is not worth a reviewer's time."""
    return squash(draft.text) == squash(memory.content.text)
