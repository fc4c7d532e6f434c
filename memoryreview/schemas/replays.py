from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, model_validator

from memoryreview.lib import limits
from memoryreview.lib.text.cleaning import canonical, digest
from memoryreview.lib.text.conversation import first_user_text
from memoryreview.schemas.base import Input, fault
from memoryreview.schemas.episodes import Messages, TaskFamily
from memoryreview.schemas.fields import AnyText, Flag, Fraction, Name, Ordinal, Text, at_most

Tags = Annotated[list[Name], at_most(limits.TAGS, "tags")]


class CaseIn(Input):
    """A task to try memory on. It needs `family`, and `task` or `messages`."""

    key: Name | None = Field(None, description="Your own id, unique in the family.")
    family: TaskFamily
    subject: Name | None = None
    task: AnyText | None = Field(None, description="Defaults to the first user message.")
    messages: Messages = Field([], description="The conversation so far, with its recorded tool results.")
    expected: Any = Field(None, description="Without it, the runner or a judge gives the score.")
    tags: Tags = []
    guard: Flag = Field(False, description="A case that new memory should leave as it is.")

    @cached_property
    def stated_task(self) -> str:
        return self.task if self.task and self.task.strip() else first_user_text(self.messages)

    @cached_property
    def digest(self) -> str:
        return digest(self.model_dump() | {"task": self.stated_task, "tags": sorted(set(self.tags))})

    @model_validator(mode="after")
    def _has_a_task(self) -> Self:
        if not self.stated_task:
            raise fault("A case needs a task, or messages with one from the user.", field="task")
        if len(canonical(self.model_dump())) > limits.EPISODE_BYTES:
            raise fault(f"The case is larger than {limits.EPISODE_BYTES // limits.MB} MB.", too_large=True)
        return self


class CasePatch(Input):
    """A field that is left out keeps its value. Null clears `key`, `subject` and `expected`."""

    clearable = frozenset({"key", "subject", "expected"})

    revision: Ordinal | None = Field(None, description="The revision that you saw. 409 if it has changed.")
    key: Name | None = None
    family: TaskFamily | None = None
    subject: Name | None = None
    task: AnyText | None = None
    messages: Messages = []
    expected: Any = None
    tags: Tags | None = None
    guard: Flag | None = None


class CaseBatchIn(Input):
    items: Annotated[list[CaseIn], at_most(limits.BATCH_ITEMS, "items")]


class ReplayIn(Input):
    tags: Tags | None = Field(None, description="The cases in scope; the rest are guards. [] is all of them.")


class ClaimIn(Input):
    limit: int = Field(1, strict=True, ge=1, le=limits.BATCH_ITEMS)


class RenewIn(Input):
    ids: Annotated[list[Name], at_most(limits.BATCH_ITEMS, "ids")]


class ResultIn(Input):
    """An `output`, with or without its `score`; or an `error`, which is retried and never scored."""

    output: Text | None = None
    score: Fraction | None = None
    error: Text | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if self.error is not None and self.model_fields_set != {"error"}:
            raise fault("An error comes without an output or a score.", field="error")
        if not self.model_fields_set:
            raise fault("Give an output, or an error.", field="output")
        return self


class Method(BaseModel, frozen=True):
    """How answers are obtained and scored. Runs are shared only where all of this is equal."""

    runner: str
    runner_version: str | None
    model: str | None
    instructions: str | None
    grader: str
    tolerance: float
    judge: str | None
    rubric: str | None
    effort: str | None = None


class Plan(BaseModel, frozen=True):
    method: Method
    repeats: int
    attempt: int
    bar: float
    # The end of the log when the prompts were made.
    seq: int
    # With hybrid recall, the embedding model that ranked the memories.
    embedder: str | None = None
