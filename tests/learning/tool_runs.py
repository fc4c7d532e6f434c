"""Short ways to write the runs of an agent that has tools."""

import json
from itertools import count

from memoryreview.learning.patterns import scan

_numbers = count(1)


def call(tool, arguments, result, **extra):
    """An OpenAI tool call with its result."""
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return [
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": "1", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "1", "content": result, **extra},
    ]


def bash(command, output, *, is_error=False):
    """A shell command with its output, as Claude Code records them."""
    use = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": command}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": output, "is_error": is_error}
    return [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]


def say(role, text):
    return [{"role": role, "content": text}]


def record(world, *parts, **fields):
    """Record an episode that opens with a task of its own, and return its id."""
    messages = [
        *say("user", f"Please help with request {next(_numbers)}."),
        *(m for part in parts for m in part),
    ]
    return world.episode(**{"task": None, "messages": messages, "outcome": "failure"} | fields)["id"]


def cents_error(order="A-1001", amount=12.5, *, recovers=True):
    failed = call(
        "refund", {"order": order, "amount": amount}, f"Error: order {order} needs its amount in cents"
    )
    return failed + call("refund", {"order": order, "amount": round(amount * 100)}, "Done.") * recovers


def patterns(world, family="refunds", **query):
    """Let the worker catch up, and list the patterns."""
    list(scan.scan_all())
    return world.viewer.get(f"/families/{family}/patterns", **query)["items"]


def a_pattern(world):
    record(world, cents_error())
    return (patterns(world) or patterns(world, muted=True))[0]
