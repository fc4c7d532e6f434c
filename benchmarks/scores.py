"""Accuracies and their intervals."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist, fmean

from memoryreview.evidence.replay.statistic import interval

_Z = NormalDist().inv_cdf(0.975)


def accuracy(marks: Sequence[int]) -> dict[str, float]:
    """With Wilson's 95% interval, which stays sound at few cases and at 0 or 100%."""
    cases, share = len(marks), fmean(marks)
    centre = share + _Z**2 / (2 * cases)
    spread = _Z * sqrt(share * (1 - share) / cases + _Z**2 / (4 * cases**2))
    low, high = (round(abs(centre + sign * spread) / (1 + _Z**2 / cases), 3) for sign in (-1, 1))
    return {"right": sum(marks), "cases": cases, "low": low, "high": high}


def difference(marks: Sequence[int], baseline: Sequence[int]) -> dict[str, float]:
    """Case by case, with the gate's own 90% interval."""
    gains = [ours - theirs for ours, theirs in zip(marks, baseline, strict=True)]
    low, high = (round(end, 3) for end in interval(gains))
    return {"won": gains.count(1), "lost": gains.count(-1), "low": low, "high": high}
