"""The health of the background workers."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone
from django_q.models import Failure, OrmQ
from django_q.tasks import async_task

from memoryreview.models import Heartbeat
from memoryreview.review import trials

TICK = timedelta(seconds=15)
TRIAL_TICK = timedelta(seconds=2)
_BEHIND = 10
# django-q2 can hang with its processes still alive, so only a missing heartbeat shows that it has.
SILENCE = timedelta(seconds=90)


@dataclass(frozen=True)
class Health:
    last_beat: datetime | None
    waiting: int
    failed: int

    @property
    def running(self) -> bool:
        return self.last_beat is not None and timezone.now() - self.last_beat < SILENCE


def request_tick(cluster: str) -> None:
    async_task("memoryreview.tasks.tick", cluster)


def request_trial_count() -> None:
    """Keep the figures of live trials fresh between ticks, unless the workers are behind already."""
    if trials.is_any_due() and health().waiting < _BEHIND:
        async_task("memoryreview.tasks.count_trials")


def beat(cluster: str) -> None:
    Heartbeat.objects.update_or_create(name=cluster, defaults={"at": timezone.now()})


def last_heartbeat(cluster: str) -> datetime | None:
    return Heartbeat.objects.filter(name=cluster).values_list("at", flat=True).first()


def delete_abandoned_tasks() -> None:
    """Delete tasks that a dead cluster took over an hour ago. The sweeps queue any work that is left."""
    taken_within_the_hour = timezone.now() + timedelta(hours=23)
    OrmQ.objects.filter(lock__gt=timezone.now(), lock__lt=taken_within_the_hour).delete()


def health() -> Health:
    now = timezone.now()
    return Health(
        last_beat=Heartbeat.objects.order_by("-at").values_list("at", flat=True).first(),
        waiting=OrmQ.objects.filter(lock__lte=now).count(),
        failed=Failure.objects.filter(stopped__gte=now - timedelta(days=1)).count(),
    )
