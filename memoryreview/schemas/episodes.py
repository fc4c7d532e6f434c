from functools import cached_property
from hashlib import sha256
from typing import Annotated, Any, Self

from pydantic import AfterValidator, FailFast, Field, model_validator

from memoryreview.lib import limits
from memoryreview.lib.text.cleaning import canonical, is_blank
from memoryreview.lib.text.conversation import first_user_text
from memoryreview.schemas.base import Input, fault
from memoryreview.schemas.fields import AnyText, Name, Number, PathName, Text, Time, at_most
from memoryreview.vocabulary import EVERY_FAMILY, Origin, Outcome

_EVIDENCE = "What the outcome rests on, such as a test run. Unlike feedback, no lesson is drawn from it."


def _has_role(message: dict[str, Any]) -> dict[str, Any]:
    # Items of OpenAI's Responses API have a type in place of a role.
    if not isinstance(message.get("role", message.get("type")), str):
        raise fault("Each message needs a role.", field="role")
    return message


def _one_family(name: str) -> str:
    if name == EVERY_FAMILY:
        raise fault('"*" is only for the memories of a subject. Name the kind of task.')
    return name


# Stops at the first fault: reporting millions of them would take gigabytes.
Messages = Annotated[list[Annotated[dict[str, Any], AfterValidator(_has_role)]], FailFast()]
Tools = Annotated[list[dict[str, Any]], FailFast()]
TaskFamily = Annotated[PathName, AfterValidator(_one_family)]


class TaskFamilyName(Input):
    family: TaskFamily


class EpisodeIn(Input):
    """One raw trajectory or conversation. It needs `family`, and `task` or `messages`."""

    key: Name | None = Field(None, description="Your own id, unique in the project. It makes retries safe.")
    family: TaskFamily
    subject: Name | None = Field(None, description="The end user whom this is about.")
    session: Name | None = None
    task: AnyText | None = Field(None, description="Defaults to the first user message.")
    messages: Messages = Field([], description="OpenAI or Anthropic messages, as the agent has them.")
    tools: Tools = Field(
        [], description="The definitions of the agent's tools, in OpenAI's or Anthropic's form."
    )
    outcome: Outcome = Outcome.UNKNOWN
    score: Number | None = None
    expected: Any = None
    feedback: AnyText | None = None
    evidence: Text | None = Field(None, description=_EVIDENCE)
    receipt: AnyText | None = Field(None, description="From the recall that came before this episode.")
    occurred_at: Time | None = None
    metadata: dict[str, Any] = {}
    origin: Origin | None = Field(
        None, description="Marks what only stands in for an episode, as in an export."
    )

    @cached_property
    def stated_task(self) -> str:
        return self.task if self.task and not is_blank(self.task) else first_user_text(self.messages)

    @cached_property
    def digest(self) -> str:
        """A digest that is equal for equal content, however it was formatted.

        It leaves out `tools`, so that a file that was imported without them is not imported twice.
        """
        content = {name: getattr(self, name) for name in EpisodeIn.model_fields if name != "tools"}
        content["task"] = self.stated_task
        content["occurred_at"] = self.occurred_at and self.occurred_at.isoformat()
        encoded = canonical({name: value for name, value in content.items() if value is not None})
        defaulted = 0 if self.task else len(self.stated_task.encode())
        tools = len(canonical(self.tools)) if self.tools else 0
        if len(encoded) + tools - defaulted > limits.EPISODE_BYTES:
            raise fault(f"The episode is larger than {limits.EPISODE_BYTES // limits.MB} MB.", too_large=True)
        return sha256(encoded).hexdigest()

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if not self.messages and not self.stated_task:
            raise fault("An episode needs a task or messages.", field="task")
        _ = self.digest
        return self


class EpisodeBatchIn(Input):
    items: Annotated[list[EpisodeIn], at_most(limits.BATCH_ITEMS, "items")]


class FeedbackIn(Input):
    """What was learnt about an episode after it was recorded."""

    outcome: Outcome | None = None
    score: Number | None = None
    feedback: Text | None = None
    evidence: Text | None = Field(None, description=_EVIDENCE)

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_fields_set - {"session"}:
            raise fault("Give an outcome, a score or feedback.")
        return self


class SessionFeedbackIn(FeedbackIn):
    """What was learnt about a whole session, such as by CI."""

    session: Name
