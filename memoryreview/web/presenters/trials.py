"""Puts a live trial into words, and into a chart."""

import math
from dataclasses import dataclass
from functools import cached_property

from memoryreview.evidence.trials.figures import Figures, Result
from memoryreview.evidence.trials.statistic import units_needed
from memoryreview.evidence.trials.traffic import Traffic
from memoryreview.models import LiveTrial
from memoryreview.vocabulary import Measure, TrialEnd, TrialVerdict
from memoryreview.web.presenters.line_chart import Label, LineChart, Sample
from memoryreview.web.tags import bound, points, roughly

SHARES = (0.1, 0.25, 0.5)
_DIFFERENCES = (0.2, 0.1, 0.05)
# For each verdict: a tone, a badge and a sentence.
_ON_A_PROPOSAL: dict[str, tuple[str, str, str]] = {
    TrialVerdict.BETTER: ("good", "did better live", "Agents did better with this change."),
    TrialVerdict.WORSE: (
        "bad",
        "did worse live",
        "Agents did worse with this change, so the trial stopped itself.",
    ),
    TrialVerdict.NO_DIFFERENCE: (
        "",
        "no difference",
        "This change makes no difference of more than 5 points.",
    ),
    TrialVerdict.INCONCLUSIVE: ("", "inconclusive", "Thirty days of traffic did not settle it."),
}
_ON_A_MEMORY = _ON_A_PROPOSAL | {
    TrialVerdict.BETTER: ("bad", "better without it", "Agents did better without this memory."),
    TrialVerdict.WORSE: (
        "good",
        "earns its tokens",
        "Agents did worse without this memory, so the trial stopped itself.",
    ),
    TrialVerdict.NO_DIFFERENCE: ("warn", "not needed", "Agents do as well without it, to within 5 points."),
}
_STOPPED: dict[str | None, str] = {
    TrialEnd.REVIEWER: "A reviewer stopped it before there was a verdict.",
    TrialEnd.EDIT: "The proposal was edited, which ended the trial before there was a verdict.",
    TrialEnd.DECISION: "A decision ended it before there was a verdict.",
    TrialEnd.ERASURE: "An erasure touched the proposal, which ended the trial.",
    TrialEnd.REPLAY: "Its replay failed, which ended the trial.",
    TrialEnd.TIME: "After thirty days its arms were still uneven, so it has no verdict.",
}


@dataclass(frozen=True)
class TrialView:
    trial: LiveTrial

    @cached_property
    def figures(self) -> Figures:
        return Figures.of(self.trial)

    @property
    def result(self) -> Result:
        return self.figures.result

    @property
    def text(self) -> str:
        trial = self.trial
        if trial.revision and trial.revision.text is None and not trial.revision.erased:
            return f"Retire: {trial.revision.target_versions[0].text or 'Erased'}"
        worded = trial.revision or trial.withheld
        return (worded and worded.text) or "Erased"

    @cached_property
    def _words(self) -> tuple[str, str, str]:
        trial = self.trial
        if (
            trial.verdict == TrialVerdict.BETTER
            and trial.measure == Measure.PATTERN
            and not trial.withheld_id
        ):
            return "good", "did better live", "The fault came up less often with this change."
        if trial.verdict:
            return (_ON_A_MEMORY if trial.withheld_id else _ON_A_PROPOSAL)[trial.verdict]
        if not trial.running:
            return "unproven", "trial stopped", _STOPPED[trial.cause]
        if self.figures.is_uneven:
            return "warn", "uneven arms", "Results seem to be missing in one arm, so there is no verdict."
        return (
            "info",
            "on trial",
            "It is too early to tell." if self.result.units else "No unit has been counted yet.",
        )

    @property
    def tone(self) -> str:
        return self._words[0]

    @property
    def badge(self) -> str:
        return self._words[1]

    @property
    def sentence(self) -> str:
        return self._words[2]

    @property
    def is_simulated(self) -> bool:
        return self.trial.actor == "system:demo"

    @property
    def arm_names(self) -> tuple[str, str]:
        return ("Without it", "With it") if self.trial.withheld_id else ("With the change", "Without it")

    @property
    def measured(self) -> str:
        return "free of the fault" if self.trial.measure == Measure.PATTERN else "success"

    @property
    def summary(self) -> str:
        """The figures in one line, or nothing until both arms have a unit."""
        if (difference := self.result.difference) is None:
            return ""
        low, high = map(bound, self.result.interval)
        without = " without it" if self.trial.withheld_id else ""
        return f"{points(difference)} points{without} ({low} to {high}), over {self.result.units:,} units"

    @property
    def suggested_action(self) -> str | None:
        """The decision that the verdict points to, while it can still be made on what was tried."""
        trial = self.trial
        if trial.verdict in (None, TrialVerdict.INCONCLUSIVE):
            return None
        if trial.proposal and trial.proposal.pending and trial.proposal.current_id == trial.revision_id:
            return "approve" if trial.verdict == TrialVerdict.BETTER else "reject"
        if trial.withheld and trial.withheld.memory.current_id == trial.withheld_id:
            return "reaffirm" if trial.verdict == TrialVerdict.WORSE else "retire"
        return None

    @cached_property
    def chart(self) -> LineChart | None:
        if len(history := self.figures.history) < 2:
            return None
        last = history[-1]
        step = _round_step(last.units / 4)
        width = step * math.ceil(last.units / step)
        reach = next(each for each in (0.2, 0.4, 0.6, 1) if each >= min(1.15 * max(-last.low, last.high), 1))
        samples = [Sample(each.units / width, *each[1:]) for each in history]
        return LineChart(
            f"The difference between the arms as units arrived. It is now {self.summary}.",
            [*samples[:-1], samples[-1]._replace(title=self.summary)],
            [Label(units / width, f"{units:,}") for units in range(0, width + 1, step)],
            [Label(value := reach * half / 2, points(value)) for half in range(-2, 3)],
        )


def _round_step(least: float) -> int:
    """Return the first of 1, 2, 5, 10, 20 and so on that is at least this large."""
    power: int = 10 ** max(math.floor(math.log10(least)), 0)
    return next(power * each for each in (1, 2, 5, 10) if power * each >= least)


def estimates(traffic: Traffic, share: float, unit: str, measure: str) -> list[tuple[int, str, str | None]]:
    """Return, for a few sizes of effect, its points and the units and time that it would likely take."""
    return [
        (
            round(difference * 100),
            roughly(units_needed(difference, share, traffic.mean_result)),
            _duration(traffic.days_needed(difference, share, unit, measure)),
        )
        for difference in _DIFFERENCES
    ]


def _duration(days: float | None) -> str | None:
    if days is None:
        return None
    if days > 30:
        return "over the limit of 30 days"
    count, noun = (math.ceil(days * 24), "hour") if days < 1 else (round(days), "day")
    return f"{count} {noun}{'s' * (count != 1)}"
