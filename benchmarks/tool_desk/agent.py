"""The agent under test: a model that calls the desk's tools until its task is done."""

import json
from dataclasses import dataclass
from typing import Any

from benchmarks.tool_desk.desk import DEFINITIONS, INSTRUCTIONS, Desk
from benchmarks.tool_desk.tasks import Task
from memoryreview.lib import llm

_MAX_MOVES = 4
# Agent frameworks add such a line to an error. Without it, this model repeats the error in words and stops.
_RETRY = "\nMake a new tool call that fixes this."


@dataclass(frozen=True)
class Attempt:
    messages: list[dict[str, Any]]
    solved: bool
    errors: int

    @property
    def right(self) -> bool:
        return self.solved and not self.errors


def attempt(model: llm.Model, task: Task, memory: str = "", *, errors_allowed: int = 2) -> Attempt:
    """It ends when the goal is reached or cannot be, or the agent stops calling or makes too many errors."""
    desk = Desk()
    messages: list[dict[str, Any]] = [
        {"role": "system", "content": f"{INSTRUCTIONS}\n\n{memory}".strip()},
        {"role": "user", "content": task.text},
    ]
    for number in range(_MAX_MOVES):
        try:
            reply = model.answer("", messages, tools=DEFINITIONS)
        except llm.ModelError as error:
            # An answer that rambles on until it is cut off is the agent's failure. An outage is not.
            if not error.cut_off:
                raise
            break
        if not reply.tool_calls:
            messages.append({"role": "assistant", "content": reply.text})
            break
        name, arguments = reply.tool_calls[0]["name"], reply.tool_calls[0]["arguments"]
        call = {
            "id": f"call_{number}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        result = desk.call(name, arguments)
        messages += [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": result + _RETRY * (result != "OK")},
        ]
        if desk.errors > errors_allowed or desk.done == task.goal or desk.done != task.goal[: len(desk.done)]:
            break
    return Attempt(messages, desk.done == task.goal, desk.errors)
