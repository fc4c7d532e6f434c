from functools import cached_property

from django.db import models

from memoryreview.models.content import PROSE, Content, Worded
from memoryreview.models.fields import JSONText, choices
from memoryreview.models.memories import Version
from memoryreview.models.sealed import Sealed
from memoryreview.vocabulary import Op, State


class Proposal(Sealed):
    """A requested change to memory. Its `actor` is the proposer."""

    private = ("key", "subject", "session")
    copies = ("fingerprint", "task_digest", "search_text")
    mutable = (
        *("state", "current", "decision", "memory", "replay"),
        *("findings", "checked_seq", "group", "own_risk", "risk", *copies),
    )

    id = models.CharField(primary_key=True, max_length=32)
    family = models.ForeignKey(
        "memoryreview.Family", models.CASCADE, related_name="proposals", db_index=False
    )
    token = models.ForeignKey("memoryreview.Token", models.RESTRICT, null=True, related_name="proposals")
    op = models.CharField(max_length=8, choices=choices(Op))
    key = models.CharField(max_length=200, null=True)
    subject = models.CharField(max_length=200, null=True)
    # Set on a file that an agent wrote. While it is pending, only this session can read it.
    session = models.CharField(max_length=200, null=True)
    # Equal for submissions that differ only in case, spacing and evidence.
    fingerprint = models.CharField(max_length=64, null=True)
    task_digest = models.CharField(max_length=64, null=True)
    # The names of the fields that the proposer wrote. The others were copied from a target.
    submitted = JSONText(default=list)

    state = models.CharField(max_length=12, choices=choices(State), default=State.PENDING)
    # Written in the same transaction as the first revision; the constraint is checked at commit.
    current = models.OneToOneField("memoryreview.Revision", models.DO_NOTHING, related_name="current_of")
    decision = models.ForeignKey("memoryreview.Decision", models.SET_NULL, null=True, related_name="+")
    memory = models.ForeignKey("memoryreview.Memory", models.SET_NULL, null=True, related_name="+")
    # The replay of the current revision.
    replay = models.OneToOneField(
        "memoryreview.Replay", models.SET_NULL, null=True, related_name="current_of"
    )
    # The `seq` of the first similar pending proposal. The queue shows a group together.
    group = models.BigIntegerField()
    own_risk = models.IntegerField(default=0)
    # The highest `own_risk` in its group.
    risk = models.IntegerField(default=0)
    # The project's last event when the findings were made. -1 until they are.
    checked_seq = models.BigIntegerField(default=-1)
    findings = JSONText(null=True)
    search_text = models.TextField(null=True)

    class Meta(Sealed.Meta):
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="proposal_key")]
        indexes = [
            *Sealed.Meta.indexes,
            models.Index(fields=["project", "state", "-risk", "group", "seq"], name="proposal_by_risk"),
            models.Index(fields=["project", "state", "group", "seq"], name="proposal_by_age"),
            models.Index(fields=["project", "state", "created_at"], name="proposal_oldest"),
            models.Index(
                fields=["family", "project", "state", "-risk", "group", "seq"], name="proposal_of_family"
            ),
            models.Index(fields=["family", "subject", "state", "seq"], name="proposal_newest"),
            models.Index(fields=["family", "fingerprint"], name="proposal_repeat"),
            models.Index(fields=["family", "task_digest", "state", "subject", "seq"], name="proposal_task"),
            models.Index(fields=["project", "state", "group", "own_risk"], name="proposal_riskiest"),
            models.Index(fields=["state"], condition=models.Q(checked_seq=-1), name="proposal_unchecked"),
        ]

    @property
    def pending(self) -> bool:
        return self.state == State.PENDING

    @property
    def unchecked(self) -> bool:
        """Whether no findings are stored for its revision yet, or an erasure has voided them."""
        return self.checked_seq < 0

    @property
    def stale(self) -> bool:
        """Whether it is pending, and a memory that it targets has changed since."""
        return self.pending and any(version.superseded for version in self.current.target_versions)


class Revision(Worded):
    """One immutable state of a proposal. Each edit adds one."""

    private = (*PROSE, "path", "rationale")

    proposal = models.ForeignKey(Proposal, models.CASCADE, related_name="revisions", db_index=False)
    number = models.PositiveIntegerField()
    rationale = models.TextField(null=True)

    class Meta(Worded.Meta):
        constraints = [models.UniqueConstraint(fields=["proposal", "number"], name="revision_number")]

    @cached_property
    def content(self) -> Content:
        return self.content_with(self.sources.all())

    @cached_property
    def target_versions(self) -> list[Version]:
        return [target.version for target in self.targets.all()]


class Target(Sealed):
    """The exact version that a revision was written against."""

    revision = models.ForeignKey(Revision, models.CASCADE, related_name="targets")
    version = models.ForeignKey(Version, models.RESTRICT, related_name="targeted_by")

    class Meta(Sealed.Meta):
        ordering = ["id"]


class Presence(models.Model):
    """Which proposal a person last had open."""

    user = models.OneToOneField("memoryreview.User", models.CASCADE, primary_key=True, related_name="+")
    proposal = models.ForeignKey(Proposal, models.CASCADE, related_name="+")
    seen_at = models.DateTimeField()
