from django.db import models
from django.db.models import Q

from memoryreview.models.fields import JSONText
from memoryreview.models.sealed import Sealed


class Comment(Sealed):
    private = ("text",)

    proposal = models.ForeignKey("memoryreview.Proposal", models.CASCADE, related_name="comments")
    # The proposer sees only comments with this set. The rest are for reviewers.
    request_change = models.BooleanField(default=False)
    text = models.TextField(null=True)

    class Meta(Sealed.Meta):
        ordering = ["seq"]


class Recheck(Sealed):
    """A memory that is back in the queue for another review. It is still served meanwhile."""

    mutable = ("open",)

    memory = models.ForeignKey("memoryreview.Memory", models.CASCADE, related_name="rechecks")
    version = models.ForeignKey("memoryreview.Version", models.CASCADE, related_name="rechecks")
    cause = models.CharField(max_length=20)
    # For a descendant: the reverted version that it was learnt under.
    because = models.ForeignKey("memoryreview.Version", models.CASCADE, null=True, related_name="+")
    # For a fall in success: the successes and episodes before the change, and after it.
    figures = JSONText(null=True)
    # Any decision on the memory closes it.
    open = models.BooleanField(default=True)

    class Meta(Sealed.Meta):
        constraints = [models.UniqueConstraint(fields=["version", "cause"], name="one_recheck_for_a_cause")]
        indexes = [
            *Sealed.Meta.indexes,
            models.Index(fields=["project", "created_at"], condition=Q(open=True), name="recheck_open"),
        ]


class Sketch(models.Model):
    """One min-hash of a proposal or a withdrawn version. Texts that share many min-hashes are similar."""

    value = models.BigIntegerField()
    # Its proposal's state, pending or rejected. A version's is "withdrawn".
    state = models.CharField(max_length=12)
    # The `seq` of its proposal or version.
    seq = models.BigIntegerField()
    proposal = models.ForeignKey("memoryreview.Proposal", models.CASCADE, null=True, related_name="+")
    version = models.ForeignKey("memoryreview.Version", models.CASCADE, null=True, related_name="+")

    class Meta:
        indexes = [models.Index(fields=["value", "state", "seq"], name="sketch_newest")]


class ShownFindings(Sealed):
    """The findings that the reviewer saw when deciding.

    They may quote other text, so are erased separately.
    """

    private = ("findings",)

    decision = models.OneToOneField("memoryreview.Decision", models.CASCADE, related_name="shown")
    # Each check's name and severity, which survive an erasure.
    checks = JSONText()
    findings = JSONText(null=True)
