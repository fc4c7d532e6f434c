"""Turns a recorded conversation into one that either provider accepts."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import regex

from memoryreview.lib.text.budget import estimate_tokens
from memoryreview.lib.text.cleaning import clean, digest
from memoryreview.lib.text.conversation import Message, Turn, turns
from memoryreview.lib.text.terms import UNSPACED
from memoryreview.lib.text.tool_calls import ToolCall, tool_calls
from memoryreview.lib.text.tool_definitions import Definition, functions

OPENING = "(The conversation begins.)"
CONTINUE = "(Continue.)"
NO_OUTPUT = "(No output.)"
# The pieces into which tokenisers split text first. Each takes a token or more.
_PIECE = regex.compile(
    rf"[{UNSPACED}]{{1,3}}|[^\s\p{{L}}\p{{N}}]?[\p{{L}}\p{{M}}]+|\p{{N}}{{1,3}}|[^\s\p{{L}}\p{{N}}]+"
)
_SMALLEST_CONTEXT = 1000


@dataclass(frozen=True)
class Chat:
    system: str
    # In OpenAI's form. The user's is first and the assistant's is never last, as many chat templates insist.
    messages: list[Message]
    # The tools' definitions under the names that are sent, and the original of each such name.
    tools: list[Definition] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)

    def estimated_tokens(self) -> int:
        calls = [call for each in self.messages for call in each.get("tool_calls", ())]
        texts = [
            self.system,
            *(each["content"] for each in self.messages),
            *map(json.dumps, calls + self.tools),
        ]
        return sum(map(estimate_tokens, texts))

    def is_longer_than(self, tokens: int) -> bool:
        """Return whether the prompt is clearly longer than the server's count, which means it was cut."""
        if tokens < _SMALLEST_CONTEXT:
            return False
        text = "\n".join([self.system, *(each["content"] for each in self.messages)])
        # A count at a power of two is probably the context's size. Any other count gets some slack.
        fills_a_context = any((tokens + spare).bit_count() == 1 for spare in (0, 1))
        return tokens < len(_PIECE.findall(text)) * (1 if fills_a_context else 0.7)


def normalise(system: str, messages: list[Message], tools: Sequence[Definition] = ()) -> Chat:
    """With no tools, the recorded calls and results become text, which is all that providers then accept."""
    # Thinking is left out: it belongs to the recorded run, and providers do not take it back unsigned.
    recorded = [turn for turn in turns(messages) if turn.kind != "thinking"]
    instructions = [system, *(turn.text for turn in recorded if turn.speaker == "system")]
    spoken = [turn for turn in recorded if turn.speaker != "system"]
    defined = functions(tools)
    sent = list(_messages(spoken, tool_calls(spoken) if defined else []))
    if not sent or sent[0]["role"] != "user":
        sent.insert(0, {"role": "user", "content": OPENING})
    if sent[-1]["role"] == "assistant":
        sent.append({"role": "user", "content": CONTINUE})
    return Chat(
        clean("\n\n".join(text for text in instructions if text.strip())),
        sent,
        [each | {"name": _allowed_name(each["name"])} for each in defined],
        {_allowed_name(each["name"]): each["name"] for each in defined},
    )


def _messages(spoken: list[Turn], native: list[ToolCall]) -> Iterator[Message]:
    """Join each side's turns. A native call's result must follow it at once, wherever it was recorded."""
    calls, results = {each.step: each for each in native}, {each.result_step for each in native}
    for role, group in groupby(enumerate(spoken), lambda numbered: _role(numbered[1])):
        steps = [step for step, _ in group if step not in results]
        text = clean("\n\n".join(_text(spoken[step]) for step in steps if step not in calls))
        if made := [calls[step] for step in steps if step in calls]:
            yield {"role": role, "content": text, "tool_calls": list(map(_native_call, made))}
            for each in made:
                result = clean(each.result.text) if each.result.text.strip() else NO_OUTPUT
                yield {"role": "tool", "tool_call_id": _call_id(each), "content": result}
        elif steps:
            yield {"role": role, "content": text}


def _native_call(each: ToolCall) -> Message:
    arguments = clean(json.dumps(each.input, ensure_ascii=False))
    function = {"name": _allowed_name(each.call.tool), "arguments": arguments}
    return {"id": _call_id(each), "type": "function", "function": function}


def _call_id(each: ToolCall) -> str:
    """Recorded ids may repeat or be missing. Mistral's templates want nine letters and digits."""
    return f"call{each.step:05}"


def _allowed_name(name: str) -> str:
    if regex.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        return name
    return f"{regex.sub(r'[^A-Za-z0-9_-]', '_', name)[:57]}_{digest(name)[:6]}"


def _role(turn: Turn) -> str:
    return "assistant" if turn.speaker == "assistant" else "user"


def _text(turn: Turn) -> str:
    if turn.kind == "call":
        return f"[Called {turn.tool or 'a tool'}] {turn.text}".rstrip()
    if turn.kind == "result":
        return f"[Result of {turn.tool or 'a tool'}] {turn.text}".rstrip()
    return turn.text
