from functools import cached_property
from typing import Any

from django.db import models
from django.db.models import Q

from memoryreview.lib.text.cleaning import digest
from memoryreview.lib.text.conversation import Turn, turns
from memoryreview.models.fields import JSONText, choices
from memoryreview.models.sealed import Sealed
from memoryreview.vocabulary import Origin, Outcome


class Receipt(models.Model):
    """A set of versions that were served together, shared by every episode that got that set."""

    # The digest of the versions' ids, so that an episode's seal covers them too.
    id = models.CharField(primary_key=True, max_length=64)
    project = models.ForeignKey("memoryreview.Project", models.CASCADE, related_name="+")
    versions = models.ManyToManyField("memoryreview.Version", related_name="receipts")


class Episode(Sealed):
    """One raw trajectory, never rewritten."""

    private = (
        *("key", "subject", "session", "digest", "task_digest", "task"),
        *("expected", "feedback", "evidence", "receipt", "metadata", "messages", "tools"),
    )
    mutable = ("latest_outcome", "archived", "held", "search_text")
    copies = ("search_text",)
    # Large columns that lists defer.
    bulky = ("metadata", "messages", "tools", "search_text")

    id = models.CharField(primary_key=True, max_length=32)
    family = models.ForeignKey("memoryreview.Family", models.CASCADE, related_name="episodes", db_index=False)
    served = models.ForeignKey(Receipt, models.RESTRICT, null=True, related_name="episodes")
    outcome = models.CharField(max_length=10, choices=choices(Outcome))
    latest_outcome = models.CharField(max_length=10, choices=choices(Outcome))
    # Hidden from lists and suggestions.
    archived = models.BooleanField(default=False)
    # Never pruned by the retention rule.
    held = models.BooleanField(default=False)
    origin = models.CharField(max_length=8, choices=choices(Origin), null=True)
    score = models.FloatField(null=True)
    occurred_at = models.DateTimeField()
    key = models.CharField(max_length=200, null=True)
    subject = models.CharField(max_length=200, null=True)
    session = models.CharField(max_length=200, null=True)
    digest = models.CharField(max_length=64, null=True)
    task_digest = models.CharField(max_length=64, null=True)
    task = models.TextField(null=True)
    expected = JSONText(null=True)
    feedback = models.TextField(null=True)
    evidence = models.TextField(null=True)
    receipt = models.TextField(null=True)
    metadata = JSONText(null=True)
    messages = JSONText(null=True)
    tools = JSONText(null=True)
    search_text = models.TextField(null=True)

    class Meta(Sealed.Meta):
        constraints = [
            models.UniqueConstraint(fields=["project", "key"], name="episode_key"),
            models.UniqueConstraint(fields=["project", "digest"], name="episode_digest"),
        ]
        indexes = [
            *Sealed.Meta.indexes,
            models.Index(fields=["family", "seq"], name="episode_family"),
            models.Index(fields=["family", "task_digest"], name="episode_task"),
            models.Index(fields=["project", "subject", "seq"], name="episode_subject"),
            models.Index(
                fields=["project", "session"], condition=Q(session__isnull=False), name="episode_session"
            ),
            models.Index(fields=["project", "occurred_at", "seq"], name="episode_period"),
            models.Index(fields=["project", "latest_outcome", "seq"], name="episode_outcome"),
            models.Index(fields=["project", "seq"], condition=Q(held=True), name="episode_held"),
            models.Index(fields=["project", "seq"], condition=Q(archived=True), name="episode_archived"),
            # These two are covering indexes for counts.
            models.Index(
                fields=["family", "seq"], condition=Q(erased_seq__isnull=False), name="episode_erased"
            ),
            models.Index(
                fields=["served", "latest_outcome"], condition=Q(served__isnull=False), name="episode_use"
            ),
        ]

    @property
    def label(self) -> str:
        return self.key or self.id

    @cached_property
    def turns(self) -> list[Turn]:
        return turns(self.messages or [])

    @property
    def task_key(self) -> str:
        """A digest that is equal for attempts at one task.

        A harness may name the task in `metadata.task_id`, as its simulated user words each attempt anew.
        """
        named = (self.metadata or {}).get("task_id")
        return (self.task_digest or self.pk if named is None else digest(["task_id", named]))[:32]

    def latest(self, name: str) -> Any:
        """Return the newest `score` or `feedback`, including later feedback."""
        values = (getattr(row, name) for row in (*self.later_feedback.all(), self))
        return next((value for value in values if value is not None), None)

    @property
    def latest_evidence(self) -> str | None:
        """The evidence that came with the newest outcome."""
        later = (row for row in self.later_feedback.all() if row.outcome or row.evidence)
        return (next(later, None) or self).evidence


class Feedback(Sealed):
    """An outcome, score or comment that was appended to an episode after it was recorded."""

    private = ("feedback", "evidence")

    episode = models.ForeignKey(Episode, models.CASCADE, related_name="later_feedback")
    outcome = models.CharField(max_length=10, choices=choices(Outcome), null=True)
    score = models.FloatField(null=True)
    feedback = models.TextField(null=True)
    evidence = models.TextField(null=True)

    class Meta(Sealed.Meta):
        ordering = ["-seq"]


class DailyCount(models.Model):
    """A family's episodes of one day, in UTC. It holds no text, so it outlives erasure."""

    family = models.ForeignKey("memoryreview.Family", models.CASCADE, related_name="+", db_index=False)
    day = models.DateField()
    episodes = models.IntegerField(default=0)
    successes = models.IntegerField(default=0)
    failures = models.IntegerField(default=0)
    with_receipt = models.IntegerField(default=0)
    # Whether it has changed since the family was last checked for a fall in success.
    is_new = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["family", "day"], name="one_count_a_day")]
        indexes = [models.Index(fields=["family"], condition=Q(is_new=True), name="dailycount_new")]
