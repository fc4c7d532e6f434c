"""Merges model calls into one conversation, without the history that each call repeats."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from memoryreview.ingest.formats.values import decode_json
from memoryreview.lib.text.conversation import Message, Turn
from memoryreview.lib.text.error_lines import error_line

Key = tuple[str, ...]
# A tool's span is looked for among this many of the latest calls, so that a long trace stays quick.
_RECENT_CALLS = 200


@dataclass(eq=False)
class Step:
    """A message, or a tool call with its result."""

    turn: Turn
    result: str | None = None
    # The result is the one that the model saw, which wins over the one in the tool's span.
    shown: bool = False
    # A tool's span has been found for it.
    ran: bool = False
    # It is in an earlier episode of the trace, or of its session.
    recorded: bool = False
    # The tool's span, or its result, was marked as an error.
    failed: bool = False

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", self.turn.text))

    def set_result(self, result: str, *, shown: bool) -> None:
        if not self.result or (shown and result and not self.shown):
            self.recorded &= bool(self.result) or not result
            self.result, self.shown = result, shown


class Transcript:
    def __init__(self, history: list[Turn], earlier: list[Turn]) -> None:
        self.steps: list[Step] = []
        self._known: defaultdict[Key, list[Step]] = defaultdict(list)
        self._calls: list[Step] = []
        self.add_model_call(history, [])
        self.add_model_call(earlier, [])
        for step in self.steps:
            step.recorded = True

    def add_model_call(self, asked: list[Turn], answered: list[Turn]) -> None:
        """Add a model call's new turns. Repeats are counted: a third "yes" is new if only two are known."""
        counts: Counter[Key] = Counter()
        waiting: list[Step] = []
        size, latest = len(self.steps), self._latest_answer()
        past_latest = False
        for position, turn in enumerate(asked + answered):
            if turn.kind == "result":
                self._take_result(turn, waiting, counts)
                continue
            if position < len(asked):
                # History may have been trimmed, so a count alone would miss a user who says it again.
                is_new = past_latest and turn.speaker == "user" and position == len(asked) - 1
                past_latest |= (turn.speaker, turn.text) == latest
            else:
                is_new = turn.kind != "call" and (not asked or len(self.steps) > size)
            step = self._repeat_of(turn, counts)
            step = self._add(turn) if step is None or is_new else step
            waiting += [step] if turn.kind == "call" else []

    def add_tool_run(self, call: Turn, result: str | None, *, failed: bool = False) -> None:
        """Add a tool's span, joining it to the model's call for that tool if there was one."""
        step = self._call_for(Step(call)) or self._add(call)
        step.ran = True
        step.failed |= failed
        if result is not None:
            step.set_result(result, shown=False)

    def is_waiting_for(self, tool: str) -> bool:
        return any(step.turn.tool == tool and not step.ran and not step.result for step in self._recent)

    def has_said(self, text: str) -> bool:
        wanted = _without_spaces(text)
        replies = (step.turn for step in reversed(self.steps) if step.turn.speaker == "assistant")
        return any(wanted in _without_spaces(turn.text) for turn in replies)

    def messages(self) -> list[Message]:
        """Return the conversation as OpenAI chat messages, without what was recorded earlier."""
        for number, step in enumerate(self._calls, 1):
            step.turn = replace(step.turn, call_id=step.turn.call_id or f"call-{number}")
        return list(_messages([step for step in self.steps if not step.recorded]))

    @property
    def _recent(self) -> list[Step]:
        return self._calls[-_RECENT_CALLS:]

    def _latest_answer(self) -> tuple[str, str] | None:
        last = self.steps[-1].turn if self.steps else None
        return (
            (last.speaker, last.text)
            if last and (last.speaker, last.kind) == ("assistant", "speech")
            else None
        )

    def _add(self, turn: Turn) -> Step:
        self.steps.append(step := Step(turn))
        for key in _keys(turn):
            self._known[key].append(step)
        self._calls += [step] if turn.kind == "call" else []
        return step

    def _repeat_of(self, turn: Turn, counts: Counter[Key]) -> Step | None:
        keys = _keys(turn)
        counts.update(keys)
        for key in keys:
            if len(self._known[key]) >= counts[key]:
                step = self._known[key][counts[key] - 1]
                # Equal calls under different ids were made twice.
                if not (step.turn.call_id and turn.call_id) or step.turn.call_id == turn.call_id:
                    return step
        return None

    def _take_result(self, turn: Turn, waiting: list[Step], counts: Counter[Key]) -> None:
        by_id = (
            step
            for step in (*reversed(waiting), *reversed(self._recent))
            if step.turn.call_id == turn.call_id
        )
        unshown = waiting or (step for step in self._recent if not step.shown)
        by_name = (
            step
            for step in unshown
            if turn.tool in ("", step.turn.tool) and not (turn.call_id and step.turn.call_id)
        )
        step = (next(by_id, None) if turn.call_id else None) or next(by_name, None)
        if step is not None:
            step.set_result(turn.text, shown=True)
            step.failed |= turn.is_error
            waiting[:] = [other for other in waiting if other is not step]
        elif self._repeat_of(turn, counts) is None:
            self._add(turn)

    def _call_for(self, ran: Step) -> Step | None:
        calls = [step for step in self._recent if not step.ran]
        if ran.turn.call_id and (same := [step for step in calls if step.turn.call_id == ran.turn.call_id]):
            return same[-1]
        # Tracers format arguments differently, so take the call with the most similar words.
        possible = (
            step
            for step in calls
            if step.turn.tool == ran.turn.tool and (step.result is None or step.words <= ran.words)
        )
        return min(
            possible, key=lambda step: (step.result is not None, len(step.words ^ ran.words)), default=None
        )


def _without_spaces(text: str) -> str:
    return "".join(text.split())


def _keys(turn: Turn) -> list[Key]:
    if turn.kind != "call":
        return [(turn.kind, turn.speaker, _without_spaces(turn.text))]
    by_content = ("call", turn.tool, json.dumps(decode_json(turn.text) or {}, sort_keys=True))
    return [("id", turn.tool, turn.call_id), by_content] if turn.call_id else [by_content]


def _messages(steps: list[Step]) -> Iterator[Message]:
    for step in steps:
        yield _message(step.turn)
        if step.result is not None:
            yield _result(replace(step.turn, text=step.result, is_error=step.failed))


def _message(turn: Turn) -> Message:
    if turn.kind == "call":
        return {"role": "assistant", "content": None, "tool_calls": [_call(turn)]}
    if turn.kind == "thinking":
        return {"role": turn.speaker, "content": None, "reasoning_content": turn.text}
    return _result(turn) if turn.kind == "result" else {"role": turn.speaker, "content": turn.text}


def _call(turn: Turn) -> dict[str, Any]:
    return {"id": turn.call_id, "type": "function", "function": {"name": turn.tool, "arguments": turn.text}}


def _result(turn: Turn) -> Message:
    message: Message = {"role": "tool", "tool_call_id": turn.call_id, "name": turn.tool, "content": turn.text}
    # A text that reads as an error needs no mark, and keeps the digest that it had without one.
    needs_mark = turn.is_error and error_line(replace(turn, is_error=False)) is None
    return message | {"is_error": True} if needs_mark else message
