"""What an agent writes without an episode to cite: notes, claims and files."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from memoryreview.lib import limits
from memoryreview.schemas.base import Input, fault
from memoryreview.schemas.episodes import TaskFamily
from memoryreview.schemas.fields import (
    FilePath,
    FilledText,
    Flag,
    Fraction,
    Name,
    OptionalText,
    Ordinal,
    Text,
)
from memoryreview.schemas.filters import Filter
from memoryreview.schemas.proposals import Sources, Targets, Wording
from memoryreview.vocabulary import Kind, Op

SCRATCH = "scratch/"
_SUBJECT_ONLY = "Leave out the family's shared memory, so that the subject's files have names of their own."


class SessionIn(Filter):
    session: Name
    subject: Name | None = None


class _Scoped(Input):
    family: TaskFamily
    subject: Name | None = None
    every_family: Flag = Field(False, description='Propose it for the subject in the family "*".')

    @model_validator(mode="after")
    def _has_a_subject(self) -> Self:
        if self.every_family and self.subject is None:
            raise fault("Only a subject's memory can be for every family.", field="subject")
        return self


class NoteIn(_Scoped):
    """Saved at once, for this token, subject and session alone. An equal note is the same note."""

    session: Name
    text: Annotated[FilledText, Field(max_length=limits.NOTE_CHARACTERS)]
    durable: Flag = Field(False, description="Propose it as memory when the session ends. Others lapse.")
    kind: Kind | None = Field(None, description="A preference if there is a subject, and otherwise a lesson.")
    applies_when: OptionalText = None


class ClaimIn(_Scoped, Wording):
    """A proposal with no sources. It cites its session's episodes or, with none, a record of itself."""

    key: Name | None = None
    session: Name | None = None
    op: Op = Op.ADD
    rationale: OptionalText = None
    targets: Targets = []


class FolderIn(Filter):
    family: TaskFamily
    subject: Name | None = None
    session: Name | None = Field(None, description="Adds this token's waiting writes and scratch files.")
    subject_only: bool = Field(False, description=_SUBJECT_ONLY)


class FileDeletionIn(Input):
    family: TaskFamily
    subject: Name | None = None
    subject_only: Flag = Field(False, description=_SUBJECT_ONLY)
    session: Name = Field(description="Writes to one path in one session share one place in the queue.")
    path: FilePath
    version: Ordinal | None = Field(
        None, description="The approved version that you saw. Defaults to the current."
    )
    rationale: OptionalText = None
    sources: Sources | None = Field(
        None, description="Defaults to the session's episodes, or the write itself."
    )


class FileIn(FileDeletionIn):
    text: Text
    rename_from: FilePath | None = None
    kind: Kind | None = None
    applies_when: OptionalText = None
    not_when: OptionalText = None
    invalid_if: OptionalText = None
    confidence: Fraction | None = None

    def wording(self) -> dict[str, Any]:
        named = {"path", "text", "kind", "applies_when", "not_when", "invalid_if", "confidence"}
        return self.model_dump(include=named, exclude_unset=True)

    @model_validator(mode="after")
    def _stays_on_its_side(self) -> Self:
        if self.rename_from and self.rename_from.startswith(SCRATCH) != self.path.startswith(SCRATCH):
            raise fault(
                f"A rename cannot go into or out of {SCRATCH}. Write the file, then delete the old one.",
                field="path",
            )
        return self
