"""Accuracies and their intervals."""

from collections.abc import Sequence

from memoryreview.evidence.replay.statistic import interval
from memoryreview.lib.intervals import wilson


def accuracy(marks: Sequence[int]) -> dict[str, float]:
    """With a 95% interval."""
    cases = len(marks)
    low, high = (round(each, 3) for each in wilson(sum(marks), cases))
    return {"right": sum(marks), "cases": cases, "low": low, "high": high}


def difference(marks: Sequence[int], baseline: Sequence[int]) -> dict[str, float]:
    """Case by case, with the gate's own 90% interval."""
    gains = [ours - theirs for ours, theirs in zip(marks, baseline, strict=True)]
    low, high = (round(end, 3) for end in interval(gains))
    return {"won": gains.count(1), "lost": gains.count(-1), "low": low, "high": high}
