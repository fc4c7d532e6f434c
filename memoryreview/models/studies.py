from functools import cached_property

from django.db import models
from django.db.models import Q

from memoryreview.models.fields import JSONText, choices
from memoryreview.models.sealed import Sealed
from memoryreview.schemas.studies import Report, StudyKind, Trigger


class Study(Sealed):
    """A family's cases, replayed over several states of its memory. Its replay holds its state and runs."""

    mutable = ("served", "landmarks", "result", "culprit")

    id = models.CharField(primary_key=True, max_length=32)
    family = models.ForeignKey("memoryreview.Family", models.CASCADE, related_name="studies", db_index=False)
    replay = models.OneToOneField("memoryreview.Replay", models.CASCADE, related_name="study")
    kind = models.CharField(max_length=14, choices=choices(StudyKind))
    trigger = models.CharField(max_length=8, choices=choices(Trigger))
    # The ends of a bisect, as sequence numbers, where they were given.
    good = models.BigIntegerField(null=True)
    bad = models.BigIntegerField(null=True)

    # These two are frozen with the plan: the ids of the versions that its cases are served, newest first,
    # and the sequence numbers at which the family's last curve peaked and ended.
    served = JSONText(default=list)
    landmarks = JSONText(default=list)
    result = JSONText(default=dict)
    culprit = models.ForeignKey("memoryreview.Version", models.SET_NULL, null=True, related_name="+")

    class Meta(Sealed.Meta):
        indexes = [*Sealed.Meta.indexes, models.Index(fields=["family", "seq"], name="study_family")]

    @cached_property
    def report(self) -> Report:
        return Report.model_validate(self.result)


class Alarm(Sealed):
    """Raised when a family's memory is proven to score below a baseline or its own peak."""

    mutable = ("open", "study", "proposal")

    family = models.ForeignKey("memoryreview.Family", models.CASCADE, related_name="alarms", db_index=False)
    # The last change to the memory that it is about.
    state_seq = models.BigIntegerField()
    open = models.BooleanField(default=True)
    # The last study that confirmed it.
    study = models.OneToOneField(Study, models.CASCADE, related_name="alarm")
    proposal = models.ForeignKey("memoryreview.Proposal", models.SET_NULL, null=True, related_name="alarms")

    class Meta(Sealed.Meta):
        constraints = [
            models.UniqueConstraint(fields=["family", "state_seq"], name="one_alarm_for_a_state"),
            models.UniqueConstraint(fields=["family"], condition=Q(open=True), name="one_open_alarm"),
        ]
