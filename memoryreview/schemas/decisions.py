from typing import Annotated, Self

from pydantic import Field, model_validator

from memoryreview.lib import limits
from memoryreview.schemas.base import Input, fault
from memoryreview.schemas.fields import (
    AsOf,
    FilledText,
    Flag,
    Fraction,
    Name,
    OptionalText,
    Ordinal,
    at_most,
    one_of,
)
from memoryreview.schemas.proposals import MemoryEdits, ProposalEdits, TargetIn
from memoryreview.vocabulary import Action, Status


class DecisionIn(Input):
    action: str
    to: str | None = None
    reason: OptionalText = None
    override: Flag = Field(False, description="Lets an admin override a block. Needs a reason.")
    share: Annotated[list[Name], at_most(limits.SOURCES, "episodes")] = Field(
        [], description="With a downgrade to episodes: the subjects' episodes to share with everyone."
    )

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.action == Action.DOWNGRADE and self.to not in (Status.TENTATIVE, Status.EPISODES):
            raise fault('A downgrade goes to "tentative" or to "episodes".', field="to")
        if self.to and self.action not in (Action.DOWNGRADE, Action.EDIT):
            raise fault(f'This has no meaning with the action "{self.action}".', field="to")
        if self.share and self.to != Status.EPISODES:
            raise fault("Only a downgrade to episodes shares episodes.", field="share")
        if self.action == Action.REJECT and not self.reason:
            raise fault("A rejection needs a reason, which the proposer can read.", field="reason")
        if self.override and not self.reason:
            raise fault("An override needs a reason.", field="reason")
        return self


class Narrowing(TargetIn):
    """New conditions for a memory that stays beside the approved one."""

    clearable = frozenset({"not_when"})

    applies_when: OptionalText = None
    not_when: OptionalText = None


class CommentIn(Input):
    text: FilledText
    request_change: Flag = Field(False, description="Shows it to the proposer. Others stay among reviewers.")


class ProposalDecisionIn(DecisionIn):
    action: Annotated[str, one_of("approve", "downgrade", "reject", "undo", "absorb")]
    revision: Ordinal = Field(description="The revision that you saw.")
    to: Annotated[str, one_of("tentative", "episodes")] | None = None
    edits: ProposalEdits = ProposalEdits()
    decision: Annotated[str, Field(pattern=r"^[0-9]{1,18}$")] | None = Field(
        None, description="With `undo`: the id of the decision that you saw. 409 if another has replaced it."
    )
    conflicts: Annotated[list[Name], at_most(limits.TARGETS, "memories")] | None = Field(
        None, description="The memories that you saw it conflict with. 409 if it now conflicts with another."
    )
    into: TargetIn | None = Field(None, description="With `absorb`: the memory that gains the sources.")
    replaces: TargetIn | None = Field(
        None, description="With `approve`: a memory to retire in the same step."
    )
    narrows: Narrowing | None = Field(None, description="With `approve`: a memory to edit in the same step.")

    @model_validator(mode="after")
    def _neighbours_are_used(self) -> Self:
        if (self.action == Action.ABSORB) != (self.into is not None):
            raise fault('This goes with the action "absorb", which needs it.', field="into")
        if (self.replaces or self.narrows) and (
            self.action != Action.APPROVE or (self.replaces and self.narrows)
        ):
            raise fault(
                "An approval may replace a memory or narrow one. No other action can.", field="action"
            )
        return self

    @model_validator(mode="after")
    def _edits_are_used(self) -> Self:
        if self.edits.model_fields_set and self.action in (Action.REJECT, Action.UNDO):
            raise fault(f'These have no meaning with the action "{self.action}".', field="edits")
        return self


class MemoryDecisionIn(DecisionIn):
    action: Annotated[str, one_of("edit", "downgrade", "revert", "retire", "reaffirm")]
    version: Ordinal = Field(description="The version that you saw.")
    to: Annotated[str, one_of("active", "tentative", "episodes")] | None = Field(
        None, description='Where a downgrade goes. An edit may say "active", to promote the memory.'
    )
    to_version: Ordinal | None = None
    edits: MemoryEdits = MemoryEdits()

    @model_validator(mode="after")
    def _fits_its_action(self) -> Self:
        edited = self.edits.model_fields_set
        if self.to_version and self.action != Action.REVERT:
            raise fault("Only a revert goes to a version.", field="to_version")
        if self.action == Action.EDIT and self.to not in (None, Status.ACTIVE):
            raise fault('To step a memory down, use the action "downgrade".', field="to")
        if edited and self.action in (Action.REVERT, Action.RETIRE):
            raise fault(f'These have no meaning with the action "{self.action}".', field="edits")
        if edited - {"review_by"} and self.action == Action.REAFFIRM:
            raise fault("Reaffirming changes only review_by.", field="edits")
        return self


class EpisodeDecisionIn(Input):
    action: Annotated[str, one_of("pin", "unpin", "archive", "unarchive", "hold", "release")]
    share: Flag = Field(False, description="With `pin`: share a subject's episode with everyone.")

    @model_validator(mode="after")
    def _only_a_pin_shares(self) -> Self:
        if self.share and self.action != Action.PIN:
            raise fault("Only a pin shares an episode.", field="share")
        return self


class RollbackIn(Input):
    to: AsOf = Field(description="An audit sequence number or a time.")
    seq: int = Field(strict=True, ge=0, description="The `seq` of the diff that you saw.")
    reason: OptionalText = None


class AdoptionIn(Input):
    confidence: Fraction = Field(description="For the entries that state none.")
    to: Annotated[str, one_of("tentative")] | None = Field(None, description="Serve them as unverified.")
    leave_warned: Flag = Field(
        False, description="Leave those with a warning in the queue, as well as the blocked."
    )
    seq: int | None = Field(
        None, strict=True, ge=0, description="Leave out what was written after this event."
    )
    reason: OptionalText = None
