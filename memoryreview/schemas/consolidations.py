from typing import Annotated

from pydantic import Field

from memoryreview.schemas.base import Input
from memoryreview.schemas.episodes import TaskFamily
from memoryreview.schemas.fields import Flag, Name, one_of
from memoryreview.vocabulary import MODES, SCHEDULES, STRATEGY_NAMES


class ConsolidationIn(Input):
    """What is left out follows the family's policy."""

    family: TaskFamily
    subject: Name | None = Field(None, description="Without it, one run for each subject with new episodes.")
    strategy: Annotated[str, one_of(*STRATEGY_NAMES)] | None = None
    mode: Annotated[str, one_of(*MODES)] | None = None
    schedule: Annotated[str, one_of(*SCHEDULES)] | None = None
    accept_cases: Flag = Field(False, description="Accept the held-back episodes as cases, unseen.")
