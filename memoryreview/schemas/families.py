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


SettleMinutes = Annotated[int, Field(strict=True, ge=0, le=14 * 24 * 60)]


class Policy(Input):
    """How one family is reviewed. In a PATCH, a field left out keeps its value and null resets it."""

    description: OptionalText = Field(
        None,
        title="What kind of task this is",
        description="A line that tells reviewers what this family is for.",
    )
    budget_tokens: Annotated[int, Field(strict=True, ge=1, le=LARGEST_NUMBER)] = Field(
        limits.DEFAULT_BUDGET_TOKENS,
        title="Budget in tokens",
        description="The `budget_tokens` that your agents send with a recall, which previews and replays "
        "assume.",
    )
    review_days: Annotated[int, Field(strict=True, ge=1, le=3650)] = Field(
        90,
        title="Days between reviews",
        description="How far ahead reaffirming a memory sets its next review.",
    )

    runner: Annotated[str, one_of("external", "model")] | None = Field(
        None,
        title="Runner",
        description="What answers the test cases in a replay: your own agent, or the server's model.",
    )
    step_cases: Flag = Field(
        False,
        title="Replay on recorded steps",
        description="A proposal that cites failing steps is replayed on the same step of other episodes, "
        "whose conversations go to the runner.",
    )
    runner_version: Name | None = Field(
        None,
        title="Your agent's version",
        description="Change this when your agent changes, so that its old answers are not reused.",
    )
    instructions: OptionalText = Field(
        None,
        title="The model's instructions",
        description="The system prompt for the server's model, which the memory is added to.",
    )
    grader: Annotated[str, one_of(*GRADERS)] = Field(
        "exact", title="Grader", description="How an answer in a replay is scored."
    )
    tolerance: Number = Field(
        0.0,
        ge=0,
        title="Tolerance for numbers",
        description="How far an answer may be from the expected one under the `number` grader.",
    )
    rubric: OptionalText = Field(
        None,
        title="The judge's rubric",
        description="What a judge model scores against, also for any case with no expected answer.",
    )
    repeats: int = Field(
        1,
        strict=True,
        ge=1,
        le=20,
        title="Repeats of each case",
        description="How many times a case is run in each arm (each memory setup that is compared).",
    )
    max_cases: int = Field(
        50,
        strict=True,
        ge=1,
        le=1000,
        title="Maximum cases",
        description="The most test cases that one replay uses.",
    )
    max_guards: int = Field(
        20,
        strict=True,
        ge=0,
        le=1000,
        title="Maximum guards",
        description="The most guards (cases that a change should leave alone) that one replay uses.",
    )
    concurrency: int = Field(
        4,
        strict=True,
        ge=1,
        le=32,
        title="Concurrent model calls",
        description="How many model calls a replay or a diagnosis of failures makes at once.",
    )
    daily_tokens: int = Field(
        2_000_000,
        strict=True,
        ge=0,
        le=LARGEST_NUMBER,
        title="Model tokens a day",
        description="This family's daily cap on model tokens, at which replays and second opinions pause.",
    )
    share_sources: Flag = Field(
        False,
        title="Share source episodes between subjects in replays",
        description="Lets a replay show one subject's source episodes on another subject's case.",
    )
    require_replay: Flag = Field(
        False,
        title="Require a passing replay",
        description="Text is served only after a replay passes, or ties with fewer tokens.",
    )
    second_reviewer: Flag = Field(
        False, title="Require a second reviewer", description="Whoever wrote a revision cannot approve it."
    )
    require_reason: Flag = Field(
        False,
        title="Require a reason for each approval",
        description="The reviewer must say why, and the reason is kept with the decision.",
    )
    checks: dict[
        Annotated[str, one_of(*CHECK_NAMES)], Annotated[str, one_of("off", "info", "warn", "block")]
    ] = Field(
        {},
        title="Checks",
        description="The checks to turn off or give another severity, which a PATCH replaces as a whole.",
    )
    second_opinions: int = Field(
        100,
        strict=True,
        ge=0,
        le=10_000,
        title="Second opinions a day",
        description="How many new revisions the server's model reads unasked each day. 0 turns second "
        "opinions off.",
    )
    max_pending: int | None = Field(
        None,
        strict=True,
        ge=1,
        le=LARGEST_NUMBER,
        title="Maximum waiting proposals per token",
        description="How many proposals one token may have waiting, with no limit if unset.",
    )
    approve_passed: Flag = Field(
        False,
        title="Approve proposals that pass replay",
        description="Approves a proposal with no reviewer if its replay passed with guards, broke no case, "
        "and no check warns.",
    )
    auto_trial: Flag = Field(
        False,
        title="Try proposals live",
        description="Serves a shared proposal to half of the traffic with no reviewer, if no check "
        "warns and no replay failed.",
    )
    approve_better: Flag = Field(
        False,
        title="Approve proposals that do better in a live trial",
        description="Approves a proposal with no reviewer if its trial ended as better, and no check warns. "
        "Your agents' tokens report the outcomes that decide this.",
    )
    settle_minutes: SettleMinutes = Field(
        0,
        title="Minutes before a trial counts a result",
        description="A counted result never changes. Raise this if feedback corrects outcomes later.",
    )
    accept_quoted: Flag = Field(
        False,
        title="Accept a subject's own words as tentative",
        description="Accepts a fact or preference that quotes its subject (the end user), if no check warns.",
    )
    sample_rate: Fraction = Field(
        0.1,
        gt=0,
        title="Share of automatic approvals to recheck",
        description="The share of automatic approvals that a reviewer is asked to recheck, where 0.1 is one "
        "in ten.",
    )

    serve_episodes: Flag = Field(
        False,
        title="Let agents ask for similar successful episodes",
        description="Lets a recall return unreviewed episodes, though a subject's episode goes only to that "
        "subject.",
    )
    serve_digest: Flag = Field(
        False,
        title="Let agents ask for a digest of a subject's recent conversations",
        description="Lets a recall return the time and the user's opening words of each recent conversation.",
    )
    watch_days: Days = Field(
        7,
        title="Days between measurements",
        description="How often the family's memory is replayed against its baselines, or 0 for never.",
    )
    unused_days: Days = Field(
        90,
        title="Days unused before a recheck",
        description="A memory that no episode has used for this many days is rechecked, or never if 0.",
    )
    contradictions: int = Field(
        3,
        strict=True,
        ge=0,
        le=1000,
        title="Contradictions before a recheck",
        description="A memory that this many episodes contradict is rechecked, or never if 0.",
    )
    keep_days: Days = Field(
        0,
        title="Days to keep episodes",
        description="Older episodes are deleted for good unless they are cited or on hold, and 0 keeps them "
        "all.",
    )

    strategy: Annotated[str, one_of(*STRATEGY_NAMES)] = Field(
        "gated",
        title="Strategy",
        description="The method that consolidation uses to draft proposals from episodes. "
        "Learning from failures does not depend on it.",
    )
    mode: Annotated[str, one_of(*MODES)] = Field(
        "auto",
        title="Mode",
        description="Whether the strategy decides when to write a lesson, must write one (which can make "
        "agents worse), or only keeps episodes.",
    )
    schedule: Annotated[str, one_of(*SCHEDULES)] = Field(
        "group",
        title="Schedule",
        description="Whether a consolidation reads its episodes in one pass or batch by batch.",
    )
    trigger: Annotated[str, one_of(*TRIGGERS)] = Field(
        "manual", title="Trigger", description="What starts a consolidation."
    )
    trigger_after: int | None = Field(
        None,
        strict=True,
        ge=1,
        le=LARGEST_NUMBER,
        title="Trigger threshold",
        description="How many hours, episodes or tokens start a consolidation: 24, 20 or 30,000 if unset.",
    )
    batch_episodes: int = Field(
        20,
        strict=True,
        ge=1,
        le=200,
        title="Episodes per model call",
        description="The most episodes that one model call is shown.",
    )
    context_tokens: int = Field(
        100_000,
        strict=True,
        ge=500,
        le=1_000_000,
        title="Tokens per model call",
        description="The token budget for one prompt when drafting, which a run lowers by itself if the "
        "model refuses a prompt as too long.",
    )
    holdout: float = Field(
        0.2,
        strict=True,
        ge=0,
        le=0.9,
        title="Share of tasks held out",
        description="The share of tasks that consolidation never sees, which are suggested as test cases.",
    )
    queue_limit: int = Field(
        20,
        strict=True,
        ge=1,
        le=10_000,
        title="Queue limit",
        description="Consolidation pauses while this many proposals are waiting.",
    )

    @property
    def gated(self) -> bool:
        """Whether an edit must be saved first, to wait for a replay or a second reviewer."""
        return self.require_replay or self.second_reviewer


class PolicyPatch(Policy):
    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        defaults = {name: field.default for name, field in cls.model_fields.items()}
        return {name: defaults.get(name) if value is None else value for name, value in data.items()}
