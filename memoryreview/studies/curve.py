"""The utility curve: a family's score over its history and against the baselines, and the cause of a fall."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from memoryreview.evidence.replay.statistic import BAR
from memoryreview.schemas.studies import Conclusion, Yardstick
from memoryreview.studies import search
from memoryreview.studies.scores import Scores
from memoryreview.studies.search import Found, Pair
from memoryreview.vocabulary import Arm

_STRIDES = 8


def measure(
    scores: Scores,
    line: Sequence[str],
    *,
    likely: Sequence[str],
    without: Sequence[str],
    can_undo: Callable[[str], bool],
) -> Found:
    """Score the family over its history and against the baselines, and look for the cause of any decline.

    `without` has one arm for each memory now served. `can_undo` tells whether one proposal could reverse the
    change that led to a state.
    """
    now = line[-1]
    earlier = [line[n] for n in sorted(_sample_points(len(line) - 1) | {line.index(arm) for arm in likely})]
    for arm in (now, line[0], Arm.EPISODIC, *earlier):
        scores.of(arm)
    below = _proven_shortfalls(scores, earlier, now, serves_any=bool(without))
    fall = below.get(Yardstick.PEAK) or below.get(Yardstick.NONE)
    found = search.narrow(scores, line, fall.better) if fall else search.unproven(scores, earlier, now)
    # The points share one chart, so they must all be scored on the same cases.
    drops = {arm: scores.drop(arm, now) for arm in reversed(line[:-1]) if arm in scores.tried}
    if Yardstick.PEAK in below:
        # Narrowing the range may have found a higher peak.
        below[Yardstick.PEAK] = Pair(max(drops, key=drops.__getitem__), now)
    blamed = found.narrowest if found.conclusion == Conclusion.CULPRIT else None
    if below and not (blamed and can_undo(blamed.worse)):
        found = search.quick_leave_one_out(scores, now, without) or found
    return replace(found, below=below)


def _sample_points(changes: int) -> set[int]:
    """Pick multiples of a power of two. They stay the same as history grows, so their runs are reused."""
    stride = 2 ** ((changes - 1) // _STRIDES).bit_length()
    return {n for n in (*range(0, changes, stride), 1, 2, changes - 1) if n < changes}


def _proven_shortfalls(
    scores: Scores, earlier: Sequence[str], now: str, *, serves_any: bool
) -> dict[Yardstick, Pair]:
    below, empty = {}, earlier[0]
    if (peak := search.best_to_beat(scores, earlier, now)) and scores.drop(peak, empty) > 0:
        below[Yardstick.PEAK] = Pair(peak, now)
    if scores.evidence(empty, now) >= BAR:
        below[Yardstick.NONE] = Pair(empty, now)
    # An empty memory is not at fault for that, and has nothing to downgrade.
    if serves_any and scores.evidence(Arm.EPISODIC, now) >= BAR:
        below[Yardstick.EPISODIC] = Pair(Arm.EPISODIC, now)
    return below
