"""Putting a study in its family's line, and taking it out again."""

from typing import NamedTuple

from memoryreview.core.access import REVIEWERS, Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.core.audit.queries import moment
from memoryreview.core.families import get_family
from memoryreview.evidence.replay import case_selection
from memoryreview.lib.errors import Conflict, Invalid
from memoryreview.models import Family, Replay, Study
from memoryreview.models.fields import new_id
from memoryreview.schemas.studies import StudyIn, StudyKind, Trigger
from memoryreview.studies import engine, planning
from memoryreview.studies.finding import get_study, in_line
from memoryreview.vocabulary import Progress


class Asked(NamedTuple):
    study: Study
    # False when an equal one was under way already.
    created: bool


def start_study(data: StudyIn, *, actor: Actor, here: bool = True) -> Asked:
    """Without `here` it is only queued, for a server whose model this process may not know."""
    actor.require(REVIEWERS)
    actor.require_family(data.family)
    with write(actor) as log:
        family = get_family(data.family, actor=actor)
        good, bad = (None if end is None else moment(end, actor=actor).seq for end in (data.good, data.bad))
        if good is not None and bad is not None and good >= bad:
            raise Invalid("This must be earlier than the bad point.", field="good")
        if reason := (here and case_selection.family_problem(family)) or planning.problem(family, good, bad):
            raise Conflict(reason)
        if equal := in_line(family).filter(kind=data.kind, good=good, bad=bad).first():
            Replay.objects.filter(study=equal).update(asked=True)
        study = equal or queue(log, family, data.kind, Trigger.ASKED, good, bad)
    if here:
        engine.move_on(family)
    return Asked(get_study(study.pk, actor=actor), created=equal is None)


def stop_study(study_id: str, *, actor: Actor) -> Study:
    """Its answers are kept, so the same study started again goes on from where this one was."""
    actor.require(REVIEWERS)
    with write(actor) as log:
        study = get_study(study_id, actor=actor)
        if not study.replay.unfinished:
            raise Conflict("This study has already ended.")
        log.event("study.stopped", study.family_id, study.family, study=study.pk)
        study.replay.state = Progress.STOPPED
        study.replay.save(update_fields=["state"])
    return study


def queue(
    log: Log,
    family: Family,
    kind: StudyKind,
    trigger: Trigger,
    good: int | None = None,
    bad: int | None = None,
) -> Study:
    replay = Replay(id=new_id("rpl"), family=family, asked=trigger == Trigger.ASKED)
    study = Study(
        id=new_id("std"), family=family, replay=replay, kind=kind, trigger=trigger, good=good, bad=bad
    )
    entry = log.event("study.queued", family.pk, family, study=study.pk, kind=kind, trigger=trigger)
    entry.save(replay)
    return entry.save(study)
