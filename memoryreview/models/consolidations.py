from django.db import models

from memoryreview.models.fields import JSONText, choices
from memoryreview.vocabulary import UNFINISHED, Progress


class Consolidation(models.Model):
    """One run of a strategy over one family's episodes, for one subject or for none.

    With no subject, the strategy `failures` reads every subject's episodes.
    """

    id = models.CharField(primary_key=True, max_length=32)
    project = models.ForeignKey("memoryreview.Project", models.CASCADE, related_name="+")
    family = models.ForeignKey(
        "memoryreview.Family", models.CASCADE, related_name="consolidations", db_index=False
    )
    subject = models.CharField(max_length=200, null=True)
    # The event that started it.
    seq = models.BigIntegerField()
    created_at = models.DateTimeField()
    actor = models.CharField(max_length=220)
    strategy = models.CharField(max_length=12)
    mode = models.CharField(max_length=10)
    schedule = models.CharField(max_length=10)
    accept_cases = models.BooleanField(default=False)
    # The limits on which episodes it reads, if any. See `schemas.consolidations.Selection`.
    selection = JSONText(null=True)

    state = models.CharField(max_length=8, choices=choices(Progress), default=Progress.QUEUED)
    # The `seq` of the last episode processed. The run ends when this reaches its own `seq`.
    cursor = models.BigIntegerField()
    # The end of a worker's lease, and how many leases this step has had.
    free_at = models.DateTimeField()
    attempts = models.PositiveSmallIntegerField(default=0)
    # How many leases the whole run has had. A worker's lease holds only while this is unchanged.
    leases = models.PositiveIntegerField(default=0)
    # The stage that a run of `failures` has reached.
    stage = models.CharField(max_length=10, null=True)
    # Set once the model has refused a prompt as too long. It replaces the policy's `context_tokens`.
    context_tokens = models.PositiveIntegerField(null=True)
    # Neither of these two may quote an episode, as erasure leaves them.
    error = models.TextField(null=True)
    note = models.TextField(null=True)
    # True if its subject was erased, in which case a NULL `subject` does not mean "no subject".
    erased = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["family", "subject", "seq"], name="consolidation_scope"),
            models.Index(fields=["state", "free_at"], name="consolidation_state"),
        ]

    @property
    def unfinished(self) -> bool:
        return self.state in UNFINISHED

    @property
    def budget(self) -> int:
        """The most tokens that one prompt may take."""
        return self.context_tokens or self.family.policy.context_tokens


class Step(models.Model):
    """One batch of a run: its input episodes, its model calls, and the proposals that it filed."""

    run = models.ForeignKey(Consolidation, models.CASCADE, related_name="steps")
    stage = models.CharField(max_length=10, null=True)
    # The ids of the patterns that it tried to draft a lesson for.
    patterns = JSONText(default=list)
    # True if the model's answer could not be used, and the run went on without it.
    failed = models.BooleanField(default=False)
    model = models.CharField(max_length=200, null=True)
    tokens = models.PositiveIntegerField(default=0)
    # For each episode: its `id`, whether it was `shortened`, and its `fate`.
    episodes = JSONText(default=list)
    held_back = JSONText(default=list)
    # How many new episodes did not fit in this pass.
    unread = models.PositiveIntegerField(default=0)
    versions = JSONText(default=list)
    proposals = JSONText(default=list)
    # The ids of everything quoted in `words`, so that erasure can find this row.
    holds = JSONText(default=list)
    # The step's text: `calls`, `why` for each episode, and what was `dropped`. Erasure sets it to NULL.
    words = JSONText(null=True)

    class Meta:
        ordering = ["id"]
