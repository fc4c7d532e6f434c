from datetime import timedelta

from django.db import models
from django.utils import timezone


class Heartbeat(models.Model):
    """When a background worker last finished a task."""

    name = models.CharField(primary_key=True, max_length=100)
    at = models.DateTimeField()


class Chore(models.Model):
    """When some periodic work is next due."""

    name = models.CharField(primary_key=True, max_length=100)
    due_at = models.DateTimeField()

    @classmethod
    def claim(cls, name: str, every: timedelta) -> bool:
        """Return True to exactly one caller in each period, however many workers ask."""
        now = timezone.now()
        cls.objects.get_or_create(name=name, defaults={"due_at": now})
        return bool(cls.objects.filter(name=name, due_at__lte=now).update(due_at=now + every))

    @classmethod
    def release(cls, name: str) -> None:
        """End the period early, so that the chore is due now."""
        cls.objects.filter(name=name).update(due_at=timezone.now())
