from django.db import models

from memoryreview.models.fields import JSONText
from memoryreview.models.sealed import Sealed
from memoryreview.schemas.promotions import TrackRecord


class Promotion(Sealed):
    """Where a proposal came from, if it is a memory of another project. It holds no private text."""

    proposal = models.OneToOneField("memoryreview.Proposal", models.CASCADE, related_name="promotion")
    # The id of the memory in the project where it was first written. Every copy has the same.
    identity = models.CharField(max_length=200)
    record = JSONText()

    class Meta(Sealed.Meta):
        indexes = [
            *Sealed.Meta.indexes,
            models.Index(fields=["project", "identity"], name="promotion_identity"),
        ]

    @property
    def track_record(self) -> TrackRecord:
        return TrackRecord.model_validate(self.record)
