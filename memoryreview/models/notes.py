from django.db import models
from django.db.models import Q

from memoryreview.models.fields import choices
from memoryreview.vocabulary import Kind


class Note(models.Model):
    """An agent's note for the rest of its session.

    A note is not memory, so it is not audited. It is deleted when its session ends.
    """

    id = models.CharField(primary_key=True, max_length=32)
    token = models.ForeignKey("memoryreview.Token", models.CASCADE, related_name="+", db_index=False)
    # A name rather than a foreign key, because only an audited write can create a family.
    family = models.CharField(max_length=200)
    session = models.CharField(max_length=200)
    subject = models.CharField(max_length=200, null=True)
    at = models.DateTimeField()
    kind = models.CharField(max_length=12, choices=choices(Kind))
    durable = models.BooleanField()
    every_family = models.BooleanField()
    # Set on a scratch file, which recall never returns.
    path = models.TextField(null=True)
    text = models.TextField()
    applies_when = models.TextField(null=True)

    class Meta:
        ordering = ["at", "id"]
        indexes = [
            models.Index(fields=["token", "session"], name="note_session"),
            models.Index(fields=["subject"], condition=Q(subject__isnull=False), name="note_subject"),
        ]
