"""Query strings for lists."""

from typing import Any

from pydantic import Field, model_validator

from memoryreview.lib import limits
from memoryreview.schemas.base import Input
from memoryreview.schemas.fields import LARGEST_NUMBER, AnyText, AsOf, Name, PathName, Time
from memoryreview.vocabulary import Op, Outcome, State, Status, TrialState


class Filter(Input):
    @model_validator(mode="before")
    @classmethod
    def _drop_empty(cls, data: Any) -> Any:
        """Ignore blank values such as `?family=`, which a form sends for an empty field."""
        return {key: value for key, value in data.items() if value != ""} if isinstance(data, dict) else data


class Page(Filter):
    limit: int = Field(50, ge=1, le=limits.PAGE_ITEMS)
    cursor: AnyText | None = Field(None, description="The `next` of the previous page.")


class EpisodeFilter(Page):
    family: PathName | None = None
    subject: Name | None = None
    key: Name | None = None
    session: Name | None = None
    outcome: Outcome | None = None
    archived: bool | None = None
    held: bool | None = None
    q: AnyText | None = Field(None, description="Words that must all occur, in any case.")
    since: Time | None = None
    until: Time | None = None


class ProposalFilter(Page):
    state: State | None = None
    family: PathName | None = None
    op: Op | None = None
    q: AnyText | None = Field(None, description="Words that must all occur. For people only.")


class MemoryLookup(Filter):
    subject: Name | None = Field(None, description="An agent sees a subject's memory only by naming them.")


class MemoryFilter(Page, MemoryLookup):
    family: PathName | None = None
    status: Status | None = None
    q: AnyText | None = Field(None, description="Words that must all occur in the current version.")
    as_of: AsOf | None = Field(None, description="An audit sequence number or a time. For people only.")


class CaseFilter(Page):
    family: PathName | None = None


class PatternFilter(Page):
    muted: bool = Field(False, description="List the muted patterns instead.")


class EventFilter(Page):
    actor: AnyText | None = None
    action: Name | None = None
    family: PathName | None = None
    target: Name | None = None
    since: Time | None = None
    until: Time | None = None


class Span(Filter):
    """Two points in a family's history. Each is an audit sequence number or a time."""

    start: AsOf = Field(0, description="Defaults to the beginning.")
    end: AsOf | None = Field(None, description="Defaults to now. It may lie before `start`.")


class VersionLookup(Filter):
    version: int | None = Field(None, ge=1, le=LARGEST_NUMBER, description="Defaults to the current one.")


class ReachFilter(Page, VersionLookup):
    outcome: Outcome | None = None


class TrialFilter(Page):
    family: Name | None = None
    state: TrialState | None = None
