"""The searches behind the three kinds of study: bisect, leave-one-out and the curve.

A search is a plain function of `Scores`. When it reads a score that is not in yet, `ScoresNeeded` is raised.
The engine then queues those runs, and later starts the search again from the top. So a search has no state
for a killed worker to lose.

A `line` is a list of arms: memory states, oldest first, one change apart.
"""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import NamedTuple

from memoryreview.evidence.replay import statistic
from memoryreview.evidence.replay.batches import BATCH_SIZE
from memoryreview.evidence.replay.statistic import BAR, evidence
from memoryreview.schemas.studies import Conclusion, Yardstick
from memoryreview.vocabulary import Arm

# An unproven gap narrower than this is not worth asking for more cases.
_SLIGHT = 0.05
# A change is named only if it accounts for this much of the whole decline.
_CULPRITS_SHARE = 1 / 3
# A decline is gradual if each half of its range holds this much of it.
_GRADUAL_SHARE = 1 / 4
# A curve samples its history at about this many evenly spaced points.
_STRIDES = 8


class ScoresNeeded(Exception):
    """Raised when a search needs scores that are not in yet."""

    def __init__(self, arm: str, cases: int) -> None:
        super().__init__(f"{arm} on {cases} cases")
        self.arm, self.cases = arm, cases


class Scores:
    """Each arm's scores so far. Reading one that is missing raises, to ask for more runs."""

    def __init__(self, cases: int, known: Mapping[str, Sequence[float]]) -> None:
        """`known` has each arm's scores on the first cases of the planned order."""
        self.cases = cases
        # The arms that the search has read so far, in order.
        self.tried: dict[str, None] = {}
        self._known = known

    @property
    def looks(self) -> list[int]:
        """The numbers of cases at which a test may stop."""
        return [*range(BATCH_SIZE, self.cases, BATCH_SIZE), self.cases]

    def of(self, arm: str, cases: int | None = None) -> Sequence[float]:
        cases = cases or self.cases
        if len(self._known.get(arm, ())) < cases:
            raise ScoresNeeded(arm, cases)
        self.tried[arm] = None
        return self._known[arm][:cases]

    def drops(self, better: str, worse: str, cases: int | None = None) -> list[float]:
        """Return how much lower `worse` scored than `better` on each case."""
        lower = self.of(worse, cases)
        return [high - low for high, low in zip(self.of(better, cases), lower, strict=True)]

    def drop(self, better: str, worse: str, cases: int | None = None) -> float:
        return fmean(self.drops(better, worse, cases))

    def evidence(self, better: str, worse: str, cases: int | None = None) -> float:
        return statistic.evidence(self.drops(better, worse, cases))

    def proven(self, better: str, worse: str, bar: float = statistic.BAR) -> bool:
        return any(self.evidence(better, worse, cases) >= bar for cases in self.looks)


class Pair(NamedTuple):
    """Two arms to compare."""

    better: str
    worse: str


@dataclass(frozen=True)
class SearchResult:
    """A search's conclusion, with the whole decline and the narrowest range in which it is proven."""

    conclusion: Conclusion
    overall: Pair
    narrowest: Pair | None = None
    below: dict[Yardstick, Pair] = field(default_factory=dict)


def bisect(scores: Scores, line: Sequence[str], likely: Sequence[str] = ()) -> SearchResult:
    """Find a state that beats the last, and then the change after it. `likely` ones are tried first."""
    end = line[-1]
    rivals = list(dict.fromkeys([*likely, *(line[n] for n in _probes(len(line) - 1))]))
    peak = _first_to_beat(scores, rivals, end) or best_to_beat(scores, rivals, end)
    return narrow_decline(scores, line, peak) if peak else unproven(scores, rivals, end)


def leave_one_out(scores: Scores, whole: str, rivals: Sequence[str]) -> SearchResult:
    """Find a memory whose removal raises the score. Each rival is `whole` without one memory."""
    if found := quick_leave_one_out(scores, whole, rivals):
        return found
    for rival in rivals:
        if scores.drop(rival, whole) > 0 and scores.proven(rival, whole, BAR * len(rivals)):
            return _harmful(Pair(rival, whole))
    return unproven(scores, rivals, whole)


def measure_curve(
    scores: Scores,
    line: Sequence[str],
    *,
    likely: Sequence[str],
    without: Sequence[str],
    can_undo: Callable[[str], bool],
) -> SearchResult:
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
    found = narrow_decline(scores, line, fall.better) if fall else unproven(scores, earlier, now)
    # The points share one chart, so they must all be scored on the same cases.
    drops = {arm: scores.drop(arm, now) for arm in reversed(line[:-1]) if arm in scores.tried}
    if Yardstick.PEAK in below:
        # Narrowing the range may have found a higher peak.
        below[Yardstick.PEAK] = Pair(max(drops, key=drops.__getitem__), now)
    blamed = found.narrowest if found.conclusion == Conclusion.CULPRIT else None
    if below and not (blamed and can_undo(blamed.worse)):
        found = quick_leave_one_out(scores, now, without) or found
    return replace(found, below=below)


def quick_leave_one_out(scores: Scores, whole: str, rivals: Sequence[str]) -> SearchResult | None:
    """Run the cheap first pass of leave-one-out, in which most memories get only one batch of cases."""
    rival = _first_to_beat(scores, rivals, whole)
    return _harmful(Pair(rival, whole)) if rival else None


def _harmful(pair: Pair) -> SearchResult:
    return SearchResult(Conclusion.CULPRIT, overall=pair, narrowest=pair)


def best_to_beat(scores: Scores, rivals: Sequence[str], end: str) -> str | None:
    """Return the best rival, if together they prove that one beats `end`. On a tie, the last.

    A mean of betting statistics is itself valid, so picking the best of many needs no higher bar.
    """
    strength = {rival: scores.evidence(rival, end) for rival in reversed(rivals)}
    if fmean(strength.values()) < BAR:
        return None
    return max((rival for rival in strength if strength[rival] >= BAR), key=lambda arm: scores.drop(arm, end))


def unproven(scores: Scores, rivals: Sequence[str], end: str) -> SearchResult:
    """Conclude that there is no decline, or that the evidence is too thin to tell."""
    widest = Pair(max(rivals, key=lambda rival: scores.drop(rival, end)), end)
    enough_cases = evidence([1.0] * scores.cases) >= BAR
    flat = enough_cases and scores.drop(*widest) < _SLIGHT
    return SearchResult(Conclusion.NO_DECLINE if flat else Conclusion.THIN, widest)


def narrow_decline(scores: Scores, line: Sequence[str], peak: str) -> SearchResult:
    """Halve the range, always keeping a proven decline between its ends."""
    good, bad, overall = line.index(peak), len(line) - 1, Pair(peak, line[-1])
    while bad - good > 1:
        middle = _middle(scores, line, good, bad)
        halves = {
            (middle, bad): Pair(line[middle], line[bad]),
            (good, middle): Pair(line[good], line[middle]),
        }
        if (falling := _declining_half(scores, halves)) is None:
            steady = _declines_steadily(scores, list(halves.values()))
            good, bad = _trimmed(scores, line, good, bad)
            if bad - good > 1:
                stretch = Pair(line[good], line[bad])
                gradual = steady or _falls_elsewhere(scores, overall, stretch)
                return SearchResult(Conclusion.GRADUAL if gradual else Conclusion.THIN, overall, stretch)
        else:
            good, bad = falling
    step = Pair(line[good], line[bad])
    is_the_cause = scores.drop(*step) >= _CULPRITS_SHARE * scores.drop(*overall)
    return SearchResult(Conclusion.CULPRIT if is_the_cause else Conclusion.GRADUAL, overall, step)


def _probes(changes: int) -> list[int]:
    """Return the start, then points that approach it by halves, then points that approach the end."""
    powers = [2**n for n in reversed(range((changes - 1).bit_length()))]
    return [0, *powers, *(changes - power for power in powers[1:])]


def _first_to_beat(scores: Scores, rivals: Sequence[str], end: str) -> str | None:
    """Return the first rival proven to beat `end`, dropping each as soon as it is not ahead."""
    for rival in rivals:
        for cases in scores.looks:
            if scores.evidence(rival, end, cases) >= BAR * len(rivals):
                return rival
            if scores.drop(rival, end, cases) <= 0:
                break
    return None


def _middle(scores: Scores, line: Sequence[str], good: int, bad: int) -> int:
    """Pick the next state to try, preferring one that has already been replayed."""
    tried = [n for n in range(good + 1, bad) if line[n] in scores.tried]
    return min(tried, key=lambda n: abs(2 * n - good - bad), default=(good + bad) // 2)


def _declining_half(scores: Scores, halves: dict[tuple[int, int], Pair]) -> tuple[int, int] | None:
    for cases in scores.looks:
        drops = {ends: scores.drop(*pair, cases) for ends, pair in halves.items()}
        steeper = max(drops, key=drops.__getitem__)
        if scores.evidence(*halves[steeper], cases) >= BAR:
            return steeper
    return None


def _declines_steadily(scores: Scores, halves: Sequence[Pair]) -> bool:
    """Return whether both halves decline with no case improving, as some would if it were noise."""
    drops = [scores.drops(*half) for half in halves]
    sizes = [fmean(each) for each in drops]
    return min(map(min, drops)) >= 0 and min(sizes) >= _GRADUAL_SHARE * sum(sizes)


def _falls_elsewhere(scores: Scores, overall: Pair, stretch: Pair) -> bool:
    both = zip(scores.drops(*overall), scores.drops(*stretch), strict=True)
    return evidence([(whole - part) / 2 for whole, part in both]) >= BAR


def _trimmed(scores: Scores, line: Sequence[str], good: int, bad: int) -> tuple[int, int]:
    """Move each end inward for as long as the decline between them stays proven."""
    good += bisect_left(range(good + 1, bad), True, key=lambda n: not scores.proven(line[n], line[bad]))
    inside = range(bad - 1, good, -1)
    return good, bad - bisect_left(inside, True, key=lambda n: not scores.proven(line[good], line[n]))


def _sample_points(changes: int) -> set[int]:
    """Pick multiples of a power of two. They stay the same as history grows, so their runs are reused."""
    stride = 2 ** ((changes - 1) // _STRIDES).bit_length()
    return {n for n in (*range(0, changes, stride), 1, 2, changes - 1) if n < changes}


def _proven_shortfalls(
    scores: Scores, earlier: Sequence[str], now: str, *, serves_any: bool
) -> dict[Yardstick, Pair]:
    below, empty = {}, earlier[0]
    if (peak := best_to_beat(scores, earlier, now)) and scores.drop(peak, empty) > 0:
        below[Yardstick.PEAK] = Pair(peak, now)
    if scores.evidence(empty, now) >= BAR:
        below[Yardstick.NONE] = Pair(empty, now)
    # An empty memory is not at fault for that, and has nothing to downgrade.
    if serves_any and scores.evidence(Arm.EPISODIC, now) >= BAR:
        below[Yardstick.EPISODIC] = Pair(Arm.EPISODIC, now)
    return below
