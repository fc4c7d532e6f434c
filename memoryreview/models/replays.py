from functools import cached_property
from typing import cast

from django.db import models
from django.db.models import Q

from memoryreview.lib.text.budget import clip
from memoryreview.models.fields import JSONText, choices
from memoryreview.models.proposals import Proposal
from memoryreview.models.sealed import Sealed
from memoryreview.schemas.replays import Move, Plan, RecordedStep
from memoryreview.vocabulary import PASSING, UNFINISHED, Progress, Result


class Case(Sealed):
    """A test task for replays. Results refer to the row, so an edit marks it removed and adds another."""

    private = (
        *("key", "subject", "digest", "task_digest", "tags", "task"),
        *("expected", "messages", "tools", "metadata", "step"),
    )
    mutable = ("removed",)
    # Large columns that lists defer.
    bulky = ("messages", "tools", "metadata")

    id = models.CharField(primary_key=True, max_length=32)
    family = models.ForeignKey("memoryreview.Family", models.CASCADE, related_name="cases")
    episode = models.ForeignKey("memoryreview.Episode", models.RESTRICT, null=True, related_name="cases")
    # Both are NULL until it is edited: the id of its first row, and how many edits it has had.
    original = models.CharField(max_length=32, null=True)
    edits = models.PositiveIntegerField(null=True)
    guard = models.BooleanField(default=False)
    removed = models.BooleanField(default=False)
    key = models.CharField(max_length=200, null=True)
    subject = models.CharField(max_length=200, null=True)
    digest = models.CharField(max_length=64, null=True)
    task_digest = models.CharField(max_length=64, null=True)
    tags = JSONText(null=True)
    task = models.TextField(null=True)
    expected = JSONText(null=True)
    messages = JSONText(null=True)
    tools = JSONText(null=True)
    metadata = JSONText(null=True)
    # A `RecordedStep`, if a replay cut this case from its episode. NULL if a person added it.
    step = JSONText(null=True)

    class Meta(Sealed.Meta):
        constraints = [
            models.UniqueConstraint(fields=["family", "key"], condition=Q(removed=False), name="case_key"),
            models.UniqueConstraint(
                fields=["family", "digest"], condition=Q(removed=False), name="case_digest"
            ),
        ]
        indexes = [
            *Sealed.Meta.indexes,
            models.Index(fields=["original"], condition=Q(original__isnull=False), name="case_original"),
        ]

    @property
    def public_id(self) -> str:
        """The id that the API shows, which stays the same across edits."""
        return self.original or self.id

    @cached_property
    def recorded(self) -> RecordedStep | None:
        return RecordedStep.model_validate(self.step) if self.step else None

    @property
    def revision(self) -> int:
        return (self.edits or 0) + 1

    @property
    def label(self) -> str:
        return self.key or f"“{clip(' '.join((self.task or self.public_id).split()), 25)}”"


class Replay(Sealed):
    """One revision, tested on one set of cases. A replay with no proposal holds the runs of a study."""

    private = ("mark", "tags")
    mutable = ("state", "asked", "frozen", "at_least", "verdict", "summary", "error", "recorded", "spoiled")

    id = models.CharField(primary_key=True, max_length=32)
    family = models.ForeignKey("memoryreview.Family", models.CASCADE, related_name="replays", db_index=False)
    proposal = models.ForeignKey("memoryreview.Proposal", models.CASCADE, null=True, related_name="replays")
    revision = models.ForeignKey("memoryreview.Revision", models.CASCADE, null=True, related_name="replays")
    # A fingerprint of the text, so that a failed verdict also applies when the same text is proposed again.
    mark = models.CharField(max_length=64, null=True, db_index=True)
    tags = JSONText(null=True)

    state = models.CharField(max_length=8, choices=choices(Progress), default=Progress.QUEUED)
    # True if a reviewer requested it. Such replays run before automatic ones.
    asked = models.BooleanField(default=False)
    # The `Plan`, fixed when the replay starts running.
    frozen = JSONText(null=True)
    # The fewest cases to run before stopping at a verdict. "Run more" raises it.
    at_least = models.PositiveIntegerField(default=0)
    verdict = models.CharField(max_length=14, choices=choices(Result), null=True)
    summary = JSONText(null=True)
    error = models.TextField(null=True)
    # Its answers were played back from a recording, as the demo's are.
    recorded = models.BooleanField(default=False)
    # Some of its prompts or cases were erased, so it cannot continue. Its scores remain valid.
    spoiled = models.BooleanField(default=False)

    class Meta(Sealed.Meta):
        indexes = [*Sealed.Meta.indexes, models.Index(fields=["state", "family"], name="replay_state")]
        constraints = [
            models.UniqueConstraint(
                fields=["family"], condition=Q(state="running"), name="one_running_replay"
            )
        ]

    @cached_property
    def plan(self) -> Plan:
        return Plan.model_validate(self.frozen)

    @property
    def its_proposal(self) -> Proposal:
        """The proposal, typed as not None, for code that never handles a study's replay."""
        return cast(Proposal, self.proposal)

    @property
    def unfinished(self) -> bool:
        return self.state in UNFINISHED

    @property
    def passed(self) -> bool:
        return self.state == Progress.DONE and self.verdict in PASSING


class Verdict(Sealed):
    """How a replay ended. Running more cases adds another."""

    replay = models.ForeignKey(Replay, models.CASCADE, related_name="verdicts")
    result = models.CharField(max_length=14, choices=choices(Result))
    summary = JSONText()


class Prompt(models.Model):
    """The memory text given to a run, stored once however many runs share it."""

    family = models.ForeignKey("memoryreview.Family", models.CASCADE, related_name="+")
    # Erasure sets the digest and the text to NULL.
    digest = models.CharField(max_length=64, null=True, unique=True)
    # The ids of the versions, revisions and episodes that it quotes, so that erasure can find it.
    holds = JSONText(default=list)
    text = models.TextField(null=True)


class Trial(models.Model):
    """One case in a replay's planned order."""

    replay = models.ForeignKey(Replay, models.CASCADE, related_name="trials", db_index=False)
    case = models.ForeignKey(Case, models.CASCADE, related_name="trials")
    position = models.PositiveIntegerField()
    guard = models.BooleanField()
    # An earlier replay has already used this case.
    reused = models.BooleanField()
    # For each arm: its `prompt`, its `tokens`, and the tokens in which it `differs` from the candidate.
    # A study has no candidate, and adds an arm for each memory state as it comes to need it.
    arms = JSONText()
    # For each arm, the ids of its runs. NULL until its batch begins.
    runs = JSONText(null=True)

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["replay", "case"], name="one_trial_of_a_case")]


class Run(models.Model):
    """One answer to one case under one prompt. Arms and replays with the same inputs share it."""

    id = models.CharField(primary_key=True, max_length=32)
    # A digest of all that could change the answer or its score.
    key = models.CharField(max_length=64, unique=True)
    # The replay that last needed it.
    replay = models.ForeignKey(Replay, models.CASCADE, related_name="runs", db_index=False)
    case = models.ForeignKey(Case, models.CASCADE, related_name="runs")
    prompt = models.ForeignKey(Prompt, models.CASCADE, related_name="runs")
    state = models.CharField(max_length=8, choices=choices(Progress), default=Progress.QUEUED)
    # It has its output, and waits for the judge.
    answered = models.BooleanField(default=False)
    # When it may next be handed out: the end of a lease, or of a pause after an error.
    free_at = models.DateTimeField()
    attempts = models.PositiveSmallIntegerField(default=0)
    score = models.FloatField(null=True)
    output = models.TextField(null=True)
    tool_calls = JSONText(null=True)
    remark = models.TextField(null=True)

    class Meta:
        indexes = [models.Index(fields=["replay", "state"], name="run_state")]

    @property
    def move(self) -> Move:
        return Move(text=self.output or "", tool_calls=self.tool_calls or [])


class Spend(models.Model):
    """A family's model calls and tokens on one UTC day."""

    family = models.ForeignKey("memoryreview.Family", models.CASCADE, related_name="+", db_index=False)
    day = models.DateField()
    calls = models.PositiveIntegerField(default=0)
    tokens = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["family", "day"], name="one_spend_a_day")]
