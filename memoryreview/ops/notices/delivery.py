"""From news to delivery, at least once. None of it takes the project's lock."""

from collections.abc import Callable
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django_q.tasks import async_task

from memoryreview.models import Destination, Mention
from memoryreview.ops.notices import mail, news, notice, slack, webhook
from memoryreview.ops.notices.outbound import Undelivered

SENDERS: dict[str, Callable[[Destination, notice.Notice], None]] = {
    "webhook": webhook.send,
    "slack": slack.send,
    "email": mail.send,
}
PERIODS = {"": timedelta(0), "hourly": timedelta(hours=1), "daily": timedelta(days=1)}
# Longer than the cluster lets any task live, so a lease that has run out is a dead sender's.
LEASE = timedelta(minutes=6)
# After each failure in a row. The last repeats until the notice arrives or the destination is removed.
PAUSES = tuple(timedelta(minutes=minutes) for minutes in (1, 5, 30, 120, 360))


def sweep() -> None:
    now = timezone.now()
    for destination in Destination.objects.filter(due_at__lte=now).select_related("project"):
        if destination.outbox or _fill_outbox(destination, now):
            async_task("memoryreview.tasks.send_notice", destination.pk)


def send_waiting(destination_id: str) -> None:
    now = timezone.now()
    row = Destination.objects.filter(pk=destination_id)
    if not row.filter(due_at__lte=now, outbox__isnull=False).update(due_at=now + LEASE):
        return
    ours = row.filter(due_at=now + LEASE)
    if not (destination := ours.first()):
        return
    if deliver(destination, destination.outbox):
        pause = PAUSES[min(destination.failures, len(PAUSES) - 1)]
        ours.update(failures=destination.failures + 1, due_at=timezone.now() + pause)
    else:
        ours.update(outbox=None, failures=0, due_at=now + PERIODS[destination.period])


def deliver(destination: Destination, message: notice.Notice) -> str | None:
    """Sends it, and keeps the outcome for the page. Returns what went wrong, if anything did."""
    row = Destination.objects.filter(pk=destination.pk)
    try:
        SENDERS[destination.kind](destination, message)
    except Undelivered as error:
        row.update(failed_at=timezone.now(), error=str(error))
        return str(error)
    row.update(delivered_at=timezone.now(), failed_at=None, error="")
    return None


def _fill_outbox(destination: Destination, now: datetime) -> bool:
    found = news.gather(destination, now)
    if found is None:
        return False
    if not any(found.by_topic.values()):
        if found.cursor != destination.cursor:
            _unchanged(destination).update(cursor=found.cursor)
        return False
    message = notice.about(destination, found.by_topic, now)
    with transaction.atomic():
        if not _unchanged(destination).update(cursor=found.cursor, outbox=message):
            return False
        Mention.objects.bulk_create(found.mentions(destination))
    return True


def _unchanged(destination: Destination) -> QuerySet[Destination]:
    """Its row, unless another sweep has got there since it was read."""
    return Destination.objects.filter(
        pk=destination.pk, cursor=destination.cursor, due_at=destination.due_at, outbox__isnull=True
    )
