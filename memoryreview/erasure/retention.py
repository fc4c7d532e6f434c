"""Prunes episodes that are older than the family's retention period, unless something needs them."""

from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from memoryreview.core.access import Actor
from memoryreview.core.audit.log import write
from memoryreview.core.audit.tombstones import blank_rows
from memoryreview.erasure import comments, lessons
from memoryreview.erasure.build_plan import add_copies, add_stand_ins
from memoryreview.erasure.erased_text import ErasedText
from memoryreview.erasure.eraser import purge, remove_cases
from memoryreview.erasure.plan import Plan
from memoryreview.models import Episode, Family, Project, Proposal, Source
from memoryreview.models.queries import among
from memoryreview.vocabulary import State

_BATCH_SIZE = 500


def prunable(family: Family) -> QuerySet[Episode]:
    """Return the episodes to prune.

    Each must also have arrived long ago, so an import of old ones is kept.
    """
    if not family.policy.keep_days:
        return Episode.objects.none()
    cutoff = timezone.now() - timedelta(days=family.policy.keep_days)
    waiting = Q(revision__proposal__state=State.PENDING) | Q(suggested_for__state=State.PENDING)
    needed = Source.objects.filter(Q(version__isnull=False) | waiting, episode=OuterRef("pk"))
    old = family.episodes.filter(occurred_at__lt=cutoff, created_at__lt=cutoff, erased_seq=None)
    return old.filter(~Exists(needed), held=False)


def prune(family: Family) -> int:
    """Prune one batch, so that the lock is not held for long. Return the number of episodes pruned."""
    if not prunable(family).exists():
        return 0
    with write(Actor.system(family.project, "retention")) as log:
        plan = Plan()
        plan.add(prunable(log.family(family.name)).only("erased_seq").order_by("seq")[:_BATCH_SIZE])
        if plan.empty:
            return 0
        _add_citing_proposals(plan, family.project)
        add_copies(plan, family.project)
        remove_cases(log, plan)
        purge(
            family.project,
            plan,
            blank_rows(log, "data.pruned", family.pk, plan.rows, family, episodes=len(plan.rows[Episode])),
        )
    return len(plan.rows[Episode])


def _add_citing_proposals(plan: Plan, project: Project) -> None:
    """Add decided proposals that repeat these episodes. A later erasure could no longer match their text."""
    citing = list(among(Source.objects.select_related("revision"), "episode", plan.rows[Episode]))
    erased_text = ErasedText()
    for episode in among(
        Episode.objects.only("search_text", "seq"), "pk", {each.episode_id for each in citing}
    ):
        erased_text.add(episode.search_text, episode.seq)
    ids = {each.revision.proposal_id if each.revision else each.suggested_for_id for each in citing}
    for proposal in among(Proposal.objects.select_related("current"), "pk", ids):
        lessons.add_proposal(plan, erased_text, proposal)
    add_stand_ins(plan)
    comments.add_to_plan(plan, erased_text, {}, project)
