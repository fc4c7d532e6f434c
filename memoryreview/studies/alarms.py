"""Raises and clears a family's alarm. An alarm proposes, and never changes what is served."""

from memoryreview.core.audit.log import Log
from memoryreview.core.proposals.create_proposal import file_proposal
from memoryreview.evidence.replay import scheduling
from memoryreview.models import Alarm, Decision, Proposal
from memoryreview.review import triage
from memoryreview.review.record_decision import record_on_proposal
from memoryreview.schemas.studies import Report, Yardstick
from memoryreview.studies import remedies
from memoryreview.studies.queries import open_alarm
from memoryreview.studies.sheet import Sheet
from memoryreview.vocabulary import Action, Arm, State


def settle(log: Log, sheet: Sheet) -> None:
    """Act on a curve that has just been finished, in the same transaction."""
    study, standing = sheet.study, open_alarm(sheet.study.family)
    if not study.report.below:
        if standing and _is_back(study.report, standing.study.report):
            log.event("family.recovered", study.family_id, study.family, study=study.pk)
            _close(log, standing)
        return
    known = study.family.alarms.filter(state_seq=sheet.history[-1]).first()
    if known is None and standing and standing.study.culprit_id == study.culprit_id:
        # Memory has changed since, but not the trouble with it.
        known = standing
    if standing and standing != known:
        _close(log, standing)
    if known:
        known.study, known.open = study, True
        known.save(update_fields=["study", "open"])
    else:
        _raise(log, sheet)


def _is_back(now: Report, then: Report) -> bool:
    """A fall that is merely no longer proven has not gone. More than half of each gap must have closed."""
    points = sorted((each for each in now.readings if each.seq is not None), key=lambda each: each.seq or 0)
    marks = {
        Yardstick.PEAK: max(point.score for point in points),
        Yardstick.NONE: points[0].score,
        Yardstick.EPISODIC: next(each.score for each in now.readings if each.arm == Arm.EPISODIC),
    }
    # Raw episodes are no yardstick for an empty memory.
    judged = [name for name in then.below if name != Yardstick.EPISODIC or points[-1].tokens]
    return all(marks[name] - points[-1].score < then.below[name].drop / 2 for name in judged)


def _close(log: Log, alarm: Alarm) -> None:
    alarm.open = False
    alarm.save(update_fields=["open"])
    # Its memory was mended some other way. A proposal that a reviewer has edited is theirs.
    if (proposal := alarm.proposal) and proposal.stale and proposal.current.number == 1:
        record_on_proposal(log, proposal, Decision(action=Action.WITHDRAW, state=State.WITHDRAWN), [])


def _raise(log: Log, sheet: Sheet) -> None:
    study = sheet.study
    drops = {str(name): round(fall.drop, 3) for name, fall in study.report.below.items()}
    entry = log.event("family.alarmed", study.family_id, study.family, study=study.pk, below=drops)
    entry.save(
        Alarm(family=study.family, state_seq=sheet.history[-1], study=study, proposal=_propose(log, sheet))
    )


def _propose(log: Log, sheet: Sheet) -> Proposal | None:
    if (remedy := remedies.remedy(sheet)) is None:
        return None
    proposal, created = file_proposal(log, remedy)
    if created:
        scheduling.restart(log, proposal)
        triage.check_revision(proposal)
    return proposal
