"""Flags a served memory for a recheck, which puts it back in the queue until someone decides on it."""

from datetime import timedelta

from django.db.models import Exists, Max, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from memoryreview.core.access import PEOPLE, Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.evidence.checks.findings import conflicting_memories
from memoryreview.models import Decision, Episode, Event, Family, Project, Proposal, Recheck, Source, Version
from memoryreview.models.queries import unexpired
from memoryreview.vocabulary import EVERY_FAMILY, Action, Stance, Status

_BATCH_SIZE = 500


def flag(
    log: Log,
    version: Version,
    cause: str,
    because: Version | None = None,
    *,
    figures: dict[str, int] | None = None,
) -> None:
    """Open a recheck of this version, unless one is already open for the same cause."""
    earlier = Recheck.objects.filter(version=version, cause=cause).first()
    if earlier and earlier.open:
        return
    entry = log.event("memory.flagged", version.memory_id, version.memory.family, cause=cause)
    if earlier:
        Recheck.objects.filter(pk=earlier.pk).update(open=True)
    else:
        entry.save(
            Recheck(
                memory_id=version.memory_id, version=version, cause=cause, because=because, figures=figures
            )
        )


def restore_after_undo(log: Log, undone: Decision) -> None:
    """After an undo, reopen the rechecks that the decision closed, and close those that it opened."""
    for version in undone.versions.select_related("memory__current", "memory__family"):
        now = version.memory.current
        # Absorbing closes no recheck, but undoing it does, like any other decision.
        closed = _closed_by(now if undone.action == Action.ABSORB else version)
        for recheck in closed if now.status != Status.RETIRED else ():
            flag(log, now, recheck.cause, recheck.because, figures=recheck.figures)
        if version.restores is not None:
            _unflag(
                log,
                Recheck.objects.filter(because__memory=version.memory, because__number__gt=version.restores),
            )


def _closed_by(version: Version) -> QuerySet[Recheck]:
    """Return the rechecks that were closed by the decision that wrote this version."""
    earlier = version.memory.versions.filter(number__lt=version.number).exclude(
        decision__action=Action.ABSORB
    )
    since = earlier.aggregate(last=Max("seq", default=0))["last"]
    unflagged_later = Event.objects.filter(
        project=version.project_id,
        target=version.memory_id,
        action="memory.unflagged",
        seq__gt=OuterRef("seq"),
    )
    rechecks = version.memory.rechecks.filter(seq__gt=since, seq__lt=version.seq).select_related("because")
    return rechecks.exclude(Exists(unflagged_later), cause="descendant")


def _unflag(log: Log, rechecks: QuerySet[Recheck]) -> None:
    for recheck in rechecks.filter(open=True).select_related("memory__family"):
        log.event("memory.unflagged", recheck.memory_id, recheck.memory.family)
        Recheck.objects.filter(pk=recheck.pk).update(open=False)


def waiting(*, actor: Actor) -> QuerySet[Recheck]:
    actor.require(PEOPLE)
    return actor.scope(Recheck.objects.filter(open=True), family="memory__family__name")


def flag_due() -> None:
    """Flag the memories whose review date has passed."""
    due = _unflagged("due").filter(review_by__lte=timezone.now())
    for project in Project.objects.filter(pk__in=due.values("project")):
        _flag_all(project, due.filter(project=project), "due")


def flag_unused(family: Family) -> None:
    """Flag the memories that have gone unused. Only receipts show use, so skip a family that has none."""
    if not family.policy.unused_days:
        return
    since = timezone.now() - timedelta(days=family.policy.unused_days)
    recent = Episode.objects.filter(project=family.project_id, occurred_at__gte=since, served__isnull=False)
    if (recent if family.name == EVERY_FAMILY else recent.filter(family=family)).exists():
        old = _unflagged("unused").filter(memory__family=family, created_at__lt=since)
        used = recent.filter(served__versions=OuterRef("pk"))
        _flag_all(family.project, old.filter(~Exists(used)), "unused")


def flag_contradicted(log: Log, proposal: Proposal) -> None:
    """Flag the memories that this newly checked proposal contradicts, once enough episodes oppose them."""
    needed = proposal.family.policy.contradictions
    opposed = set(conflicting_memories(proposal.findings))
    if any(source.stance == Stance.CONTRADICTS for source in proposal.current.content.sources):
        opposed |= {version.memory_id for version in proposal.current.target_versions}
    for version in _unflagged("contradicted").filter(memory__in=opposed) if needed and opposed else ():
        if len(_episodes_against(version)) >= needed:
            flag(log, version, "contradicted")


def _episodes_against(version: Version) -> set[str]:
    """Return the episodes cited against this version, or for a conflicting proposal, since it was written."""
    since = Proposal.objects.filter(project=version.project_id, seq__gt=version.seq)
    likely = since.alias(raw=Cast("findings", TextField())).filter(raw__contains=version.memory_id)
    conflicting = [
        pk
        for pk, found in likely.values_list("pk", "findings")
        if version.memory_id in conflicting_memories(found)
    ]
    against = Q(revision__targets__version=version, stance=Stance.CONTRADICTS)
    instead = Q(revision__current_of__in=conflicting, stance=Stance.SUPPORTS) | Q(
        suggested_for__in=conflicting
    )
    cited = {
        pk
        for part in (against, instead)
        for pk in Source.objects.filter(part).values_list("episode", flat=True)
    }
    return cited - {source.episode_id for source in version.content.sources}


def _unflagged(cause: str) -> QuerySet[Version]:
    """Return the served versions that have never been flagged for this cause."""
    flagged = Recheck.objects.filter(version=OuterRef("pk"), cause=cause)
    served = Version.objects.filter(unexpired(), current_of__isnull=False).exclude(status=Status.RETIRED)
    return served.filter(~Exists(flagged)).select_related("memory__family")


def _flag_all(project: Project, versions: QuerySet[Version], cause: str) -> None:
    while versions.exists():
        with write(Actor.system(project, "forgetting")) as log:
            for version in versions.order_by("seq")[:_BATCH_SIZE]:
                flag(log, version, cause)
