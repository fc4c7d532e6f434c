"""Decides which revisions get a second opinion, and queues the worker for them."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone
from django_q.tasks import async_task

from memoryreview.core import spending
from memoryreview.core.access import REVIEWERS, Actor
from memoryreview.core.audit.log import write
from memoryreview.core.proposals.queries import get_proposal
from memoryreview.lib import llm
from memoryreview.lib.errors import Conflict
from memoryreview.models import Chore, Family, Proposal, SecondOpinion
from memoryreview.vocabulary import Op, Progress

CHORE = "second opinions"
# How long a lost task holds up the next. A worker renews it before each call to the model.
LEASE = timedelta(minutes=15)
# A reviewer's request is dated back, which puts it before all that nobody asked for.
_HEAD_START = timedelta(days=3650)


def why_not(proposal: Proposal) -> str | None:
    """Return why the proposal cannot get a second opinion, or None if it can."""
    if not _has_model():
        return "No model is set. Set MEMORYREVIEW_MODEL where the server runs."
    if not proposal.family.policy.second_opinions:
        return "Second opinions are off in this family's policy."
    if not proposal.pending:
        return "This proposal is no longer waiting."
    return "A retirement has no text to read." if proposal.op == Op.RETIRE else None


def queue_unasked(proposal: Proposal) -> None:
    """Queue a new revision, unless the family has had its number for today. Call it under the lock."""
    if why_not(proposal):
        return
    midnight = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)
    today = SecondOpinion.objects.filter(family=proposal.family, asked_at__gte=midnight)
    if today.count() < proposal.family.policy.second_opinions:
        SecondOpinion.objects.get_or_create(revision_id=proposal.current_id, family=proposal.family)


def request_opinion(proposal_id: str, *, actor: Actor) -> None:
    """Ask about the current revision, in place of any earlier answer. Only the token cap limits this."""
    actor.require(REVIEWERS)
    with write(actor):
        proposal = get_proposal(proposal_id, actor=actor)
        if reason := why_not(proposal):
            raise Conflict(reason)
        SecondOpinion.objects.filter(pk=proposal.current_id).exclude(state=Progress.QUEUED).delete()
        SecondOpinion.objects.get_or_create(revision_id=proposal.current_id, family=proposal.family)
        untried = SecondOpinion.objects.filter(pk=proposal.current_id, attempts=0)
        untried.update(due_at=timezone.now() - _HEAD_START)
    wake_worker()


def due() -> QuerySet[SecondOpinion]:
    """Return the opinions that a worker may take now, the longest due first."""
    queued = SecondOpinion.objects.filter(state=Progress.QUEUED, due_at__lte=timezone.now())
    families = Family.objects.filter(pk__in=queued.values("family"))
    return queued.filter(family__in=[each for each in families if not spending.capped(each)]).order_by(
        "due_at"
    )


def wake_worker() -> None:
    """Queue the task if there is work. Only one runs at a time, which leaves the other workers free."""
    if due().exists() and Chore.claim(CHORE, LEASE):
        async_task("memoryreview.tasks.give_second_opinions", timeout=llm.TASK_SECONDS)


def _has_model() -> bool:
    try:
        return llm.configured("checker") is not None
    except llm.ModelError:
        # The worker meets the same error, and shows it on the proposal.
        return True
