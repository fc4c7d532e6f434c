"""A conversation that grows from overlapping views of it, as each model call repeats what came before."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from memoryreview.ingest.formats.values import decode_json
from memoryreview.lib.text.conversation import Message, Turn

Key = tuple[str, ...]
# A tool's span is looked for among this many of the latest calls, so that a long trace stays quick.
_RECENT_CALLS = 200


@dataclass(eq=False)
class Step:
    """Something said, or a call with its result."""

    turn: Turn
    result: str | None = None
    # The result is the one that a model was shown, which outranks the tool's own account.
    shown: bool = False
    # A tool's span has been found for it.
    ran: bool = False
    # It is in an earlier episode of the trace.
    recorded: bool = False

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", self.turn.text))

    def answer(self, result: str, *, shown: bool) -> None:
        if not self.result or (shown and result and not self.shown):
            self.recorded &= bool(self.result) or not result
            self.result, self.shown = result, shown


class Transcript:
    def __init__(self, earlier: list[Turn]) -> None:
        self.steps: list[Step] = []
        self._known: defaultdict[Key, list[Step]] = defaultdict(list)
        self._calls: list[Step] = []
        self.hear(earlier, [])
        for step in self.steps:
            step.recorded = True

    def hear(self, asked: list[Turn], answered: list[Turn]) -> None:
        """One model call. Its third "yes" is new if there have been only two so far."""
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
                fresh = past_latest and turn.speaker == "user" and position == len(asked) - 1
                past_latest |= (turn.speaker, turn.text) == latest
            else:
                fresh = turn.kind != "call" and (not asked or len(self.steps) > size)
            step = self._repeat_of(turn, counts)
            step = self._add(turn) if step is None or fresh else step
            waiting += [step] if turn.kind == "call" else []

    def run(self, call: Turn, result: str | None) -> None:
        """One tool's span. It joins the model's call for it, if there was one."""
        step = self._call_for(Step(call)) or self._add(call)
        step.ran = True
        if result is not None:
            step.answer(result, shown=False)

    def awaits(self, tool: str) -> bool:
        return any(step.turn.tool == tool and not step.ran and not step.result for step in self._recent)

    def has_said(self, text: str) -> bool:
        wanted = _squeezed(text)
        said = (step.turn for step in reversed(self.steps) if step.turn.speaker == "assistant")
        return any(wanted in _squeezed(turn.text) for turn in said)

    def messages(self) -> list[Message]:
        """As OpenAI chat messages, without what was recorded earlier."""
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
            step.answer(turn.text, shown=True)
            waiting[:] = [other for other in waiting if other is not step]
        elif self._repeat_of(turn, counts) is None:
            self._add(turn)

    def _call_for(self, ran: Step) -> Step | None:
        calls = [step for step in self._recent if not step.ran]
        if ran.turn.call_id and (same := [step for step in calls if step.turn.call_id == ran.turn.call_id]):
            return same[-1]
        # Tracers spell arguments in their own ways, so the nearest in words is taken.
        possible = (
            step
            for step in calls
            if step.turn.tool == ran.turn.tool and (step.result is None or step.words <= ran.words)
        )
        return min(
            possible, key=lambda step: (step.result is not None, len(step.words ^ ran.words)), default=None
        )


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _keys(turn: Turn) -> list[Key]:
    if turn.kind != "call":
        return [(turn.kind, turn.speaker, _squeezed(turn.text))]
    by_content = ("call", turn.tool, json.dumps(decode_json(turn.text) or {}, sort_keys=True))
    return [("id", turn.tool, turn.call_id), by_content] if turn.call_id else [by_content]


def _messages(steps: list[Step]) -> Iterator[Message]:
    for step in steps:
        yield _message(step.turn)
        if step.result is not None:
            yield _result(replace(step.turn, text=step.result))


def _message(turn: Turn) -> Message:
    if turn.kind == "call":
        return {"role": "assistant", "content": None, "tool_calls": [_call(turn)]}
    if turn.kind == "thinking":
        return {"role": turn.speaker, "content": None, "reasoning_content": turn.text}
    return _result(turn) if turn.kind == "result" else {"role": turn.speaker, "content": turn.text}


def _call(turn: Turn) -> dict[str, Any]:
    return {"id": turn.call_id, "type": "function", "function": {"name": turn.tool, "arguments": turn.text}}


def _result(turn: Turn) -> Message:
    return {"role": "tool", "tool_call_id": turn.call_id, "name": turn.tool, "content": turn.text}
