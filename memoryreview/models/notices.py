from urllib.parse import urlsplit

from django.db import models

from memoryreview.models.fields import JSONText


class Destination(models.Model):
    """Where a project's notices go, and how far they have got."""

    id = models.CharField(primary_key=True, max_length=32)
    project = models.ForeignKey("memoryreview.Project", models.CASCADE, related_name="+")
    created_at = models.DateTimeField()
    kind = models.CharField(max_length=8)
    # A URL or an e-mail address.
    address = models.TextField()
    # Encrypted with the server's key. Signing needs the secret itself, so a digest will not do.
    secret = models.TextField(default="")
    topics = JSONText(default=list)
    overdue_days = models.PositiveIntegerField()
    # Of a digest: "hourly" or "daily".
    period = models.CharField(max_length=8, default="")

    # The last event that has been looked at.
    cursor = models.BigIntegerField()
    # The notice on its way. It is kept whole, so that every try sends the same id and the same words.
    outbox = JSONText(null=True)
    # Nothing happens before this time. It is a digest's interval, a retry's pause and a sender's lease.
    due_at = models.DateTimeField()
    failures = models.PositiveIntegerField(default=0)

    delivered_at = models.DateTimeField(null=True)
    failed_at = models.DateTimeField(null=True)
    error = models.TextField(default="")

    @property
    def label(self) -> str:
        """The path of a webhook's URL is often its password, so no more than a long one's end is shown."""
        if self.kind == "email":
            return self.address
        url = urlsplit(self.address)
        # Every Slack channel has the same host.
        return url.netloc + (f"/…{url.path[-4:]}" if len(url.path) > 32 else "")


class Mention(models.Model):
    """That a destination was told of a state which no event marks: a proposal is blocked, or overdue."""

    destination = models.ForeignKey(Destination, models.CASCADE, related_name="+", db_index=False)
    proposal = models.ForeignKey("memoryreview.Proposal", models.CASCADE, related_name="+")
    state = models.CharField(max_length=8)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["destination", "state", "proposal"], name="mention_once")
        ]
