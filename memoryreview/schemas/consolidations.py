from typing import Annotated

from pydantic import Field

from memoryreview.schemas.base import Input
from memoryreview.schemas.episodes import TaskFamily
from memoryreview.schemas.fields import Flag, Name, one_of
from memoryreview.vocabulary import MODES, SCHEDULES, STRATEGY_NAMES


class ConsolidationIn(Input):
    """A request to consolidate. A field that is left out defaults to the family's policy."""

    family: TaskFamily
    subject: Name | None = Field(None, description="Without it, one run for each subject with new episodes.")
    strategy: Annotated[str, one_of(*STRATEGY_NAMES)] | None = None
    mode: Annotated[str, one_of(*MODES)] | None = None
    schedule: Annotated[str, one_of(*SCHEDULES)] | None = None
    accept_cases: Flag = Field(False, description="Make the held-back episodes cases, without review.")
