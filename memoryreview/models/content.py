"""What a proposal's revision and a memory's version have in common: wording and evidence."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from datetime import datetime
from operator import attrgetter
from typing import Any

from django.db import models
from django.db.models import Q

from memoryreview.models.fields import choices
from memoryreview.models.sealed import Sealed
from memoryreview.vocabulary import Kind, Outcome, Stance


@dataclass(frozen=True, slots=True)
class Citation:
    """An episode cited as evidence. `Source` is its stored form."""

    episode_id: str
    stance: str = Stance.SUPPORTS
    quote: str | None = None
    # The last two are set on a version that serves its episodes. The outcome is the one that the
    # reviewer saw, so that later feedback cannot change what is served.
    shared: bool = False
    outcome: str | None = None


@dataclass(frozen=True, slots=True)
class Content:
    """The text, conditions and sources of a revision or a version, as an immutable value."""

    kind: str = Kind.LESSON
    text: str | None = None
    applies_when: str | None = None
    not_when: str | None = None
    invalid_if: str | None = None
    confidence: float | None = None
    expires_at: datetime | None = None
    review_by: datetime | None = None
    sources: tuple[Citation, ...] = ()
    # Its file name or key, for agents that keep memory as files or in a key-value store.
    path: str | None = None

    def wording(self) -> dict[str, Any]:
        """Return every field except `sources`."""
        return dict(zip(WORDING, _wording_of(self), strict=True))


WORDING = tuple(field.name for field in fields(Content) if field.name != "sources")
_wording_of = attrgetter(*WORDING)
# The fields that hold free text.
PROSE = ("text", "applies_when", "not_when", "invalid_if")


class Worded(Sealed):
    """The columns of `Content`, shared by `Revision` and `Version`."""

    # Generated before the row is saved, so that a parent and its first child can point at each other.
    id = models.CharField(primary_key=True, max_length=32)
    kind = models.CharField(max_length=12, choices=choices(Kind))
    confidence = models.FloatField(null=True)
    expires_at = models.DateTimeField(null=True)
    review_by = models.DateTimeField(null=True)
    text = models.TextField(null=True)
    applies_when = models.TextField(null=True)
    not_when = models.TextField(null=True)
    invalid_if = models.TextField(null=True)
    path = models.TextField(null=True)

    class Meta(Sealed.Meta):
        abstract = True

    def content_with(self, sources: Iterable["Source"]) -> Content:
        wording = {name: getattr(self, name) for name in WORDING}
        return Content(**wording, sources=tuple(source.citation for source in sources))


class Source(Sealed):
    """An episode cited by a revision or a version, or suggested by a duplicate of a proposal."""

    private = ("quote",)

    revision = models.ForeignKey("memoryreview.Revision", models.CASCADE, null=True, related_name="sources")
    version = models.ForeignKey("memoryreview.Version", models.CASCADE, null=True, related_name="sources")
    suggested_for = models.ForeignKey(
        "memoryreview.Proposal", models.CASCADE, null=True, related_name="suggestions"
    )
    episode = models.ForeignKey("memoryreview.Episode", models.RESTRICT, related_name="citations")
    stance = models.CharField(max_length=12, choices=choices(Stance))
    shared = models.BooleanField(default=False)
    outcome = models.CharField(max_length=10, choices=choices(Outcome), null=True)
    quote = models.TextField(null=True)

    class Meta(Sealed.Meta):
        ordering = ["id"]
        constraints = [
            models.CheckConstraint(
                name="source_has_one_owner",
                condition=Q(revision__isnull=False, version=None, suggested_for=None)
                | Q(revision=None, version__isnull=False, suggested_for=None)
                | Q(revision=None, version=None, suggested_for__isnull=False),
            )
        ]

    @property
    def citation(self) -> Citation:
        return Citation(self.episode_id, self.stance, self.quote, self.shared, self.outcome)

    @classmethod
    def citing(cls, citations: Iterable[Citation], **owner: models.Model) -> list["Source"]:
        names = [field.name for field in fields(Citation)]
        return [cls(**{name: getattr(citation, name) for name in names}, **owner) for citation in citations]
