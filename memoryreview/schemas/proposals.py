from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from memoryreview.lib import limits
from memoryreview.lib.text.cleaning import is_blank
from memoryreview.schemas.base import Input, fault
from memoryreview.schemas.fields import (
    FilePath,
    FilledText,
    Fraction,
    Name,
    OptionalText,
    Ordinal,
    PathName,
    Time,
    at_most,
)
from memoryreview.vocabulary import EVERY_FAMILY, Kind, Op, Stance


class SourceIn(Input):
    episode: Name = Field(description="An episode's id or, failing that, its key.")
    stance: Stance = Stance.SUPPORTS
    quote: OptionalText = None


class TargetIn(Input):
    memory: Name
    version: Ordinal


def _spell_out(source: Any) -> Any:
    return {"episode": source} if isinstance(source, str) else source


def _not_empty(sources: Any) -> Any:
    if sources == []:
        raise fault("Name at least one source episode.")
    return sources


Sources = Annotated[
    list[Annotated[SourceIn, BeforeValidator(_spell_out, json_schema_input_type=str | SourceIn)]],
    BeforeValidator(_not_empty),
    at_most(limits.SOURCES, "sources"),
]
Targets = Annotated[list[TargetIn], at_most(limits.TARGETS, "targets")]


class Wording(Input):
    """What a memory says. A field that is left out keeps its value."""

    clearable = frozenset({"not_when", "invalid_if", "expires_at", "review_by", "path"})

    kind: Kind | None = Field(None, description="A new memory is a lesson unless it says otherwise.")
    text: FilledText | None = None
    applies_when: OptionalText = Field(None, description="Approval needs it.")
    not_when: OptionalText = None
    invalid_if: OptionalText = None
    confidence: Fraction | None = Field(None, description="Approval needs it.")
    expires_at: Time | None = None
    review_by: Time | None = None
    path: FilePath | None = Field(None, description="Its name where memory is kept as files.")

    def wording(self) -> dict[str, Any]:
        """Return those of the fields above that the caller set."""
        return {name: getattr(self, name) for name in Wording.model_fields if name in self.model_fields_set}


class MemoryEdits(Wording):
    sources: Sources | None = Field(None, description="Replaces the list.")


class ProposalEdits(MemoryEdits):
    rationale: OptionalText = None
    targets: Targets | None = Field(None, description="Current versions, to fix a stale proposal.")


class ProposalPatch(ProposalEdits):
    revision: Ordinal = Field(description="The revision that you saw.")


class ProposalIn(Wording):
    """A change to memory, for a person to review."""

    key: Name | None = Field(None, description="Your own id, unique in the project. It makes retries safe.")
    family: PathName
    subject: Name | None = None
    op: Op = Op.ADD
    rationale: OptionalText = None
    sources: Sources
    targets: Targets = []

    @model_validator(mode="before")
    @classmethod
    def _retirement_needs_no_text(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("op") == Op.RETIRE and is_blank(str(data.get("text"))):
            return {name: value for name, value in data.items() if name != "text"}
        return data

    @model_validator(mode="after")
    def _fits_its_op(self) -> Self:
        if self.op in (Op.ADD, Op.MERGE) and self.text is None:
            raise fault("This field is required.", field="text")
        if self.family == EVERY_FAMILY and self.subject is None:
            raise fault('A memory in the family "*" needs a subject.', field="subject")
        if problem := target_problem(self.op, self.targets):
            raise fault(problem, field="targets")
        return self


def target_problem(op: str, targets: list[TargetIn]) -> str | None:
    if len({target.memory for target in targets}) < len(targets):
        return "A memory is named twice."
    if op == Op.ADD and targets:
        return 'An addition has no targets. To change a memory, set op to "update".'
    if op == Op.UPDATE and len(targets) != 1:
        return "An update names exactly one memory."
    if op == Op.MERGE and len(targets) < 2:
        return "A merge names at least two memories."
    if op == Op.RETIRE and not targets:
        return "A retirement names at least one memory."
    return None
