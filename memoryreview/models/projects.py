from functools import cached_property

from django.db import models

from memoryreview.models.fields import JSONText
from memoryreview.models.sealed import Sealed
from memoryreview.schemas.families import Policy


class Project(models.Model):
    """The tenant. Nothing crosses projects."""

    name = models.CharField(max_length=200, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    is_demo = models.BooleanField(default=False)


class Head(models.Model):
    """The end of a project's audit chain. Every write locks this row first."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="head")
    seq = models.BigIntegerField(default=0)
    hash = models.CharField(max_length=64, default="")
    at = models.DateTimeField(null=True)


class Family(Sealed):
    """A kind of task."""

    mutable = ("settings", "changed_seq", "reviewed_seq", "purged_seq", "trials_seq")

    id = models.CharField(primary_key=True, max_length=32)
    name = models.CharField(max_length=200)
    settings = JSONText(default=dict)
    # The last change to any of its memories. A process compares its cached indexes with this.
    changed_seq = models.BigIntegerField(default=0)
    # The last decision, feedback or change of policy. Findings made before this are out of date.
    reviewed_seq = models.BigIntegerField(default=0)
    # The last erasure in this family. An index built before this is discarded.
    purged_seq = models.BigIntegerField(default=0)
    # The last start or end of one of its live trials.
    trials_seq = models.BigIntegerField(default=0, db_default=0)

    class Meta(Sealed.Meta):
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="family_name")]

    @cached_property
    def policy(self) -> Policy:
        return Policy.model_validate(self.settings)


class Event(models.Model):
    """One event of the audit chain. `body` is what is hashed; the other columns repeat it for queries."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    seq = models.BigIntegerField()
    at = models.DateTimeField()
    actor = models.CharField(max_length=220)
    action = models.CharField(max_length=40)
    target = models.CharField(max_length=40)
    family = models.ForeignKey(Family, models.CASCADE, null=True, related_name="+", db_index=False)
    hash = models.CharField(max_length=64)
    body = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "seq"], name="event_seq")]
        indexes = [
            models.Index(fields=["project", "at", "seq"], name="event_at"),
            models.Index(fields=["project", "action", "seq"], name="event_action"),
            models.Index(fields=["project", "actor", "seq"], name="event_actor"),
            models.Index(fields=["family", "seq"], name="event_family"),
            models.Index(fields=["family", "action", "seq"], name="event_family_action"),
            models.Index(fields=["project", "target", "seq"], name="event_target"),
        ]
