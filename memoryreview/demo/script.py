"""The shapes in which the demo's story is written."""

import json
from dataclasses import dataclass
from typing import Any

from memoryreview.vocabulary import Outcome


@dataclass(frozen=True)
class Tool:
    """A call that the assistant made, and what came back."""

    name: str
    arguments: dict[str, Any]
    result: str


@dataclass(frozen=True)
class Chat:
    """An episode. The strings in `steps` alternate between the customer and the assistant."""

    key: str
    days_ago: int
    steps: list[str | Tool]
    outcome: Outcome = Outcome.SUCCESS
    feedback: str | None = None
    subject: str | None = None
    # Words of the conversation, for a proposal to quote.
    quote: str | None = None

    def messages(self) -> list[dict[str, Any]]:
        messages: list[dict[str, Any]] = []
        speaker, listener = "user", "assistant"
        for position, step in enumerate(self.steps):
            if isinstance(step, Tool):
                messages += _tool_messages(step, f"call_{position}")
            else:
                messages.append({"role": speaker, "content": step})
                speaker, listener = listener, speaker
        return messages


@dataclass(frozen=True)
class Question:
    """A held-out case."""

    task: str
    expected: str
    tag: str
    guard: bool = False


def _tool_messages(tool: Tool, call_id: str) -> list[dict[str, Any]]:
    function = {"name": tool.name, "arguments": json.dumps(tool.arguments, ensure_ascii=False)}
    call = {"id": call_id, "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": tool.result},
    ]
