"""Patterns of failure. They are derived from episodes, so they are not sealed, and erasure deletes them."""

from django.db import models

from memoryreview.models.fields import JSONText, choices
from memoryreview.vocabulary import Outcome, PatternKind


class Pattern(models.Model):
    """A group of episodes in one family that went wrong in the same way."""

    id = models.CharField(primary_key=True, max_length=32)
    project = models.ForeignKey("memoryreview.Project", models.CASCADE, related_name="+")
    family = models.ForeignKey("memoryreview.Family", models.CASCADE, related_name="patterns", db_index=False)
    kind = models.CharField(max_length=12, choices=choices(PatternKind))
    # For a tool error, a digest of the tool and the masked error. For other kinds, a random value.
    key = models.CharField(max_length=32)
    tool = models.CharField(max_length=200, null=True)
    # True if `tool` is a program that was run in a shell.
    in_shell = models.BooleanField(default=False)
    muted = models.BooleanField(default=False)
    # The lessons that were proposed for it.
    proposals = models.ManyToManyField("memoryreview.Proposal", related_name="patterns")
    # Its size when a model was last asked for a lesson. It is asked again once that has doubled.
    drafted_at_size = models.PositiveIntegerField(default=0)

    # The rest summarises its occurrences, and is updated whenever they change.
    episodes = models.PositiveIntegerField(default=0)
    tasks = models.PositiveIntegerField(default=0)
    subjects = models.PositiveIntegerField(default=0)
    successes = models.PositiveIntegerField(default=0)
    failures = models.PositiveIntegerField(default=0)
    recovered = models.PositiveIntegerField(default=0)
    last_seq = models.BigIntegerField(default=0)
    # The ids of the episodes that `summary` and `fix` were made from.
    examples = JSONText(default=list)
    summary = models.TextField(default="")
    # What the agent did when it recovered or, for a diagnosis, what it should have done.
    fix = models.TextField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["family", "key"], name="pattern_key")]
        indexes = [
            models.Index(fields=["family", "muted", "-episodes", "id"], name="pattern_largest"),
            models.Index(fields=["family", "kind", "-episodes"], name="pattern_largest_of_kind"),
            models.Index(fields=["family", "kind", "-last_seq"], name="pattern_newest_of_kind"),
        ]

    @property
    def unlabelled(self) -> int:
        return self.episodes - self.successes - self.failures


class Occurrence(models.Model):
    """One episode's place in one pattern."""

    pattern = models.ForeignKey(Pattern, models.CASCADE, related_name="occurrences", db_index=False)
    episode = models.ForeignKey("memoryreview.Episode", models.CASCADE, related_name="occurrences")
    # Positions in the episode's `turns`. `step` is NULL for feedback, or if the episode has no steps.
    step = models.PositiveIntegerField(null=True)
    recovery_step = models.PositiveIntegerField(null=True)
    # The error, the correction or the diagnosed mistake, as one line.
    text = models.TextField()
    details = JSONText(default=dict)
    # The `start` of the tally that counts it.
    period = models.BigIntegerField(default=0)

    # Copied from the episode, so that counting and choosing examples need no join.
    seq = models.BigIntegerField()
    occurred_at = models.DateTimeField()
    outcome = models.CharField(max_length=10, choices=choices(Outcome))
    task_key = models.CharField(max_length=32)
    subject = models.CharField(max_length=200, null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pattern", "seq"], name="occurrence_once")]
        indexes = [
            models.Index(fields=["pattern", "task_key"], name="occurrence_task"),
            models.Index(fields=["pattern", "subject"], name="occurrence_subject"),
        ]

    @property
    def steps(self) -> list[int]:
        """The step that went wrong, with its error and the call that worked, or a diagnosis's evidence."""
        steps = {
            self.step,
            self.details.get("result_step"),
            self.recovery_step,
            *self.details.get("evidence", ()),
        }
        return sorted(step for step in steps if step is not None)


class Tally(models.Model):
    """A count of episodes in one period. It holds no text, so it outlives erasure and rates stay right."""

    family = models.ForeignKey("memoryreview.Family", models.CASCADE, related_name="+", db_index=False)
    # What is counted: a pattern's id, the digest of a tool that was called, "shell", or "" for every episode.
    key = models.CharField(max_length=32)
    # In microseconds since 1970. A period starts at midnight UTC, or when a pattern's lesson was approved.
    start = models.BigIntegerField()
    count = models.IntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["family", "key", "start"], name="tally_period")]


class PatternScan(models.Model):
    """How far a project's episodes and feedback have been searched for patterns."""

    project = models.OneToOneField("memoryreview.Project", models.CASCADE, primary_key=True, related_name="+")
    seq = models.BigIntegerField(default=0)


class Diagnosis(models.Model):
    """A model's account of why one episode failed."""

    class State(models.TextChoices):
        # The model's answer was unusable. A later run asks again.
        ERROR = "error"
        # The model did not blame the agent.
        BLAMELESS = "blameless"
        UNGROUPED = "ungrouped"
        GROUPED = "grouped"

    episode = models.OneToOneField(
        "memoryreview.Episode", models.CASCADE, primary_key=True, related_name="diagnosis"
    )
    family = models.ForeignKey("memoryreview.Family", models.CASCADE, related_name="+", db_index=False)
    run = models.ForeignKey("memoryreview.Consolidation", models.CASCADE, related_name="diagnoses")
    state = models.CharField(max_length=10, choices=State)
    model = models.CharField(max_length=200)
    # The position of the first wrong step in the episode's `turns`.
    step = models.PositiveIntegerField(null=True)
    # The other steps that show the mistake.
    evidence = JSONText(default=list)
    explanation = models.TextField(default="")
    mistake = models.TextField(default="")
    advice = models.TextField(default="")
    # The ids of the episodes and versions that the model was shown, so that erasure can find this row.
    holds = JSONText(default=list)

    class Meta:
        indexes = [models.Index(fields=["family", "state"], name="diagnosis_state")]
