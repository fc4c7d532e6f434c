"""What a coding agent's hook sends."""

from typing import Annotated, Any, Literal

from pydantic import FailFast, Field

from memoryreview.lib import limits
from memoryreview.schemas.base import Input
from memoryreview.schemas.episodes import TaskFamily
from memoryreview.schemas.fields import AnyText, Name, at_most


class HookRecall(Input):
    prompt: AnyText | None = Field(
        None, description="What the user typed. Null for a recall for the whole session."
    )
    receipt: AnyText | None = None


class TranscriptIn(Input):
    """The lines that a session's transcript has gained."""

    format: Literal["claude-code", "codex", "gemini-cli", "cursor"]
    family: TaskFamily
    session: Name
    offset: int = Field(0, description="The byte of the transcript at which these lines start.")
    lines: Annotated[list[dict[str, Any]], FailFast()]
    recalls: Annotated[list[HookRecall], at_most(limits.BATCH_ITEMS, "recalls")] = []
    interrupted: bool = Field(False, description="Whether the user stopped the last request.")
    metadata: dict[str, Any] = {}
