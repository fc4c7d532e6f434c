"""Why a memory comes back to the queue with time. Nothing here stops it from being served."""

from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from memoryreview.core.access import Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.evidence.checks.findings import conflicting_memories
from memoryreview.models import Episode, Family, Project, Proposal, Recheck, Source, Version
from memoryreview.review import rechecks
from memoryreview.vocabulary import EVERY_FAMILY, Stance, Status

_AT_A_TIME = 500


def flag_due() -> None:
    due = _unflagged("due").filter(review_by__lte=timezone.now())
    for project in Project.objects.filter(pk__in=due.values("project")):
        _flag_all(project, due.filter(project=project), "due")


def flag_unused(family: Family) -> None:
    """Only receipts show use, so a family whose agents send none is left alone."""
    if not family.policy.unused_days:
        return
    since = timezone.now() - timedelta(days=family.policy.unused_days)
    recent = Episode.objects.filter(project=family.project_id, occurred_at__gte=since, served__isnull=False)
    if (recent if family.name == EVERY_FAMILY else recent.filter(family=family)).exists():
        old = _unflagged("unused").filter(memory__family=family, created_at__lt=since)
        used = recent.filter(served__versions=OuterRef("pk"))
        _flag_all(family.project, old.filter(~Exists(used)), "unused")


def flag_contradicted(log: Log, proposal: Proposal) -> None:
    """For a proposal that has just been filed and checked."""
    needed = proposal.family.policy.contradictions
    opposed = set(conflicting_memories(proposal.findings))
    if any(source.stance == Stance.CONTRADICTS for source in proposal.current.content.sources):
        opposed |= {version.memory_id for version in proposal.current.target_versions}
    for version in _unflagged("contradicted").filter(memory__in=opposed) if needed and opposed else ():
        if len(_episodes_against(version)) >= needed:
            rechecks.flag(log, version, "contradicted")


def _episodes_against(version: Version) -> set[str]:
    """Cited against it, or for something in conflict with it, since a person last decided on it."""
    since = Proposal.objects.filter(project=version.project_id, seq__gt=version.seq)
    likely = since.alias(raw=Cast("findings", TextField())).filter(raw__contains=version.memory_id)
    rivals = [
        pk
        for pk, found in likely.values_list("pk", "findings")
        if version.memory_id in conflicting_memories(found)
    ]
    against = Q(revision__targets__version=version, stance=Stance.CONTRADICTS)
    instead = Q(revision__current_of__in=rivals, stance=Stance.SUPPORTS) | Q(suggested_for__in=rivals)
    cited = {
        pk
        for part in (against, instead)
        for pk in Source.objects.filter(part).values_list("episode", flat=True)
    }
    return cited - {source.episode_id for source in version.content.sources}


def _unflagged(cause: str) -> QuerySet[Version]:
    flagged = Recheck.objects.filter(version=OuterRef("pk"), cause=cause)
    unexpired = Q(expires_at=None) | Q(expires_at__gt=timezone.now())
    served = Version.objects.filter(unexpired, current_of__isnull=False).exclude(status=Status.RETIRED)
    return served.filter(~Exists(flagged)).select_related("memory__family")


def _flag_all(project: Project, versions: QuerySet[Version], cause: str) -> None:
    while versions.exists():
        with write(Actor.system(project, "forgetting")) as log:
            for version in versions.order_by("seq")[:_AT_A_TIME]:
                rechecks.flag(log, version, cause)
