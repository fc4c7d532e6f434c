from django.db import models
from django.db.models import Q
from django.utils import timezone

from memoryreview.models.fields import JSONText, choices
from memoryreview.vocabulary import Progress


class SecondOpinion(models.Model):
    """What a model said of one revision. No decision rests on it, so it is outside the audit chain."""

    revision = models.OneToOneField(
        "memoryreview.Revision", models.CASCADE, primary_key=True, related_name="second_opinion"
    )
    family = models.ForeignKey("memoryreview.Family", models.CASCADE, related_name="+", db_index=False)
    # Queued until it is done, fails for good, or is stopped because nobody needs it any more.
    state = models.CharField(max_length=12, choices=choices(Progress), default=Progress.QUEUED)
    asked_at = models.DateTimeField(default=timezone.now)
    # When a worker may next take it. Taking it moves this on, so one whose worker died comes up again.
    due_at = models.DateTimeField(default=timezone.now)
    attempts = models.PositiveSmallIntegerField(default=0)
    error = models.TextField(null=True)
    model = models.TextField(null=True)
    questions = models.PositiveSmallIntegerField(default=0)
    # How many concerns were left out because their quote was not in the text.
    dropped = models.PositiveSmallIntegerField(default=0)
    # Whether the model read only part of the sources or of a text.
    shortened = models.BooleanField(default=False)
    # Null if there are none. Each names the episode, memory or proposal that it quotes, for erasure.
    concerns = JSONText(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["family", "asked_at"], name="opinion_of_family"),
            models.Index(fields=["due_at"], condition=Q(state="queued"), name="opinion_queued"),
        ]
