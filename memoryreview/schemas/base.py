"""The base class of inputs, and how validation errors become refusals."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from memoryreview.lib.errors import Invalid, Refusal, TooLarge

_MAX_FAULTS_REPORTED = 5
_MESSAGES = {
    "missing": "This field is required.",
    "extra_forbidden": "There is no such field.",
    "model_type": "This must be a JSON object.",
    "model_attributes_type": "This must be a JSON object.",
    "dict_type": "This must be a JSON object.",
}


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_enum_values=True, allow_inf_nan=False)

    # For these fields null means "clear it". For every other, null is the same as leaving it out.
    clearable: ClassVar[frozenset[str]] = frozenset()

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        fields = cls.__pydantic_fields__
        if data.keys() <= fields.keys() and None not in data.values():
            return data
        given = [key for key in fields if key in data and (data[key] is not None or key in cls.clearable)]
        # One unknown field is enough to refuse the input, and reporting millions would take gigabytes.
        unknown = islice((key for key in data if key not in fields), _MAX_FAULTS_REPORTED)
        return {key: data[key] for key in (*given, *unknown)}

    @classmethod
    def read(cls, data: Any) -> Self:
        """Validate the data, and raise a `Refusal` if it is invalid."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise refusal_for(error.errors()) from error


def fault(message: str, *, field: str = "", too_large: bool = False) -> PydanticCustomError:
    """Return an error for a validator to raise. `field` is for validators of a whole model."""
    context = {"message": message, "field": field}
    return PydanticCustomError("too_large" if too_large else "invalid", "{message}", context)


def refusal_for(errors: Sequence[Mapping[str, Any]]) -> Refusal:
    (field, message), *others = [_explain(error) for error in errors[:_MAX_FAULTS_REPORTED]]
    kind = TooLarge if any(error["type"] == "too_large" for error in errors) else Invalid
    return kind(message, field=field or None, others=others)


def _explain(error: Mapping[str, Any]) -> tuple[str, str]:
    path = [*error["loc"], (error.get("ctx") or {}).get("field")]
    field = ".".join(str(part)[:80] for part in path if part not in (None, ""))
    return field, _MESSAGES.get(error["type"], error["msg"].rstrip(".") + ".")
