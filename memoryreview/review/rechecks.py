"""Brings a served memory back to the queue. Any decision on it takes it out again."""

from django.db.models import Exists, Max, OuterRef, QuerySet

from memoryreview.core.access import PEOPLE, Actor
from memoryreview.core.audit.log import Log
from memoryreview.models import Decision, Event, Recheck, Version
from memoryreview.vocabulary import Action, Status


def flag(log: Log, version: Version, cause: str, because: Version | None = None) -> None:
    earlier = Recheck.objects.filter(version=version, cause=cause).first()
    if earlier and earlier.open:
        return
    entry = log.event("memory.flagged", version.memory_id, version.memory.family, cause=cause)
    if earlier:
        Recheck.objects.filter(pk=earlier.pk).update(open=True)
    else:
        entry.save(Recheck(memory_id=version.memory_id, version=version, cause=cause, because=because))


def put_back(log: Log, undone: Decision) -> None:
    """After an undo: the flags that the decision closed come back, and those that it raised go."""
    for version in undone.versions.select_related("memory__current", "memory__family"):
        now = version.memory.current
        # Absorbing closes none, but its undo has, as every other decision does.
        closed = _closed_by(now if undone.action == Action.ABSORB else version)
        for recheck in closed if now.status != Status.RETIRED else ():
            flag(log, now, recheck.cause, recheck.because)
        if version.restores is not None:
            _take_back(
                log,
                Recheck.objects.filter(because__memory=version.memory, because__number__gt=version.restores),
            )


def _closed_by(version: Version) -> QuerySet[Recheck]:
    earlier = version.memory.versions.filter(number__lt=version.number).exclude(
        decision__action=Action.ABSORB
    )
    since = earlier.aggregate(last=Max("seq", default=0))["last"]
    taken_back = Event.objects.filter(
        project=version.project_id,
        target=version.memory_id,
        action="memory.unflagged",
        seq__gt=OuterRef("seq"),
    )
    rechecks = version.memory.rechecks.filter(seq__gt=since, seq__lt=version.seq).select_related("because")
    return rechecks.exclude(Exists(taken_back), cause="descendant")


def _take_back(log: Log, rechecks: QuerySet[Recheck]) -> None:
    for recheck in rechecks.filter(open=True).select_related("memory__family"):
        log.event("memory.unflagged", recheck.memory_id, recheck.memory.family)
        Recheck.objects.filter(pk=recheck.pk).update(open=False)


def waiting(*, actor: Actor) -> QuerySet[Recheck]:
    actor.require(PEOPLE)
    return actor.scope(Recheck.objects.filter(open=True), family="memory__family__name")
