from typing import Self

from pydantic import Field, model_validator

from memoryreview.schemas.base import Input, fault
from memoryreview.schemas.fields import Flag, Name

KINDS = ("subject", "episode", "memory", "proposal")


class ErasureIn(Input):
    """Name exactly one of `subject`, `episode`, `memory` and `proposal`."""

    subject: Name | None = None
    episode: Name | None = Field(None, description="An episode's id or, failing that, its key.")
    memory: Name | None = None
    proposal: Name | None = None
    dry_run: Flag = Field(False, description="Only list what would be erased.")
    seen: Name | None = Field(None, description="The `plan` of a dry run. 409 if the plan has changed since.")

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind))

    @property
    def name(self) -> str:
        return str(getattr(self, self.kind))

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in KINDS) != 1:
            raise fault("Name exactly one of subject, episode, memory and proposal.", field="subject")
        return self
