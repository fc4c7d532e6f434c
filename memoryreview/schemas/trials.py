from typing import Annotated, Self

from pydantic import Field, model_validator

from memoryreview.schemas.base import Input, fault
from memoryreview.schemas.families import SettleMinutes
from memoryreview.schemas.fields import Flag, Number, OptionalText, Ordinal, one_of
from memoryreview.vocabulary import Measure, TrialUnit


class TrialIn(Input):
    share: Number = Field(0.5, ge=0.01, le=0.99, description="The share of units that get the change.")
    unit: Annotated[str, one_of(*TrialUnit)] = Field(
        TrialUnit.SESSION.value,
        description="`session` falls back to a recall's subject, and then its query. `subject` does not.",
    )
    measure: Annotated[str, one_of(*Measure)] | None = Field(
        None, description="By default `outcome`, or `pattern` for a pattern's lesson if outcomes are rare."
    )
    settle_minutes: SettleMinutes | None = Field(None, description="By default, the family's.")


class ProposalTrialIn(TrialIn):
    revision: Ordinal = Field(description="The revision that you saw.")
    reason: OptionalText = Field(None, description="It is kept as a comment on the proposal.")
    override: Flag = Field(False, description="Lets an admin override a block. Needs a reason.")

    @model_validator(mode="after")
    def _override_has_reason(self) -> Self:
        if self.override and not self.reason:
            raise fault("An override needs a reason.", field="reason")
        return self


class MemoryTrialIn(TrialIn):
    version: Ordinal = Field(description="The version that you saw.")
