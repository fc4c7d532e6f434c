"""Compares an agent's move with recorded calls, in the arguments that matter."""

import re
from collections.abc import Iterable
from typing import Any

from memoryreview.lib.text.conversation import Turn, as_text
from memoryreview.lib.text.tool_calls import Call, Scalar
from memoryreview.schemas.replays import AcceptedCall, Move, RecordedStep

# A text of this many words is prose, a query or a command, which nobody repeats word for word.
_PROSE_WORDS = 4
_WORD = re.compile(r"[\w.-]+")


def as_call(call: dict[str, Any]) -> Call:
    return Call(Turn("assistant", as_text(call.get("arguments")), "call", as_text(call.get("name"))))


def as_json(call: Call) -> dict[str, Any]:
    return {"name": call.call.tool, "arguments": call.input}


def describe(move: Move) -> str:
    calls = (f"Calls {each['name']}: {as_text(each['arguments'])}" for each in move.tool_calls)
    return "\n".join(filter(None, [move.text, *calls]))


def differing_paths(one: Call, other: Call) -> list[str]:
    paths = dict.fromkeys([*one.arguments, *other.arguments])
    return [path for path in paths if not _same(one.arguments.get(path, []), other.arguments.get(path, []))]


def same_again(call: Call) -> AcceptedCall:
    """Accept this call with every argument as it was, except its prose."""
    matters = [path for path, values in call.arguments.items() if not _is_prose(values)]
    return AcceptedCall(**as_json(call), matters=matters)


def corrected(failed: Call, worked: Call, last_changes: Iterable[str]) -> AcceptedCall | None:
    """Accept the call that worked, in what set it apart from the failed one. Return None if nothing did.

    `last_changes` are the paths that changed after the last of several failed tries. They are preferred,
    and so are plain values, since a reworded note beside them is not what mended the call.
    """
    paths = differing_paths(failed, worked)
    paths = [path for path in last_changes if path in paths] or paths
    command = [path for path in paths if failed.command and path.startswith(("command", "cmd"))]
    plain = [path for path in paths if not _is_prose(worked.arguments.get(path, []))]
    return AcceptedCall(**as_json(worked), matters=command or plain or paths) if paths else None


def score_step(step: RecordedStep, move: Move) -> float | None:
    """Return 1 or 0, or None if only a judge can tell."""
    calls = list(map(as_call, move.tool_calls))
    failed = as_call(step.call) if step.fault and step.call else None
    if failed and any(_is_repeat(each, failed) for each in calls):
        return 0
    for accepted in step.accepted:
        tries = [each for each in calls if each.call.tool == accepted.name]
        # Trying many variants at once is not knowing the right one.
        allowed = max(sum(each["name"] == accepted.name for each in step.move.tool_calls), 1)
        if len(tries) <= allowed and any(_matches(each, accepted, failed) for each in tries):
            return 1
    return None if step.fault else 0


def score_calls(expected: list[Any], move: Move) -> float:
    """Return 1 if the move makes these calls in order. Arguments that they leave out are free."""
    wanted = [as_call(each if isinstance(each, dict) else {}) for each in expected]
    made = list(map(as_call, move.tool_calls))
    return float(
        len(wanted) == len(made)
        and all(
            one.call.tool == other.call.tool and one.arguments.keys().isdisjoint(differing_paths(one, other))
            for one, other in zip(wanted, made, strict=True)
        )
    )


def _is_repeat(call: Call, failed: Call) -> bool:
    return call.call.tool == failed.call.tool and not differing_paths(call, failed)


def _matches(call: Call, accepted: AcceptedCall, failed: Call | None) -> bool:
    wanted = as_call(accepted.model_dump())
    if not failed and call.tools != wanted.tools:
        return False
    for path in accepted.matters:
        given, right = call.arguments.get(path, []), wanted.arguments.get(path, [])
        wrong = failed.arguments.get(path, []) if failed else []
        if not (_same(given, right) or (_is_prose(right) and _makes_same_edit(given, right, wrong))):
            return False
    return True


def _makes_same_edit(given: list[Scalar], right: list[Scalar], wrong: list[Scalar]) -> bool:
    """Return whether a text has the words that the fix added, and none that it removed."""
    has, new, old = (set(_WORD.findall(" ".join(map(as_text, each)))) for each in (given, right, wrong))
    return new != old and new - old <= has and has.isdisjoint(old - new) and 2 * len(has & new) >= len(new)


def _same(one: list[Scalar], other: list[Scalar]) -> bool:
    """Compare as JSON does: 1 equals 1.0, but not true."""
    return one == other and [isinstance(each, bool) for each in one] == [
        isinstance(each, bool) for each in other
    ]


def _is_prose(values: list[Scalar]) -> bool:
    return any(isinstance(each, str) and len(each.split()) >= _PROSE_WORDS for each in values)
