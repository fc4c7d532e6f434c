"""Study requests and results. A result holds only ids and numbers, so erasure need not touch it."""

from enum import StrEnum
from typing import Self

from pydantic import BaseModel, Field, model_validator

from memoryreview.schemas.base import Input, fault
from memoryreview.schemas.fields import AsOf, PathName
from memoryreview.schemas.filters import Page


class StudyKind(StrEnum):
    CURVE = "curve"
    BISECT = "bisect"
    LEAVE_ONE_OUT = "leave_one_out"


class Trigger(StrEnum):
    ASKED = "asked"
    SCHEDULE = "schedule"
    # The success rate of live episodes fell.
    OUTCOMES = "outcomes"
    # Memory changed while an alarm was open.
    CHANGE = "change"


class Conclusion(StrEnum):
    CULPRIT = "culprit"
    GRADUAL = "gradual"
    THIN = "thin"
    NO_DECLINE = "no_decline"


class Yardstick(StrEnum):
    """What a family's memory must not fall below."""

    PEAK = "peak"
    NONE = "none"
    EPISODIC = "episodic"


class StudyIn(Input):
    family: PathName
    kind: StudyKind = StudyKind.BISECT
    good: AsOf | None = Field(None, description="Where a bisect starts: an audit sequence number or a time.")
    bad: AsOf | None = Field(None, description="Where a bisect ends. Defaults to now.")

    @model_validator(mode="after")
    def _only_a_bisect_has_ends(self) -> Self:
        for name in ("good", "bad"):
            if self.kind != StudyKind.BISECT and getattr(self, name) is not None:
                raise fault("Only a bisect runs between two points.", field=name)
        return self


class StudyFilter(Page):
    family: PathName | None = None
    kind: StudyKind | None = None


class Reading(BaseModel, frozen=True):
    """How one memory state scored, with its 90% interval."""

    arm: str
    seq: int | None = Field(description="For a point in history: the audit event of its last change.")
    change: int | None = Field(description="How many changes the family had had by then.")
    cases: int
    score: float
    low: float
    high: float
    tokens: int
    gain: float | None = Field(description="For an entry left out: what that added, on the same cases.")


class Fall(BaseModel, frozen=True):
    """How far one state scored below another on the same cases, with the 90% interval of that drop."""

    better: Reading
    worse: Reading
    drop: float
    low: float
    high: float


class Report(BaseModel, frozen=True):
    conclusion: Conclusion | None = Field(None, description="Null until the study is done.")
    cases: int = 0
    changes: int = Field(0, description="How many changes the study spans.")
    readings: list[Reading] = Field([], description="In the order in which they were taken.")
    overall: Fall | None = Field(None, description="The whole decline or, if none is proven, the widest gap.")
    narrowest: Fall | None = Field(None, description="The narrowest decline that is proven.")
    below: dict[Yardstick, Fall] = Field({}, description="For a curve: what memory is proven to be below.")
