from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, model_validator

from memoryreview.lib import limits
from memoryreview.lib.text.cleaning import canonical, digest
from memoryreview.lib.text.conversation import first_user_text
from memoryreview.schemas.base import Input, fault
from memoryreview.schemas.episodes import Messages, TaskFamily, Tools
from memoryreview.schemas.fields import AnyText, Flag, Fraction, Name, Ordinal, Text, at_most

Tags = Annotated[list[Name], at_most(limits.TAGS, "tags")]


class CaseIn(Input):
    """A task to try memory on. It needs `family`, and `task` or `messages`."""

    key: Name | None = Field(None, description="Your own id, unique in the family.")
    family: TaskFamily
    subject: Name | None = None
    task: AnyText | None = Field(None, description="Defaults to the first user message.")
    messages: Messages = Field([], description="The conversation so far, with its recorded tool results.")
    tools: Tools = Field([], description="The tools on offer, in OpenAI's or Anthropic's form.")
    metadata: dict[str, Any] = Field({}, description="Anything else that your runner needs.")
    expected: Any = Field(None, description="Without it, the runner or a judge gives the score.")
    tags: Tags = []
    guard: Flag = Field(False, description="A case that new memory should leave as it is.")

    @cached_property
    def stated_task(self) -> str:
        return self.task if self.task and self.task.strip() else first_user_text(self.messages)

    @cached_property
    def digest(self) -> str:
        # Stored digests from before these two fields must still match.
        unused = {name for name in ("tools", "metadata") if not getattr(self, name)}
        return digest(
            self.model_dump(exclude=unused) | {"task": self.stated_task, "tags": sorted(set(self.tags))}
        )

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
    tools: Tools = []
    metadata: dict[str, Any] = {}
    expected: Any = None
    tags: Tags | None = None
    guard: Flag | None = None


class CaseBatchIn(Input):
    items: Annotated[list[CaseIn], at_most(limits.BATCH_ITEMS, "items")]


class ReplayIn(Input):
    tags: Tags | None = Field(None, description="The cases in scope; the rest are guards. [] is all of them.")


class RunClaimIn(Input):
    limit: int = Field(1, strict=True, ge=1, le=limits.BATCH_ITEMS)


class RenewIn(Input):
    ids: Annotated[list[Name], at_most(limits.BATCH_ITEMS, "ids")]


class ToolCallIn(Input):
    name: Name
    arguments: dict[str, Any] | AnyText = Field({}, description="An object, or its JSON as text.")

    @model_validator(mode="before")
    @classmethod
    def _is_a_call(cls, given: Any) -> Any:
        """OpenAI's form, which wraps the call in `function`, is read too."""
        call = given.get("function", given) if isinstance(given, dict) else given
        if isinstance(call, dict) and not isinstance(call.get("arguments", {}), dict | str):
            raise fault("A call's arguments are an object, or its JSON as text.")
        return call


class ResultIn(Input):
    """An `output` or `tool_calls`, and maybe a `score`; or an `error`, which is retried and not scored."""

    output: Text | None = None
    tool_calls: Annotated[list[ToolCallIn], at_most(limits.TOOL_CALLS, "tool calls")] = []
    score: Fraction | None = None
    error: Text | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if self.error is not None and self.model_fields_set != {"error"}:
            raise fault("An error comes without an output or a score.", field="error")
        if not self.model_fields_set:
            raise fault("Give an output or tool calls, or an error.", field="output")
        return self


class Move(BaseModel, frozen=True):
    """What an agent does in one turn."""

    text: str = ""
    # Each has a `name` and `arguments`.
    tool_calls: list[dict[str, Any]] = []


class AcceptedCall(BaseModel, frozen=True):
    name: str
    arguments: dict[str, Any]
    # The paths of the arguments that a call must get right, such as `payments[].amount`.
    matters: list[str]


class RecordedStep(BaseModel, frozen=True):
    """What really happened where a step case ends."""

    # The position in the episode's turns.
    position: int
    move: Move
    # The call in that move that the case is about, if any.
    call: dict[str, Any] | None = None
    # The tool's error or the diagnosed mistake. None for a guard.
    fault: str | None = None
    # The calls that score 1 with no judge.
    accepted: list[AcceptedCall] = []
    tools_inferred: bool = False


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
