"""Calls the model for a strategy, and refuses any answer that is not whole and well formed."""

import re
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from memoryreview.learning.strategies.base import Brief, Failed, Shape
from memoryreview.lib import llm
from memoryreview.lib.text.cleaning import clean

_LEAST_ANSWER_TOKENS = 1024
# Providers limit the values of a schema's enums. Past this the ids are only checked afterwards.
_MOST_CHOICES = 200
_FENCE = re.compile(r"\A\s*```(?:json)?|```\s*\Z")


@dataclass
class Asker:
    model: llm.Model
    brief: Brief
    max_tokens: int
    # Kept whatever comes of them, for the run's page.
    calls: list[dict[str, Any]] = field(default_factory=list)

    def __call__(self, system: str, prompt: str, shape: type[Shape]) -> Shape:
        call: dict[str, Any] = {"system": system, "prompt": prompt, "answer": None, "tokens": 0}
        self.calls.append(call)
        schema = self._narrowed(shape.model_json_schema())
        try:
            reply = self.model.answer(
                system,
                [{"role": "user", "content": prompt}],
                answer_tokens=max(self.max_tokens, _LEAST_ANSWER_TOKENS),
                schema=schema,
            )
        except llm.ModelError as error:
            call |= {"tokens": error.tokens, "answer": error.text, "model_at_fault": not error.refused}
            raise Failed(str(error)) from error
        call |= {"answer": clean(reply.text), "tokens": reply.tokens}
        return _read(reply, shape)

    def _narrowed(self, schema: Any) -> Any:
        """Holds each id to those that were shown."""
        if isinstance(schema, list):
            return [self._narrowed(each) for each in schema]
        if not isinstance(schema, dict):
            return schema
        if schema.get("type") == "string" and schema.get("title") in ("lines", "episodes", "memories"):
            shown = self._shown(schema["title"])
            return {"type": "string"} | ({"enum": shown} if 0 < len(shown) <= _MOST_CHOICES else {})
        return {name: self._narrowed(value) for name, value in schema.items()}

    def _shown(self, what: str) -> list[str]:
        episodes = [episode.label for episode in self.brief.episodes]
        return {
            "lines": list(self.brief.lines),
            "episodes": episodes,
            "memories": list(self.brief.by_label) or ["none"],
        }[what]


def _read(reply: llm.Reply, shape: type[Shape]) -> Shape:
    try:
        return shape.model_validate_json(_FENCE.sub("", clean(reply.text)))
    except ValidationError as error:
        # The kind of fault only: the error outlives an erasure, and must quote nothing.
        raise Failed(f"The model's answer did not fit the schema ({error.errors()[0]['type']}).") from None
