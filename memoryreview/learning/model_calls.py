"""Calls the consolidator model, validates its answers, and keeps every call for the run's page."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError, WithJsonSchema

from memoryreview.lib import llm
from memoryreview.lib.text.cleaning import clean

AnswerT = TypeVar("AnswerT", bound=BaseModel)

_MIN_ANSWER_TOKENS, _MAX_ANSWER_TOKENS = 1024, 4000
# Providers limit the values of a schema's enums. Past this the ids are only checked afterwards.
_MAX_CHOICES = 200
_FENCE = re.compile(r"\A\s*```(?:json)?|```\s*\Z")


class Answer(BaseModel, extra="forbid"):
    pass


def one_of_shown(name: str) -> WithJsonSchema:
    """Mark a string as an id. The schema that the model gets allows only the ids in `choices[name]`."""
    return WithJsonSchema({"type": "string", "choices": name})


class UnusableAnswer(Exception):
    """The model gave no answer that can be used. The message is safe to store: it quotes nothing."""

    def __init__(self, message: str, *, outage: bool = False, too_long: bool = False) -> None:
        super().__init__(message)
        # True if the model or its settings are at fault, so that any other prompt would fail too.
        self.outage = outage
        self.too_long = too_long


@dataclass
class ModelCaller:
    model: llm.Model
    # The run's budget for a prompt. A model with a small context cannot write a long answer either.
    budget: int
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Every call, successful or not.
    calls: list[dict[str, Any]] = field(default_factory=list)

    def __call__(self, system: str, prompt: str, answer_type: type[AnswerT]) -> AnswerT:
        call: dict[str, Any] = {"system": system, "prompt": prompt, "answer": None, "tokens": 0}
        self.calls.append(call)
        try:
            reply = self.model.answer(
                system,
                [{"role": "user", "content": prompt}],
                answer_tokens=max(min(self.budget // 2, _MAX_ANSWER_TOKENS), _MIN_ANSWER_TOKENS),
                schema=self._restrict_ids(answer_type.model_json_schema()),
            )
        except llm.ModelError as error:
            call |= {"tokens": error.tokens, "answer": error.text, "model_at_fault": not error.refused}
            raise UnusableAnswer(str(error), outage=not error.refused, too_long=error.too_long) from error
        call |= {"answer": clean(reply.text), "tokens": reply.tokens}
        try:
            return answer_type.model_validate_json(_FENCE.sub("", call["answer"]))
        except ValidationError as error:
            cause = error.errors()[0]["type"]
            raise UnusableAnswer(f"The model's answer did not fit the schema ({cause}).") from None

    def _restrict_ids(self, schema: Any) -> Any:
        if isinstance(schema, list):
            return [self._restrict_ids(each) for each in schema]
        if not isinstance(schema, dict):
            return schema
        if schema.get("type") == "string" and "choices" in schema:
            shown = list(self.choices[schema["choices"]])
            return {"type": "string"} | ({"enum": shown} if 0 < len(shown) <= _MAX_CHOICES else {})
        return {name: self._restrict_ids(value) for name, value in schema.items()}
