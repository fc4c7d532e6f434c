"""Adds, tests and removes the destinations that a project's notices are sent to."""

from django.db.models import QuerySet
from django.utils import timezone

from memoryreview.core.access import ADMINS, Actor
from memoryreview.core.audit.log import write
from memoryreview.lib.encryption import encrypt
from memoryreview.lib.errors import Conflict, NotFound
from memoryreview.models import Destination
from memoryreview.models.fields import new_id
from memoryreview.ops.notices import delivery, webhook
from memoryreview.ops.notices.notice import build_test_notice
from memoryreview.schemas.notices import DestinationIn

MAX_DESTINATIONS = 20


def visible_destinations(*, actor: Actor) -> QuerySet[Destination]:
    actor.require(ADMINS)
    return Destination.objects.filter(project=actor.project).order_by("created_at", "pk")


def add_destination(data: DestinationIn, *, actor: Actor) -> Destination:
    existing = visible_destinations(actor=actor)
    topics = list(dict.fromkeys(data.topics))
    period = data.period if data.kind == "email" else ""
    with write(actor) as log:
        if existing.filter(address=data.address).exists():
            raise Conflict("Notices already go there. Remove that destination first.", field="address")
        if existing.count() >= MAX_DESTINATIONS:
            raise Conflict(f"A project can have {MAX_DESTINATIONS} destinations. Remove one first.")
        entry = log.event("notice.added", new_id("dst"), kind=data.kind, topics=topics)
        return Destination.objects.create(
            id=entry.target,
            project=actor.project,
            created_at=entry.at,
            kind=data.kind,
            address=data.address,
            secret=encrypt(webhook.new_secret()) if data.kind == "webhook" else "",
            topics=topics,
            overdue_days=data.overdue_days,
            period=period,
            cursor=entry.seq,
            due_at=entry.at + delivery.PERIODS[period],
        )


def renew_secret(destination_id: str, *, actor: Actor) -> Destination:
    with write(actor) as log:
        destination = _get(destination_id, actor)
        if destination.kind != "webhook":
            raise Conflict("Only a signed webhook has a secret.")
        log.event("notice.renewed", destination.pk)
        destination.secret = encrypt(webhook.new_secret())
        destination.save(update_fields=["secret"])
    return destination


def remove_destination(destination_id: str, *, actor: Actor) -> Destination:
    with write(actor) as log:
        destination = _get(destination_id, actor)
        log.event("notice.removed", destination.pk, kind=destination.kind)
        destination.delete()
    return destination


def send_test(destination_id: str, *, actor: Actor) -> str | None:
    """Send a test notice. Return the error message, if any."""
    destination = _get(destination_id, actor)
    error = delivery.deliver(destination, build_test_notice(destination, timezone.now()))
    if not error:
        # The destination works again, so retry any failed notice now.
        Destination.objects.filter(pk=destination.pk, failures__gt=0).update(due_at=timezone.now())
    return error


def _get(destination_id: str, actor: Actor) -> Destination:
    if destination := visible_destinations(actor=actor).filter(pk=destination_id).first():
        return destination
    raise NotFound("There is no such destination.")
