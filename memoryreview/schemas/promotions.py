"""A memory on its way from one project to another."""

from typing import Annotated, Literal

from pydantic import Field

from memoryreview.lib import limits
from memoryreview.schemas.base import Input
from memoryreview.schemas.episodes import EpisodeIn, TaskFamily
from memoryreview.schemas.fields import Name, Number, OptionalText, Ordinal, PathName, Time, at_most
from memoryreview.schemas.proposals import Wording
from memoryreview.vocabulary import Stance, Status, TrialVerdict

Extent = Literal["quote", "episode"]


class PackIn(Input):
    version: Ordinal = Field(description="The version that you saw.")
    copies: dict[Name, Extent] = Field(
        {}, description="How much of each source to copy, by its episode's id. Of the others, nothing is."
    )


class Outcomes(Input):
    episodes: int
    successes: int
    failures: int


class TrialResult(Input):
    verdict: TrialVerdict
    withheld: bool = Field(description="Whether the trial tried going without the memory.")
    units: int
    interval: Annotated[list[Number], Field(min_length=2, max_length=2)]


class TrackRecord(Input):
    """The evidence that a version had in its own project."""

    project: Name
    memory: Name
    version: Ordinal
    status: Status
    approved_by: Name
    approved_at: Time
    verdict: Name
    sources: Outcomes
    served: Outcomes
    trial: TrialResult | None = None


class CopiedSource(Input):
    episode: EpisodeIn
    stance: Stance = Stance.SUPPORTS
    quote: OptionalText = None


class Parcel(Input):
    """All that a promotion takes along."""

    identity: Name = Field(description="The memory's id in the project where it was first written.")
    merges: Annotated[list[Name], at_most(limits.TARGETS, "merges")] = Field(
        [], description="The identities of the memories that were merged into it."
    )
    family: PathName
    learnt_in: TaskFamily | None = Field(None, description='For the family "*": that of its first source.')
    subject: Name | None = None
    wording: Wording
    record: TrackRecord
    sources: Annotated[list[CopiedSource], at_most(limits.SOURCES - 1, "sources")] = []
