"""Turns a replay's runs into scores, and its scores into a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from statistics import fmean
from typing import Any

from memoryreview.evidence.replay import statistic
from memoryreview.models import Replay, Run, Trial
from memoryreview.vocabulary import Arm

BASELINES = (Arm.NONE, Arm.EPISODIC, Arm.CURRENT)


@dataclass(frozen=True)
class Scored:
    trial: Trial
    # Each arm's mean over its repeats. Empty until every run is in.
    scores: dict[str, float]

    def gain(self, baseline: str = Arm.CURRENT) -> float:
        return self.scores[Arm.CANDIDATE] - self.scores[baseline]


class Tally:
    """A replay's scores so far."""

    def __init__(self, replay: Replay) -> None:
        self.bar = replay.plan.bar
        self.trials = list(replay.trials.all())
        ids = {pk for trial in self.trials for pk in run_ids(trial)}
        scores = dict(Run.objects.filter(pk__in=ids, score__isnull=False).values_list("pk", "score"))
        self.runs_begun, self.runs_done = len(ids), len(scores)
        scored = [Scored(trial, _means(trial, scores)) for trial in self.trials]
        # Count trials only up to the first unfinished one, so that fast answers cannot bias the result.
        self.cases = list(takewhile(lambda each: each.scores, (s for s in scored if not s.trial.guard)))
        self.guards = list(takewhile(lambda each: each.scores, (s for s in scored if s.trial.guard)))

    def waiting(self, *, guard: bool) -> list[Trial]:
        return [trial for trial in self.trials if trial.guard == guard and trial.runs is None]

    def baselines(self) -> dict[str, statistic.Baseline]:
        arms = [arm for arm in BASELINES if self.cases and arm in self.cases[0].scores]
        return {
            arm: statistic.Baseline(
                differences=[case.gain(arm) for case in self.cases],
                own_tokens=sum(case.trial.arms[arm]["differs"][0] for case in self.cases),
                candidate_tokens=sum(case.trial.arms[arm]["differs"][1] for case in self.cases),
            )
            for arm in arms
        }

    def verdict(self) -> str:
        return statistic.verdict(self.baselines(), [guard.gain() for guard in self.guards], self.bar)

    def summary(self) -> dict[str, Any]:
        """Return the figures. They hold no text, so a decision can keep them even after an erasure."""
        counted = [*self.cases, *self.guards]
        against = {arm: self._comparison(baseline.differences) for arm, baseline in self.baselines().items()}
        if self.guards:
            against["guards"] = self._comparison([guard.gain() for guard in self.guards])
        return {
            "cases": len(self.cases),
            "guards": len(self.guards),
            "arms": {arm: self._arm(arm) for arm in Arm if self.cases and arm in self.cases[0].scores},
            "against": against,
            "broken": sum(each.gain() < 0 for each in counted),
            "fixed": sum(each.gain() > 0 for each in counted),
            "reused": sum(each.trial.reused for each in counted),
            "withheld": sum("withheld" in case.trial.arms.get(Arm.EPISODIC, {}) for case in self.cases),
            "bar": self.bar,
        }

    def _arm(self, arm: str) -> dict[str, float]:
        scores = [case.scores[arm] for case in self.cases]
        low, high = statistic.score_interval(scores)
        tokens = round(fmean(case.trial.arms[arm]["tokens"] for case in self.cases))
        return {"score": fmean(scores), "total": sum(scores), "low": low, "high": high, "tokens": tokens}

    def _comparison(self, differences: Sequence[float]) -> dict[str, Any]:
        low, high = statistic.interval(differences, self.bar)
        return {
            "difference": fmean(differences),
            "low": low,
            "high": high,
            "better": statistic.evidence(differences) >= self.bar,
            "worse": statistic.evidence([-difference for difference in differences]) >= statistic.BAR,
        }


def run_ids(trial: Trial) -> list[str]:
    return [pk for ids in (trial.runs or {}).values() for pk in ids]


def _means(trial: Trial, scores: dict[str, Any]) -> dict[str, float]:
    if trial.runs is None or any(pk not in scores for pk in run_ids(trial)):
        return {}
    return {arm: fmean(scores[pk] for pk in ids) for arm, ids in trial.runs.items()}
