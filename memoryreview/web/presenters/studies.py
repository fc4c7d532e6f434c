"""What the pages say about a study, a curve and an alarm."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from memoryreview.evidence.replay import case_selection
from memoryreview.models import Case, Event, Family, Run, Study, Version
from memoryreview.schemas.studies import Conclusion, Reading, StudyKind, Trigger
from memoryreview.studies import plan_study, remedies, scheduling, serializers, states, summary
from memoryreview.studies.queries import in_line, last_begun, last_curve, open_alarm
from memoryreview.vocabulary import Progress
from memoryreview.web.labels import PAST_TENSE
from memoryreview.web.presenters.comparison import compare
from memoryreview.web.presenters.study_chart import Chart, chart_of

KINDS: dict[str, str] = {
    StudyKind.CURVE: "Utility curve",
    StudyKind.BISECT: "Bisect",
    StudyKind.LEAVE_ONE_OUT: "Leave one out",
}
_TRIGGERS: dict[str, str] = {
    Trigger.SCHEDULE: "on schedule",
    Trigger.OUTCOMES: "after live outcomes fell",
    Trigger.CHANGE: "after a change to memory",
}
_BADGES: dict[str | None, tuple[str, str]] = {
    Conclusion.CULPRIT: ("bad", "cause found"),
    Conclusion.GRADUAL: ("warn", "gradual decline"),
    Conclusion.THIN: ("unproven", "thin evidence"),
    Conclusion.NO_DECLINE: ("good", "nothing worse found"),
    Progress.ERROR: ("warn", "error"),
    Progress.STOPPED: ("unproven", "stopped"),
}
_BROKEN_SHOWN = 10


@dataclass(frozen=True)
class Row:
    reading: Reading
    label: str
    # The change that led to this state, or the entry that it leaves out.
    version: Version | None
    blamed: bool


class StudyPresenter:
    """A study, prepared for a template. Each part is computed only if the page uses it."""

    def __init__(self, study: Study) -> None:
        self.study, self.report = study, study.report
        self.title, self.trigger = KINDS[study.kind], _TRIGGERS.get(study.trigger)

    @property
    def badge(self) -> tuple[str, str]:
        if self.report.below:
            return "bad", "alarm"
        return _BADGES.get(self.report.conclusion or self.study.replay.state, ("info", "running"))

    @property
    def message(self) -> str:
        return summary.message(self.study)

    @property
    def shortfall(self) -> str:
        return summary.shortfall(self.report)

    @property
    def conclusion(self) -> str:
        return summary.conclusion(self.study)

    @cached_property
    def chart(self) -> Chart | None:
        return chart_of(self.report)

    @cached_property
    def runs(self) -> dict[str, int]:
        """Counts of the study's own runs, without those reused from earlier replays."""
        runs = self.study.replay.runs
        return {"begun": runs.count(), "done": runs.filter(state=Progress.DONE).count()}

    @cached_property
    def rows(self) -> list[Row]:
        """The table's rows: in step order for a bisect, and in history order otherwise."""
        readings = self.report.readings
        if self.study.kind != StudyKind.BISECT:
            readings = sorted(
                readings, key=lambda r: (states.left_out(r.arm) is not None, r.seq or 0, -(r.gain or 0))
            )
        fall = self.report.narrowest if self.study.culprit_id else None
        blamed = fall and (fall.better if states.left_out(fall.better.arm) else fall.worse).arm
        return [Row(each, summary.label(each), self._version(each), each.arm == blamed) for each in readings]

    def _version(self, reading: Reading) -> Version | None:
        if version_id := states.left_out(reading.arm):
            return Version.objects.filter(pk=version_id).first()
        in_history = reading.seq and self.study.kind != StudyKind.LEAVE_ONE_OUT
        return remedies.chief_version(self.study, reading.arm) if in_history else None

    @cached_property
    def culprit(self) -> dict[str, Any] | None:
        if (version := self.study.culprit) is None:
            return None
        before = version.memory.versions.filter(number=version.number - 1).first()
        return {
            "version": version,
            "done": PAST_TENSE[version.decision.action],
            "event": Event.objects.only("target").get(project=version.project_id, seq=version.seq),
            "comparison": compare(before.content if before else None, version.content),
            "links": serializers.links(self.study, version),
            "stands": remedies.stands(version),
            "others": version.decision.versions.exclude(pk=version.pk).count(),
        }

    @cached_property
    def broken(self) -> dict[str, Any] | None:
        """The cases that scored lower across the narrowest decline, with an answer from each side."""
        if (fall := self.report.narrowest) is None:
            return None
        arms, trials = (fall.better.arm, fall.worse.arm), list(self.study.replay.trials.all())
        runs = Run.objects.in_bulk([pk for trial in trials for arm in arms for pk in trial.runs[arm]])
        sides = {trial.case_id: [[runs[pk] for pk in trial.runs[arm]] for arm in arms] for trial in trials}
        worse = [pk for pk, (before, after) in sides.items() if _mean(after) < _mean(before)]
        cases = Case.objects.only("task", "expected").in_bulk(worse[:_BROKEN_SHOWN])
        rows = [(cases[pk], max(sides[pk][0], key=_score), min(sides[pk][1], key=_score)) for pk in cases]
        return {
            "count": len(worse),
            "rows": rows,
            "labels": [summary.label(fall.better), summary.label(fall.worse)],
        }


def _score(run: Run) -> float:
    return run.score or 0


def _mean(runs: list[Run]) -> float:
    return fmean(map(_score, runs))


def study_problem(family: Family) -> str | None:
    return case_selection.family_problem(family) or plan_study.problem(family)


def curve_context(family: Family) -> dict[str, Any]:
    curve, alarm = last_curve(family), open_alarm(family)
    return {
        "family": family,
        "curve": curve and StudyPresenter(curve),
        "changes_since": curve and scheduling.changes_since(curve),
        "alarm": alarm,
        "alarming": alarm and StudyPresenter(alarm.study),
        "under_way": [StudyPresenter(study) for study in in_line(family)],
        "failed_curve": _failed_curve(family),
        "why_not": study_problem(family),
        "due": scheduling.next_due(family),
    }


def _failed_curve(family: Family) -> StudyPresenter | None:
    """Return the last curve if it ended in an error, so that a scheduled one cannot fail unnoticed."""
    last = last_begun(family)
    return StudyPresenter(last) if last and last.replay.state == Progress.ERROR else None
