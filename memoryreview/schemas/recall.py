from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from memoryreview.lib import limits
from memoryreview.lib.text.cleaning import is_blank
from memoryreview.schemas.base import Input, fault
from memoryreview.schemas.fields import AnyText, AsOf, Flag, Name, Number, PathName


class RecallIn(Input):
    """Only `family` is needed."""

    family: PathName
    query: AnyText = Field("", description="The task at hand. Memories that match it come first.")
    subject: Name | None = None
    session: Name | None = Field(None, description="Adds this token's notes from that session.")
    limit: int = Field(limits.RECALL_ITEMS, strict=True, ge=1, le=limits.RECALL_ITEMS)
    budget_tokens: Number = Field(limits.DEFAULT_BUDGET_TOKENS, gt=0)
    as_of: AsOf | None = Field(None, description="An audit sequence number or a time. For people only.")
    profile: dict[str, Any] = Field(
        default_factory=dict, description="What you know of the user. It goes in the prompt as given."
    )
    session_metadata: dict[str, Any] = Field(
        default_factory=dict, description="The device, the place and the like. Likewise."
    )
    digest: Flag = Field(False, description="Add the subject's recent conversations. Needs `serve_digest`.")
    examples: int = Field(
        0,
        strict=True,
        ge=0,
        le=limits.RECALL_ITEMS,
        description="Add up to so many similar successes. Needs `serve_episodes`.",
    )
    episodes_only: Flag = Field(
        False, description="Similar successes in place of memory: the control. Likewise."
    )
    two_stage: Flag = Field(
        False, description="Have the server's model keep only what would change the answer."
    )

    @property
    def is_plain(self) -> bool:
        """Whether the request asks for memories alone."""
        extras = (
            self.profile,
            self.session_metadata,
            self.digest,
            self.examples,
            self.episodes_only,
            self.two_stage,
        )
        return not (self.session or any(extras))

    @model_validator(mode="after")
    def _options_fit(self) -> Self:
        if self.digest and self.subject is None:
            raise fault("A digest is of one subject's conversations. Name the subject.", field="digest")
        if self.two_stage and (self.episodes_only or not self.query.strip()):
            raise fault(
                "This chooses among memories for a query. Give one, without episodes_only.", field="two_stage"
            )
        if self.as_of is not None and (self.digest or self.examples or self.episodes_only or self.two_stage):
            raise fault("The past is read without digests, examples or a model.", field="as_of")
        return self


def _has_words(task: str) -> str:
    if is_blank(task):
        raise fault("This cannot be blank.")
    return task


class RouteIn(Input):
    # As long as an episode's task may be, which is longer than a memory's text.
    task: Annotated[AnyText, AfterValidator(_has_words)] = Field(description="The task at hand.")
