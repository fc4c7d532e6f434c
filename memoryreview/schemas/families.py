from typing import Annotated, Any

from pydantic import Field, model_validator

from memoryreview.lib import limits
from memoryreview.schemas.base import Input
from memoryreview.schemas.fields import (
    LARGEST_NUMBER,
    Flag,
    Fraction,
    Name,
    Number,
    OptionalText,
    PathName,
    one_of,
)
from memoryreview.vocabulary import CHECK_NAMES, MODES, SCHEDULES, STRATEGY_NAMES, TRIGGERS

GRADERS = ("exact", "contains", "regex", "number", "json", "judge", "runner")

Days = Annotated[int, Field(strict=True, ge=0, le=36_500)]


class FamilyName(Input):
    name: PathName


class Policy(Input):
    """How one family is reviewed. In a PATCH, a field left out keeps its value and null resets it."""

    description: OptionalText = Field(None, description="What kind of task this is.")
    budget_tokens: Annotated[int, Field(strict=True, ge=1, le=LARGEST_NUMBER)] = Field(
        limits.DEFAULT_BUDGET_TOKENS, description="The budget that its agents recall with. Previews use it."
    )
    review_days: Annotated[int, Field(strict=True, ge=1, le=3650)] = Field(
        90, description="How far ahead reaffirming puts the next review."
    )

    runner: Annotated[str, one_of("external", "model")] | None = Field(
        None, description="What answers cases in a replay: your own agent, or the server's model."
    )
    runner_version: Name | None = Field(
        None, description="Change it when your agent changes, so that its old answers are not reused."
    )
    instructions: OptionalText = Field(None, description="The model's system prompt, before the memory.")
    grader: Annotated[str, one_of(*GRADERS)] = "exact"
    tolerance: Number = Field(0.0, ge=0, description="For the grader `number`.")
    rubric: OptionalText = Field(None, description="What the judge scores against.")
    repeats: int = Field(1, strict=True, ge=1, le=20, description="Runs of each case in each arm.")
    max_cases: int = Field(50, strict=True, ge=1, le=1000)
    max_guards: int = Field(20, strict=True, ge=0, le=1000)
    concurrency: int = Field(4, strict=True, ge=1, le=32, description="Model calls at once.")
    daily_tokens: int = Field(2_000_000, strict=True, ge=0, le=LARGEST_NUMBER, description="For model calls.")
    share_sources: Flag = Field(
        False, description="Let a replay show one subject's source episodes on another subject's case."
    )
    require_replay: Flag = Field(False, description="Text is served only after a passing replay.")
    second_reviewer: Flag = Field(False, description="Whoever wrote a revision cannot approve it.")
    require_reason: Flag = Field(False, description="An approval needs a reason.")
    checks: dict[
        Annotated[str, one_of(*CHECK_NAMES)], Annotated[str, one_of("off", "info", "warn", "block")]
    ] = Field(
        {}, description="Checks to turn off, or to give another severity. It replaces the whole setting."
    )
    max_pending: int | None = Field(
        None,
        strict=True,
        ge=1,
        le=LARGEST_NUMBER,
        description="How many proposals one token may have waiting.",
    )
    approve_passed: Flag = Field(
        False, description="Approve unattended what passed replay, with guards, none broken and no warning."
    )
    accept_quoted: Flag = Field(
        False,
        description="Accept as tentative a subject's fact or preference that quotes them, with no warning.",
    )
    sample_rate: Fraction = Field(
        0.1, gt=0, description="The share of unattended decisions that is rechecked."
    )

    serve_episodes: Flag = Field(False, description="Let a recall ask for successful episodes, unreviewed.")
    serve_digest: Flag = Field(False, description="Let a recall ask for its subject's recent conversations.")
    watch_days: Days = Field(
        7, description="How often the family's memory is replayed against its baselines. 0 is never."
    )
    unused_days: Days = Field(90, description="A memory unused for so long is rechecked. 0 is never.")
    contradictions: int = Field(
        3, strict=True, ge=0, le=1000, description="So many episodes against a memory recheck it. 0 is never."
    )
    keep_days: Days = Field(
        0, description="Older episodes are pruned, unless cited or held. 0 keeps them all."
    )

    strategy: Annotated[str, one_of(*STRATEGY_NAMES)] = "gated"
    mode: Annotated[str, one_of(*MODES)] = Field(
        "auto", description="`force` is what made agents worse in the paper."
    )
    schedule: Annotated[str, one_of(*SCHEDULES)] = Field("group", description="One pass, or batch by batch.")
    trigger: Annotated[str, one_of(*TRIGGERS)] = Field("manual", description="What starts a consolidation.")
    trigger_after: int | None = Field(
        None,
        strict=True,
        ge=1,
        le=LARGEST_NUMBER,
        description="So many hours (24), episodes (20) or tokens (30,000).",
    )
    batch_episodes: int = Field(20, strict=True, ge=1, le=200, description="The most that one call is shown.")
    context_tokens: int = Field(
        6000, strict=True, ge=500, le=1_000_000, description="For the episodes and memories of one call."
    )
    holdout: Fraction = Field(
        0.2, le=0.9, description="The share of tasks that is never shown, and is suggested as cases."
    )
    queue_limit: int = Field(
        20, strict=True, ge=1, le=10_000, description="Consolidation waits while so many proposals do."
    )

    @property
    def gated(self) -> bool:
        """Whether an edit must be saved, and wait, before it can be approved."""
        return self.require_replay or self.second_reviewer


class PolicyPatch(Policy):
    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        defaults = {name: field.default for name, field in cls.model_fields.items()}
        return {name: defaults.get(name) if value is None else value for name, value in data.items()}
