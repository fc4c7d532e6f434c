from urllib.parse import urlsplit

from django.db import models

from memoryreview.models.fields import JSONText


class Destination(models.Model):
    """A webhook or e-mail address that gets a project's notices, with its delivery state."""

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
    # How often a digest is sent: "hourly" or "daily".
    period = models.CharField(max_length=8, default="")

    # The `seq` of the last audit event processed.
    cursor = models.BigIntegerField()
    # The notice being sent. It is stored in full, so that every retry sends the same id and text.
    outbox = JSONText(null=True)
    # Nothing is sent before this time. It serves as a digest's interval, a retry's delay and a sender's
    # lease.
    due_at = models.DateTimeField()
    failures = models.PositiveIntegerField(default=0)

    delivered_at = models.DateTimeField(null=True)
    failed_at = models.DateTimeField(null=True)
    error = models.TextField(default="")

    @property
    def label(self) -> str:
        """A name that is safe to show. A webhook's path is often a secret, so at most its end appears."""
        if self.kind == "email":
            return self.address
        url = urlsplit(self.address)
        # Every Slack channel has the same host.
        return url.netloc + (f"/…{url.path[-4:]}" if len(url.path) > 32 else "")


class Mention(models.Model):
    """Records that a destination was notified of a blocked or overdue proposal, which has no audit event."""

    destination = models.ForeignKey(Destination, models.CASCADE, related_name="+", db_index=False)
    proposal = models.ForeignKey("memoryreview.Proposal", models.CASCADE, related_name="+")
    state = models.CharField(max_length=8)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["destination", "state", "proposal"], name="mention_once")
        ]
