"""Queues notices and delivers each at least once. Nothing here takes the project's lock."""

from collections.abc import Callable
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django_q.tasks import async_task

from memoryreview.models import Destination, Mention
from memoryreview.ops.notices import mail, slack, webhook
from memoryreview.ops.notices.notice import Notice, build_notice, find_updates
from memoryreview.ops.notices.outbound import Undelivered

SENDERS: dict[str, Callable[[Destination, Notice], None]] = {
    "webhook": webhook.send,
    "slack": slack.send,
    "email": mail.send,
}
PERIODS = {"": timedelta(0), "hourly": timedelta(hours=1), "daily": timedelta(days=1)}
# Longer than a task may run, so an expired lease means that its sender died.
LEASE = timedelta(minutes=6)
# The delay after each consecutive failure. The last repeats until delivery succeeds.
PAUSES = tuple(timedelta(minutes=minutes) for minutes in (1, 5, 30, 120, 360))


def sweep() -> None:
    """Queue a task for each destination that is due and has something to send."""
    now = timezone.now()
    for destination in Destination.objects.filter(due_at__lte=now).select_related("project"):
        if destination.outbox or _fill_outbox(destination, now):
            async_task("memoryreview.tasks.send_notice", destination.pk)


def send_waiting(destination_id: str) -> None:
    """Send the notice in the destination's outbox, unless another task holds its lease."""
    now = timezone.now()
    row = Destination.objects.filter(pk=destination_id)
    if not row.filter(due_at__lte=now, outbox__isnull=False).update(due_at=now + LEASE):
        return
    leased = row.filter(due_at=now + LEASE)
    if not (destination := leased.first()):
        return
    if deliver(destination, destination.outbox):
        pause = PAUSES[min(destination.failures, len(PAUSES) - 1)]
        leased.update(failures=destination.failures + 1, due_at=timezone.now() + pause)
    else:
        leased.update(outbox=None, failures=0, due_at=now + PERIODS[destination.period])


def deliver(destination: Destination, message: Notice) -> str | None:
    """Send the notice and store the outcome for the settings page. Return the error message, if any."""
    row = Destination.objects.filter(pk=destination.pk)
    try:
        SENDERS[destination.kind](destination, message)
    except Undelivered as error:
        row.update(failed_at=timezone.now(), error=str(error))
        return str(error)
    row.update(delivered_at=timezone.now(), failed_at=None, error="")
    return None


def _fill_outbox(destination: Destination, now: datetime) -> bool:
    updates = find_updates(destination, now)
    if updates is None:
        return False
    if not any(updates.by_topic.values()):
        if updates.cursor != destination.cursor:
            _unchanged(destination).update(cursor=updates.cursor)
        return False
    message = build_notice(destination, updates.by_topic, now)
    with transaction.atomic():
        if not _unchanged(destination).update(cursor=updates.cursor, outbox=message):
            return False
        Mention.objects.bulk_create(updates.mentions(destination))
    return True


def _unchanged(destination: Destination) -> QuerySet[Destination]:
    """Select the destination's row, unless another sweep has updated it since it was read."""
    return Destination.objects.filter(
        pk=destination.pk, cursor=destination.cursor, due_at=destination.due_at, outbox__isnull=True
    )
