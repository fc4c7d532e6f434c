"""The scores that a search has to go on, and its way of asking for more.

A search is a plain function of these. Where it reads a score that is not in yet, `Wanted` is raised; the runs
are made, and the search starts again from the top. So it has no state of its own for a killed worker to lose.
"""

from collections.abc import Mapping, Sequence
from statistics import fmean

from memoryreview.evidence.replay import statistic
from memoryreview.evidence.replay.batches import BATCH


class Wanted(Exception):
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
        return [*range(BATCH, self.cases, BATCH), self.cases]

    def of(self, arm: str, cases: int | None = None) -> Sequence[float]:
        cases = cases or self.cases
        if len(self._known.get(arm, ())) < cases:
            raise Wanted(arm, cases)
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
