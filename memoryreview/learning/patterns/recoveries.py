"""Finds the call that worked after a tool error, and what was different about it."""

import math
import re
from collections.abc import Iterator
from itertools import islice

from pydantic import BaseModel
from rapidfuzz.distance import Indel

from memoryreview.lib.text.conversation import Turn, as_text
from memoryreview.lib.text.tool_calls import Scalar, ToolCall

# How many later calls are searched for the one that worked.
_WINDOW = 30
_MAX_CHANGES, _MAX_VALUES, _MAX_CHARACTERS, _MAX_WORDS = 10, 10, 200, 100
# The path of a change to a shell command. Its values are the words that were removed and added.
COMMAND = "$"


class Change(BaseModel):
    path: str
    # An empty list means that the argument was absent.
    before: list[Scalar]
    after: list[Scalar]
    # The tool whose result held the new value, if the agent looked it up after the error.
    found_in: str | None = None
    # For a text in which one word replaced another, as in a query: the old word and the new.
    swap: tuple[str, str] | None = None


class Recovery(BaseModel):
    step: int
    changes: list[Change]
    # The tools that it called, and the shell commands that it ran, between the two calls.
    tools_between: list[str]
    commands_between: list[str]
    asked_user: bool


def find_recovery(failed: ToolCall, later: list[ToolCall], turns: list[Turn]) -> Recovery | None:
    """Return how the agent got past this failed call. `later` holds the calls whose results came after it."""
    later = [each for each in later[:_WINDOW] if each.step > failed.result_step]
    retries = [each for each in later if each.call.tool == failed.call.tool]
    worked = max(
        (each for each in retries if not each.error), key=lambda c: _likeness(failed, c), default=None
    )
    if worked is None:
        return None
    between = [each for each in later if each.step < worked.step and not each.error]
    changes = list(islice(_changes(failed, worked, between), _MAX_CHANGES))
    asked_user = any(turn.speaker == "user" for turn in turns[failed.result_step : worked.step])
    # A call with only an argument or two may change them all. It then counts only if it came at once.
    at_once = worked is retries[0] and not (asked_user or failed.command) and len(changes) <= 2
    if _likeness(failed, worked) < 0.5 and not at_once:
        return None
    return Recovery(
        step=worked.step,
        changes=changes,
        # A tool that returns nothing, such as one for thinking aloud, did not help the call.
        tools_between=list(dict.fromkeys(c.call.tool for c in between if c.result.text and not c.command)),
        commands_between=[each.command[:_MAX_CHARACTERS] for each in between if each.command][-5:],
        asked_user=asked_user,
    )


def _likeness(one: ToolCall, other: ToolCall) -> float:
    """Return the share of one call's arguments, or of a command's words, that the other has too."""
    if one.command and other.command:
        return Indel.normalized_similarity(_words(one.command), _words(other.command))
    kept = [other.arguments.get(path) == values for path, values in one.arguments.items()]
    return sum(kept) / len(kept) if kept else 1


def _words(command: str) -> list[str]:
    return command.split(maxsplit=_MAX_WORDS)


def _changes(failed: ToolCall, worked: ToolCall, between: list[ToolCall]) -> Iterator[Change]:
    if failed.command and worked.command:
        old, new = _words(failed.command), _words(worked.command)
        if old != new:
            removed, added = (
                [word for word in old if word not in new],
                [word for word in new if word not in old],
            )
            yield Change(path=COMMAND, before=_clipped([*removed]), after=_clipped([*added]))
        return
    for path in dict.fromkeys([*failed.arguments, *worked.arguments]):
        before, after = failed.arguments.get(path, []), worked.arguments.get(path, [])
        if before != after:
            fresh = [as_text(value) for value in after[:_MAX_VALUES] if value not in before]
            sources = (c.call.tool for c in between if any(len(v) > 3 and v in c.result.text for v in fresh))
            yield Change(
                path=path,
                before=_clipped(before),
                after=_clipped(after),
                found_in=next(sources, None),
                swap=_swap(before, after),
            )


def _swap(before: list[Scalar], after: list[Scalar]) -> tuple[str, str] | None:
    old, new = (set(re.findall(r"\w+", " ".join(map(as_text, side)))) for side in (before, after))
    if not old & new or len(old - new) != 1 or len(new - old) != 1:
        return None
    return (old - new).pop()[:_MAX_CHARACTERS], (new - old).pop()[:_MAX_CHARACTERS]


def _clipped(values: list[Scalar]) -> list[Scalar]:
    """Shorten values for storage. A number that is too large to compute with becomes text."""
    return [
        str(value)[:_MAX_CHARACTERS] if isinstance(value, str) or _is_huge(value) else value
        for value in values[:_MAX_VALUES]
    ]


def _is_huge(value: Scalar) -> bool:
    return isinstance(value, int | float) and not -math.exp(100) < value < math.exp(100)
