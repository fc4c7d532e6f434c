"""Chooses the next step of a `failures` run. Its progress is in the database, so a run can resume."""

import time
from collections.abc import Callable

from django.template.defaultfilters import pluralize

from memoryreview.core.audit.log import Log
from memoryreview.learning.failures import diagnose, group, model_lessons, rule_lessons
from memoryreview.learning.failures.evidence import Scope
from memoryreview.learning.patterns import scan
from memoryreview.learning.steps import RunStep, has_model
from memoryreview.models import Consolidation, Diagnosis, Proposal
from memoryreview.vocabulary import Outcome

_SCAN_SECONDS = 15


class _Wait(RunStep):
    """A step that saves nothing, so that a long scan never outlasts a lease."""

    def save(self, log: Log) -> list[Proposal]:
        return []


def _scan(scope: Scope) -> RunStep | None:
    deadline = time.monotonic() + _SCAN_SECONDS
    while scan.is_behind(scope.run.project, up_to=scope.run.seq):
        if time.monotonic() > deadline:
            return _Wait(scope.run)
        scan.scan_batch(scope.run.project)
    return None


# Each returns its next step, or None when it has no more. Lessons that need no model are filed first, so
# that an outage cannot hold them up.
_STAGES: dict[str, Callable[[Scope], RunStep | None]] = {
    "scan": _scan,
    "rules": rule_lessons.next_step,
    "diagnose": diagnose.next_step,
    "group": group.next_step,
    "draft": model_lessons.next_step,
}
_NEED_A_MODEL = ("diagnose", "group", "draft")


def next_step(run: Consolidation) -> RunStep:
    scope, names = Scope(run), list(_STAGES)
    for name in names[names.index(run.stage or "scan") :] if run.mode != "episodic" else ():
        if name in _NEED_A_MODEL and not has_model():
            break
        run.stage = name
        if step := _STAGES[name](scope):
            return step
    return _Finish(scope)


class _Finish(RunStep):
    def __init__(self, scope: Scope) -> None:
        super().__init__(scope.run)
        undiagnosed = self.run.diagnoses.filter(state=Diagnosis.State.ERROR).count()
        self.failed_calls = undiagnosed + model_lessons.count_failures(self.run)
        notes = [] if self.failed_calls else [_why_nothing(scope), _left_undiagnosed(scope)]
        self.note = " ".join(filter(None, notes)) or None

    def save(self, log: Log) -> list[Proposal]:
        self.run.note, self.run.cursor = self.note, self.run.seq
        if count := self.failed_calls:
            self.run.error = (
                f"{count} call{pluralize(count)} to the model gave no usable answer. The next run asks again."
            )
        return []


def _why_nothing(scope: Scope) -> str | None:
    """Return why the run filed no proposal, or None if it filed one."""
    run = scope.run
    if any(run.steps.values_list("proposals", flat=True)):
        return None
    if run.mode == "episodic":
        return "The mode is episodic, so nothing is drafted."
    if not scope.episodes().exists():
        if run.selection or run.subject:
            return "No episode is within the limits that were given."
        return (
            "This family has no episode to read. Archived ones, and those whose task is a case, are left out."
        )
    if any(run.steps.values_list("patterns", flat=True)):
        return "No pattern gave a new lesson, for the reasons that are listed."
    if scope.patterns(min_episodes=1).exists():
        return "No pattern needs a lesson: each has one already, or is in fewer than three episodes."
    if scope.episodes().filter(diagnosis__state=Diagnosis.State.BLAMELESS).exists():
        return "No pattern was found, and the model did not blame the agent for any failure."
    if scope.episodes().filter(latest_outcome=Outcome.FAILURE).exists():
        return "No tool error or correction was found, or its pattern is muted."
    return (
        "No tool error or correction was found, and no episode is marked as a failure. "
        "Send an outcome with each episode, or set it on the episode's page."
    )


def _left_undiagnosed(scope: Scope) -> str | None:
    if scope.run.mode == "episodic" or not (count := diagnose.undiagnosed(scope).count()):
        return None
    advice = "Run it again to read more." if has_model() else "That needs a model: set MEMORYREVIEW_MODEL."
    return f"{count:,} episode{pluralize(count, ' has,s have')} not been diagnosed. {advice}"
