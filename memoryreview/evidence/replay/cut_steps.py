"""Cuts a recorded conversation just before one of the agent's moves, and notes what would be right there."""

from collections.abc import Iterator
from itertools import accumulate, takewhile
from typing import Any

from memoryreview.evidence.replay import moves
from memoryreview.lib.text.conversation import Message, turns
from memoryreview.lib.text.tool_calls import Call, tool_calls
from memoryreview.models import Episode, Occurrence
from memoryreview.recall.prompt import without_memory
from memoryreview.schemas.replays import AcceptedCall, Move, RecordedStep


def failed_step(episode: Episode, occurrence: Occurrence) -> RecordedStep:
    position = occurrence.step or 0
    turn = episode.turns[position]
    return RecordedStep(
        position=position,
        move=_move_at(episode, position),
        call=moves.as_json(Call(turn)) if turn.kind == "call" else None,
        fault=occurrence.text,
        accepted=list(_what_worked(episode, occurrence)),
    )


def working_step(episode: Episode, tools: set[str]) -> RecordedStep | None:
    """Return the first call to one of these tools, or with none named the last call, if it worked at once."""
    calls = tool_calls(episode.turns)
    chosen = [each for each in calls if tools & set(each.tools)][:1] if tools else calls[-1:]
    if not chosen or any(each.error and each.tools == chosen[0].tools for each in calls):
        return None
    return RecordedStep(
        position=chosen[0].step,
        move=_move_at(episode, chosen[0].step),
        call=moves.as_json(chosen[0]),
        accepted=[moves.same_again(chosen[0])],
    )


def messages_before(episode: Episode, position: int) -> list[Message]:
    """Return the messages before the move, without the memory of that day, which would taint every arm."""
    messages = episode.messages or []
    start = _move_start(episode, position)
    ends = accumulate(len(turns([message])) for message in messages)
    return [_without_memory(each) for each, end in zip(messages, ends, strict=True) if end <= start]


def _move_start(episode: Episode, position: int) -> int:
    """A move may be several turns, such as a thought, a remark and two calls."""
    earlier = takewhile(lambda turn: turn.speaker == "assistant", reversed(episode.turns[:position]))
    return position - len(list(earlier))


def _move_at(episode: Episode, position: int) -> Move:
    own = list(
        takewhile(lambda turn: turn.speaker == "assistant", episode.turns[_move_start(episode, position) :])
    )
    return Move(
        text="\n\n".join(turn.text for turn in own if turn.kind == "speech"),
        tool_calls=[moves.as_json(Call(turn)) for turn in own if turn.kind == "call"],
    )


def _what_worked(episode: Episode, occurrence: Occurrence) -> Iterator[AcceptedCall]:
    """Yield the corrected call, and any call that had to come first."""
    if occurrence.step is None or occurrence.recovery_step is None:
        return
    failed, worked = Call(episode.turns[occurrence.step]), Call(episode.turns[occurrence.recovery_step])
    changes = occurrence.details["recovery"]["changes"]
    between = [
        each
        for each in tool_calls(episode.turns)
        if occurrence.step < each.step < occurrence.recovery_step and each.result.text and not each.error
    ]
    if corrected := moves.corrected(failed, worked, [each["path"] for each in changes]):
        yield corrected
        lookups = {each["found_in"] for each in changes}
        between = [each for each in between if each.call.tool in lookups]
    yield from map(moves.same_again, between)


def _without_memory(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_memory(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_memory, value))
    return without_memory(value) if isinstance(value, str) else value
