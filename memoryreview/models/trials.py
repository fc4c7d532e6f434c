"""Live trials: a change that is served to a share of real traffic, beside a control."""

from django.db import models
from django.db.models import Q

from memoryreview.models.fields import JSONText, choices
from memoryreview.models.sealed import Sealed
from memoryreview.vocabulary import Measure, TrialEnd, TrialState, TrialUnit, TrialVerdict


class LiveTrial(Sealed):
    """It tries a proposal's revision, or tries withholding a memory's version."""

    mutable = ("state", "verdict", "cause", "ended_seq", "ended_at", "figures", "log_wealth")
    bulky = ("log_wealth",)

    id = models.CharField(primary_key=True, max_length=32)
    family = models.ForeignKey("memoryreview.Family", models.CASCADE, related_name="live_trials")
    proposal = models.ForeignKey(
        "memoryreview.Proposal", models.CASCADE, null=True, related_name="live_trials"
    )
    revision = models.ForeignKey(
        "memoryreview.Revision", models.CASCADE, null=True, related_name="live_trials"
    )
    withheld = models.ForeignKey("memoryreview.Version", models.CASCADE, null=True, related_name="+")
    # The versions that the change arm is not served, as {version id: memory id}.
    replaces = JSONText(default=dict)
    share = models.FloatField()
    unit = models.CharField(max_length=8, choices=choices(TrialUnit))
    measure = models.CharField(max_length=8, choices=choices(Measure))
    # The ids of the patterns whose absence is the result, if that is the measure.
    patterns = JSONText(default=list)
    settle_minutes = models.PositiveIntegerField()
    # One more than the number of earlier trials of the same words that counted any unit.
    attempt = models.PositiveIntegerField()
    # The key of the hash that picks a unit's arm.
    hash_key = models.CharField(max_length=32)
    override = models.BooleanField(default=False)

    state = models.CharField(max_length=8, choices=choices(TrialState), default=TrialState.RUNNING)
    verdict = models.CharField(max_length=14, choices=choices(TrialVerdict), null=True)
    cause = models.CharField(max_length=10, choices=choices(TrialEnd), null=True)
    ended_seq = models.BigIntegerField(null=True)
    ended_at = models.DateTimeField(null=True)
    # Both are derived from the counted exposures. See `evidence.trials`.
    figures = JSONText(default=dict)
    log_wealth = JSONText(default=dict)

    class Meta(Sealed.Meta):
        indexes = [*Sealed.Meta.indexes, models.Index(fields=["state", "project"], name="livetrial_state")]

    @property
    def running(self) -> bool:
        return self.state == TrialState.RUNNING


class Exposure(models.Model):
    """An episode whose prompt depended on its arm of a trial. It is read from the episode's receipt."""

    trial = models.ForeignKey(LiveTrial, models.CASCADE, related_name="exposures", db_index=False)
    episode = models.ForeignKey("memoryreview.Episode", models.CASCADE, related_name="exposures")
    # A keyed hash of the session, subject or query. Erasure clears it.
    unit = models.CharField(max_length=16, null=True)
    in_change = models.BooleanField()
    # Whether the prompt held the text on trial.
    got_text = models.BooleanField()
    # When its result will have settled. It is NULL until there is a result, and again once that was read.
    due_at = models.DateTimeField(null=True)
    # Set, for good, on the one episode by which its unit is counted.
    result = models.FloatField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["trial", "unit"], condition=Q(result__isnull=False), name="unit_counts_once"
            )
        ]
        indexes = [
            models.Index(fields=["trial", "in_change", "id"], name="exposure_arm"),
            models.Index(fields=["trial", "due_at"], condition=Q(due_at__isnull=False), name="exposure_due"),
        ]
