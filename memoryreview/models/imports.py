from django.db import models
from django.db.models import Q

from memoryreview.models.fields import JSONText, choices
from memoryreview.vocabulary import Progress


class ImportedStore(models.Model):
    """An imported memory store, tracked so that importing it again proposes only what changed."""

    id = models.CharField(primary_key=True, max_length=32)
    family = models.ForeignKey("memoryreview.Family", models.CASCADE, related_name="stores")
    format = models.CharField(max_length=40)
    # The file's name. An erasure that touches the store replaces it, as it could be a subject's.
    name = models.TextField()
    # A digest of each copy that has been imported whole.
    copies = JSONText(default=list)
    imported_at = models.DateTimeField()


class ImportedEntry(models.Model):
    """One entry of a store, as it was last imported. Erasure deletes it with its proposal."""

    store = models.ForeignKey(ImportedStore, models.CASCADE, related_name="entries")
    key = models.CharField(max_length=200, null=True)
    digest = models.CharField(max_length=64)
    # The latest proposal made for this entry.
    proposal = models.ForeignKey("memoryreview.Proposal", models.CASCADE, related_name="imported")
    # True if the entry was missing from the latest import.
    gone = models.BooleanField(default=False)


class Upload(models.Model):
    """Files uploaded for import, by a user in the browser or with a token.

    They are in the database, so that any worker can read them.
    """

    id = models.CharField(primary_key=True, max_length=32)
    project = models.ForeignKey("memoryreview.Project", models.CASCADE, related_name="+")
    user = models.ForeignKey("memoryreview.User", models.CASCADE, null=True, related_name="+")
    token = models.ForeignKey("memoryreview.Token", models.CASCADE, null=True, related_name="+")
    created_at = models.DateTimeField()
    options = JSONText(default=dict)
    # False while the job only previews.
    confirmed = models.BooleanField(default=False)
    state = models.CharField(max_length=8, choices=choices(Progress), default=Progress.QUEUED)
    # Incremented for each job, so that a superseded job writes nothing.
    turn = models.PositiveIntegerField(default=0)
    attempts = models.PositiveSmallIntegerField(default=0)
    touched_at = models.DateTimeField()
    # From 0 to 1.
    progress = models.FloatField(default=0)
    report = JSONText(null=True)


class UploadedFile(models.Model):
    upload = models.ForeignKey(Upload, models.CASCADE, related_name="files")
    name = models.TextField()
    content = models.BinaryField()


class Trace(models.Model):
    """The spans that one token has sent of one OpenTelemetry trace.

    This is staging data, and is not audited.
    """

    # A digest of the token's id and the trace's, so that it is still known once `trace_id` is erased.
    id = models.CharField(primary_key=True, max_length=64)
    token = models.ForeignKey("memoryreview.Token", models.CASCADE, related_name="+")
    trace_id = models.CharField(max_length=32, null=True)
    # The id of every accepted span, so that a resent span is ignored.
    seen = JSONText(default=list)
    # The episode made from the trace, and any that continue it.
    episodes = models.ManyToManyField("memoryreview.Episode", related_name="+")
    touched_at = models.DateTimeField()
    # The trace counts as complete after this many seconds without a new span.
    patience = models.PositiveIntegerField()
    # These two are null while no span is waiting.
    waiting_since = models.DateTimeField(null=True)
    due_at = models.DateTimeField(null=True)
    waiting_bytes = models.PositiveBigIntegerField(default=0)
    attempts = models.PositiveSmallIntegerField(default=0)
    # It was refused or erased, and takes no more spans.
    closed = models.BooleanField(default=False)
    # Why it made no episode. It never quotes the trace's messages.
    problem = models.TextField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="trace_due"),
            models.Index(fields=["token", "waiting_bytes"], name="trace_waiting"),
            models.Index(fields=["touched_at"], name="trace_touched"),
        ]


class StagedSpan(models.Model):
    """A span that waits for its trace to complete. It is deleted when its episode is recorded."""

    trace = models.ForeignKey(Trace, models.CASCADE, related_name="spans")
    # Lets erasure find a subject's spans.
    subject = models.CharField(max_length=200, null=True)
    body = models.TextField()

    class Meta:
        indexes = [
            models.Index(fields=["subject"], condition=Q(subject__isnull=False), name="stagedspan_subject")
        ]
