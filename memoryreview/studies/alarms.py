"""Raises and clears a family's alarm. An alarm proposes a fix, and never changes what is served."""

from memoryreview.core.audit.log import Log
from memoryreview.models import Alarm, Decision, Proposal
from memoryreview.review.propose import submit
from memoryreview.review.record_decision import record_on_proposal
from memoryreview.schemas.studies import Report, Yardstick
from memoryreview.studies import remedies
from memoryreview.studies.queries import open_alarm
from memoryreview.studies.trials import StudyTrials
from memoryreview.vocabulary import Action, Arm, State


def update_alarm(log: Log, trials: StudyTrials) -> None:
    """Raise, keep or clear the alarm after a curve has finished, in the same transaction."""
    study, current = trials.study, open_alarm(trials.study.family)
    if not study.report.below:
        if current and _has_recovered(study.report, current.study.report):
            log.event("family.recovered", study.family_id, study.family, study=study.pk)
            _close_alarm(log, current)
        return
    known = study.family.alarms.filter(state_seq=trials.history[-1]).first()
    if known is None and current and current.study.culprit_id == study.culprit_id:
        # Memory has changed since the alarm, but the culprit is the same.
        known = current
    if current and current != known:
        _close_alarm(log, current)
    if known:
        known.study, known.open = study, True
        known.save(update_fields=["study", "open"])
    else:
        _raise_alarm(log, trials)


def _has_recovered(now: Report, then: Report) -> bool:
    """Return whether more than half of each gap has closed. Merely being unproven is not enough."""
    points = sorted((each for each in now.readings if each.seq is not None), key=lambda each: each.seq or 0)
    baseline_scores = {
        Yardstick.PEAK: max(point.score for point in points),
        Yardstick.NONE: points[0].score,
        Yardstick.EPISODIC: next(each.score for each in now.readings if each.arm == Arm.EPISODIC),
    }
    # An empty memory is not compared with raw episodes.
    judged = [name for name in then.below if name != Yardstick.EPISODIC or points[-1].tokens]
    return all(baseline_scores[name] - points[-1].score < then.below[name].drop / 2 for name in judged)


def _close_alarm(log: Log, alarm: Alarm) -> None:
    alarm.open = False
    alarm.save(update_fields=["open"])
    # Withdraw the fix if the memory was fixed some other way, unless a reviewer has edited the proposal.
    if (proposal := alarm.proposal) and proposal.stale and proposal.current.number == 1:
        record_on_proposal(log, proposal, Decision(action=Action.WITHDRAW, state=State.WITHDRAWN), [])


def _raise_alarm(log: Log, trials: StudyTrials) -> None:
    study = trials.study
    drops = {str(name): round(fall.drop, 3) for name, fall in study.report.below.items()}
    entry = log.event("family.alarmed", study.family_id, study.family, study=study.pk, below=drops)
    entry.save(
        Alarm(family=study.family, state_seq=trials.history[-1], study=study, proposal=_file_fix(log, trials))
    )


def _file_fix(log: Log, trials: StudyTrials) -> Proposal | None:
    if (remedy := remedies.suggest_fix(trials)) is None:
        return None
    return submit(log, remedy).proposal
