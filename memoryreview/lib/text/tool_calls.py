"""Pairs an episode's tool calls with their results, and reads their arguments."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from memoryreview.lib.text.cleaning import clean
from memoryreview.lib.text.conversation import Turn, as_text
from memoryreview.lib.text.error_lines import error_line

Scalar = str | int | float | bool | None

_SHELL_TOOL = re.compile("bash|shell|terminal|command|cmd|exec", re.IGNORECASE)
_SEPARATOR = re.compile(r"&&|\|\|?|;")
# Variable assignments and `sudo` come before a command's program.
_PROGRAM = re.compile(r"[\s(]*(?:(?:\w+=\S*|sudo)\s+)*(?:\S*/)?([\w.+-]{1,60})")
_SET_UP = ("cd", "export", "source", ".", "set")
_MAX_ARGUMENT_CHARACTERS, _MAX_DEPTH = 100_000, 10


@dataclass(frozen=True)
class Call:
    call: Turn

    @cached_property
    def input(self) -> dict[str, Any]:
        """The arguments as an object. Anything else is put under "input"."""
        try:
            parsed = json.loads(self.call.text[:_MAX_ARGUMENT_CHARACTERS] or "{}", parse_constant=str)
        except (ValueError, RecursionError):
            parsed = None
        return parsed if isinstance(parsed, dict) else {"input": self.call.text[:_MAX_ARGUMENT_CHARACTERS]}

    @cached_property
    def arguments(self) -> dict[str, list[Scalar]]:
        """The values at each path. The items of a list share one path, such as `flights[].date`."""
        values = defaultdict(list)
        for path, value in _leaves(self.input, "", 0):
            values[clean(path)].append(clean(value) if isinstance(value, str) else value)
        return dict(values)

    @cached_property
    def command(self) -> str | None:
        """The command line, if the tool is a shell."""
        if not _SHELL_TOOL.search(self.call.tool):
            return None
        names = ("command", "cmd", "command[]", "cmd[]", "input")
        words = [as_text(word) for name in names for word in self.arguments.get(name, ())]
        return re.sub(r"\A\S*sh -l?c ", "", " ".join(words)).strip() or None

    @cached_property
    def tools(self) -> list[str]:
        """The tool's name or, for a shell, the programs on the command's first line."""
        parts = _SEPARATOR.split(self.command.partition("\n")[0][:2000]) if self.command else []
        programs = [match[1] for part in parts if (match := _PROGRAM.match(part))]
        return (
            [each for each in programs if each not in _SET_UP] or programs or [self.call.tool[:200] or "tool"]
        )


@dataclass(frozen=True)
class ToolCall(Call):
    """A call with its result."""

    result: Turn
    # Positions in the episode's turns.
    step: int
    result_step: int

    @cached_property
    def error(self) -> str | None:
        return error_line(self.result)

    @property
    def failing_tool(self) -> str:
        """Of several programs, the one that the error names, or else the first."""
        words = re.findall(r"[\w.+-]+", self.error or "")
        return next((tool for tool in self.tools if tool in words), self.tools[0])

    @property
    def subcommand(self) -> str | None:
        found = re.search(
            rf"\b{re.escape(self.failing_tool)} ([a-z][a-z-]+)(?!\S)", (self.command or "")[:2000]
        )
        return found[1] if found else None


def tool_calls(turns: list[Turn]) -> list[ToolCall]:
    """Return the calls that have a result, in the order of their results."""
    calls = []
    waiting: defaultdict[str, deque[int]] = defaultdict(deque)
    for position, turn in enumerate(turns):
        if turn.kind == "call":
            # An id may be used again later. Calls with no id are answered in order.
            if turn.call_id:
                waiting[turn.call_id].clear()
            waiting[turn.call_id].append(position)
        elif turn.kind == "result" and waiting[turn.call_id]:
            step = waiting[turn.call_id].popleft()
            calls.append(ToolCall(turns[step], turn, step, position))
    return calls


def _leaves(value: Any, path: str, depth: int) -> Iterator[tuple[str, Scalar]]:
    if depth > _MAX_DEPTH:
        return
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(item, f"{path}.{name}" if path else name, depth + 1)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, f"{path}[]", depth + 1)
    else:
        yield path[:200], value
