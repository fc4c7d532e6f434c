from typing import Annotated, Self

from pydantic import Field, model_validator

from memoryreview.lib import limits
from memoryreview.schemas.base import Input, fault
from memoryreview.schemas.episodes import TaskFamily
from memoryreview.schemas.fields import Flag, Name, Time, at_most, one_of
from memoryreview.vocabulary import MODES, SCHEDULES, STRATEGY_NAMES, Outcome


class Selection(Input):
    """Limits on which episodes a run reads."""

    since: Time | None = None
    until: Time | None = None
    outcome: Outcome | None = None
    episodes: Annotated[list[Name], Field(min_length=1), at_most(limits.SOURCES, "episodes")] | None = Field(
        None, description="Ids or keys. If they are five or fewer, one is enough for a lesson."
    )
    pattern: Name | None = Field(None, description="A pattern's id. Even a small one then gets a lesson.")

    @model_validator(mode="after")
    def _period_runs_forwards(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise fault("This is before the start of the period.", field="until")
        return self


class ConsolidationIn(Selection):
    """A request to consolidate. A field that is left out defaults to the family's policy."""

    family: TaskFamily
    subject: Name | None = Field(
        None, description="Without it, `failures` reads every subject, and others run once for each subject."
    )
    strategy: Annotated[str, one_of(*STRATEGY_NAMES)] | None = None
    mode: Annotated[str, one_of(*MODES)] | None = None
    schedule: Annotated[str, one_of(*SCHEDULES)] | None = None
    accept_cases: Flag = Field(False, description="Make the held-back episodes cases, without review.")


class PatternPatch(Input):
    muted: Flag
