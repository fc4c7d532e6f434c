"""Moves running trials on: counts their units, ends them, and acts on their verdicts."""

from collections.abc import Iterable
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from memoryreview.core import trials
from memoryreview.core.access import REVIEWERS, Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.evidence.trials import counting
from memoryreview.evidence.trials.figures import Figures
from memoryreview.lib.errors import Conflict
from memoryreview.models import LiveTrial
from memoryreview.review import auto_approval, rechecks
from memoryreview.vocabulary import TrialEnd, TrialState, TrialVerdict

LONGEST = timedelta(days=30)
# A request counts at most this many batches, and leaves the rest to the workers.
_BATCHES_IN_A_REQUEST, _BATCHES_IN_A_SWEEP = 4, 20


def open_trial(trial_id: str, *, actor: Actor) -> LiveTrial:
    """Count what is due, and return the trial. This writes, so a GET must not call it."""
    trial = trials.get_trial(trial_id, actor=actor)
    return trials.get_trial(trial_id, actor=actor) if advance([trial]) else trial


def stop_trial(trial_id: str, *, actor: Actor) -> LiveTrial:
    """Stop it with no verdict. Results that are already in are counted first, so stopping hides no harm."""
    actor.require(REVIEWERS)
    if not (trial := trials.get_trial(trial_id, actor=actor)).running:
        raise Conflict("This trial has ended already.")
    advance([trial])
    with write(actor) as log:
        if (trial := trials.get_trial(trial_id, actor=actor)).running:
            trials.end(log, trial, TrialEnd.REVIEWER)
    return trial


def sweep() -> None:
    advance(_running().select_related("project"), _BATCHES_IN_A_SWEEP)


def is_any_due() -> bool:
    return any(map(_has_work, _running()))


def _running() -> QuerySet[LiveTrial]:
    return LiveTrial.objects.filter(state=TrialState.RUNNING).defer(*LiveTrial.bulky)


def advance(some: Iterable[LiveTrial], batches: int = _BATCHES_IN_A_REQUEST) -> bool:
    """Count what is due in these trials, and return whether anything was. Call it outside any `write`."""
    moved = False
    for trial in some:
        for _ in range(batches):
            if not _has_work(trial):
                break
            with write(Actor.system(trial.project, "trial")) as log:
                trial, moved = LiveTrial.objects.get(pk=trial.pk), True
                if trial.running:
                    _count_and_judge(log, trial)
            if trial.proposal and trial.verdict == TrialVerdict.BETTER:
                auto_approval.apply_policies(trial.proposal)
    return moved


def _has_work(trial: LiveTrial) -> bool:
    now = timezone.now()
    return trial.running and (now >= trial.created_at + LONGEST or counting.due(trial, now).exists())


def _count_and_judge(log: Log, trial: LiveTrial) -> None:
    if verdict := counting.count_batch(trial, log.now):
        trials.end(log, trial, TrialEnd.EVIDENCE, verdict)
        if trial.withheld and verdict != TrialVerdict.WORSE:
            rechecks.flag(log, trial.withheld, "not-needed")
    elif log.now >= trial.created_at + LONGEST and not counting.due(trial, log.now).exists():
        trials.end(
            log, trial, TrialEnd.TIME, None if Figures.of(trial).is_uneven else TrialVerdict.INCONCLUSIVE
        )
