from functools import cached_property

from django.db import models
from django.db.models import Q
from django.utils import timezone

from memoryreview.models.content import PROSE, Content, Worded
from memoryreview.models.fields import JSONText, choices
from memoryreview.models.sealed import Sealed
from memoryreview.vocabulary import SERVES_TEXT, UNPROVEN, Action, Origin, State, Status


class Memory(Sealed):
    """A stable id with a line of versions."""

    private = ("subject",)
    mutable = ("current", "changed_seq", "search_text")
    copies = ("search_text",)

    id = models.CharField(primary_key=True, max_length=32)
    family = models.ForeignKey("memoryreview.Family", models.CASCADE, related_name="memories", db_index=False)
    subject = models.CharField(max_length=200, null=True)
    # Written in the same transaction as the first version; the constraint is checked at commit.
    current = models.OneToOneField("memoryreview.Version", models.DO_NOTHING, related_name="current_of")
    changed_seq = models.BigIntegerField()
    search_text = models.TextField(null=True)

    class Meta(Sealed.Meta):
        indexes = [
            *Sealed.Meta.indexes,
            models.Index(fields=["family", "subject", "changed_seq"], name="memory_shelf"),
            models.Index(fields=["project", "changed_seq"], name="memory_changed"),
        ]


class Decision(Sealed):
    """A decision on a proposal or a memory, with what the reviewer saw when making it."""

    private = ("reason",)

    action = models.CharField(max_length=12, choices=choices(Action))
    to = models.CharField(max_length=10, choices=choices(Status), null=True)
    # Set when it is about a proposal: the revision seen, and the state it was left in.
    proposal = models.ForeignKey("memoryreview.Proposal", models.CASCADE, null=True, related_name="decisions")
    revision = models.ForeignKey("memoryreview.Revision", models.CASCADE, null=True, related_name="+")
    state = models.CharField(max_length=12, choices=choices(State), null=True)
    in_bulk = models.BooleanField(default=False)
    by_author = models.BooleanField(default=False)
    override = models.BooleanField(default=False)
    replay = JSONText(null=True)
    reason = models.TextField(null=True)


class Version(Worded):
    """One immutable state of a memory."""

    private = (*PROSE, "path")

    memory = models.ForeignKey(Memory, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    status = models.CharField(max_length=10, choices=choices(Status))
    verdict = models.CharField(max_length=20, default=UNPROVEN)
    # Set when no source is a real episode.
    origin = models.CharField(max_length=8, choices=choices(Origin), null=True)
    decision = models.ForeignKey(Decision, models.CASCADE, related_name="versions")
    # On a revert or an undo: the number of the version that it repeats, or 0 for "before the first".
    restores = models.PositiveIntegerField(null=True)
    # The version that this one counts as: its own number or, after an undo, the restored version's. Proposals
    # and decisions become stale only when this changes.
    standing = models.PositiveIntegerField()

    class Meta(Worded.Meta):
        indexes = [
            *Worded.Meta.indexes,
            models.Index(fields=["review_by"], condition=Q(review_by__isnull=False), name="version_review"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["memory", "number"], name="version_number"),
            models.CheckConstraint(
                name="served_text_has_condition_and_confidence",
                condition=~Q(status__in=[str(status) for status in SERVES_TEXT])
                | Q(erased_seq__isnull=False)
                | Q(text__isnull=False, applies_when__isnull=False, confidence__isnull=False),
            ),
        ]

    @cached_property
    def content(self) -> Content:
        return self.content_with(self.sources.all())

    @property
    def blank(self) -> bool:
        """Whether the text is gone: this is a tombstone, or the retirement added after one."""
        return self.text is None

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()

    @property
    def serves_text_now(self) -> bool:
        return self.memory.current_id == self.pk and self.status in SERVES_TEXT and not self.expired

    @property
    def superseded(self) -> bool:
        """Whether a later version has replaced this one, and was not undone."""
        return self.memory.current.standing != self.standing


class Vector(models.Model):
    """An embedding, for hybrid recall. It can be recomputed, and is erased with its text."""

    # The id of a version, a revision or a case.
    owner = models.CharField(primary_key=True, max_length=32)
    project = models.ForeignKey("memoryreview.Project", models.CASCADE, related_name="+")
    embedder = models.CharField(max_length=16)
    # Little-endian 16-bit floats.
    numbers = models.BinaryField()
