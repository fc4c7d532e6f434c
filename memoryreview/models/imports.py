from django.db import models
from django.db.models import Q

from memoryreview.models.fields import JSONText, choices
from memoryreview.vocabulary import Progress


class ImportedStore(models.Model):
    """Someone else's memory store, remembered so that a later copy proposes only what changed."""

    id = models.CharField(primary_key=True, max_length=32)
    family = models.ForeignKey("memoryreview.Family", models.CASCADE, related_name="stores")
    format = models.CharField(max_length=40)
    # The file's name. An erasure that touches the store replaces it, as it could be a subject's.
    name = models.TextField()
    # A digest of each copy that has been imported whole.
    copies = JSONText(default=list)
    imported_at = models.DateTimeField()


class ImportedEntry(models.Model):
    """One entry as the store's last copy had it. Erasure deletes it with its proposal."""

    store = models.ForeignKey(ImportedStore, models.CASCADE, related_name="entries")
    key = models.CharField(max_length=200, null=True)
    digest = models.CharField(max_length=64)
    # The last one that was made for it.
    proposal = models.ForeignKey("memoryreview.Proposal", models.CASCADE, related_name="imported")
    # The last copy lacked it.
    gone = models.BooleanField(default=False)


class Upload(models.Model):
    """Files from the page, on their way in. They are in the database, so that any worker can take them."""

    id = models.CharField(primary_key=True, max_length=32)
    project = models.ForeignKey("memoryreview.Project", models.CASCADE, related_name="+")
    user = models.ForeignKey("memoryreview.User", models.CASCADE, related_name="+")
    created_at = models.DateTimeField()
    options = JSONText(default=dict)
    # False while the job only previews.
    confirmed = models.BooleanField(default=False)
    state = models.CharField(max_length=8, choices=choices(Progress), default=Progress.QUEUED)
    # Counts the jobs, so that one which was overtaken writes nothing.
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
    """What one token has sent of one OpenTelemetry trace. It is on its way in, and so outside the log."""

    # A digest of the token's id and the trace's, so that it is still known once `trace_id` is erased.
    id = models.CharField(primary_key=True, max_length=64)
    token = models.ForeignKey("memoryreview.Token", models.CASCADE, related_name="+")
    trace_id = models.CharField(max_length=32, null=True)
    # The id of every span that was accepted, so that a repeat makes nothing.
    seen = JSONText(default=list)
    # The first, and its continuations.
    episodes = models.ManyToManyField("memoryreview.Episode", related_name="+")
    touched_at = models.DateTimeField()
    # How many seconds of silence show that it is complete.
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
    """Deleted in the transaction that records its episode."""

    trace = models.ForeignKey(Trace, models.CASCADE, related_name="spans")
    # For erasure to find it by.
    subject = models.CharField(max_length=200, null=True)
    body = models.TextField()

    class Meta:
        indexes = [
            models.Index(fields=["subject"], condition=Q(subject__isnull=False), name="stagedspan_subject")
        ]
