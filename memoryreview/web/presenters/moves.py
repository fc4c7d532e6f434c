"""An agent's move as readable calls, with what differs from another call marked."""

import json
from dataclasses import dataclass

from memoryreview.evidence.replay.moves import as_call, differing_paths
from memoryreview.lib.text.tool_calls import Call
from memoryreview.schemas.replays import Move, RecordedStep

# A call with more arguments than this folds away those that are the same.
_SHORT_CALL = 4


@dataclass(frozen=True)
class Argument:
    path: str
    # None if the call leaves it out.
    value: str | None
    differs: bool


@dataclass(frozen=True)
class ShownCall:
    name: str
    is_other_tool: bool
    arguments: list[Argument]
    folded: list[Argument]
    # True if it equals the call that it is compared with.
    is_repeat: bool


@dataclass(frozen=True)
class ShownMove:
    text: str
    calls: list[ShownCall]


@dataclass(frozen=True)
class ShownStep:
    recorded: ShownMove
    fault: str | None
    worked: ShownMove | None


def show_move(move: Move, step: RecordedStep | None) -> ShownMove:
    """Mark where the move differs from the recorded call."""
    return _show(move, as_call(step.call) if step and step.call else None)


def show_step(step: RecordedStep) -> ShownStep:
    """Mark where the recorded call and the one that later worked differ from each other."""
    if not (step.fault and step.accepted):
        return ShownStep(_show(step.move, None), step.fault, None)
    worked = step.accepted[0].model_dump()
    is_same_tool = step.call and step.call["name"] == worked["name"]
    recorded = _show(step.move, as_call(worked) if is_same_tool else None)
    return ShownStep(recorded, step.fault, show_move(Move(tool_calls=[worked]), step))


def _show(move: Move, other: Call | None) -> ShownMove:
    return ShownMove(move.text, [_show_call(as_call(each), other) for each in move.tool_calls])


def _show_call(call: Call, other: Call | None) -> ShownCall:
    is_other_tool = other is not None and other.call.tool != call.call.tool
    differing = differing_paths(call, other) if other and not is_other_tool else []
    arguments = [
        Argument(path, _value(call, path), path in differing)
        for path in dict.fromkeys([*call.arguments, *differing])
    ]
    is_repeat = other is not None and not (is_other_tool or differing)
    if len(arguments) <= _SHORT_CALL:
        return ShownCall(call.call.tool, is_other_tool, arguments, [], is_repeat)
    shown = [each for each in arguments if each.differs] or arguments[: _SHORT_CALL - 1]
    folded = [each for each in arguments if each not in shown]
    return ShownCall(call.call.tool, is_other_tool, shown, folded, is_repeat)


def _value(call: Call, path: str) -> str | None:
    """Strings are quoted, so that "5" and 5 look different."""
    return ", ".join(json.dumps(each, ensure_ascii=False) for each in call.arguments.get(path, [])) or None
