"""Turns a recorded conversation into one that either provider accepts with no tool definitions."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import regex

from memoryreview.lib.text.budget import estimate_tokens
from memoryreview.lib.text.cleaning import clean
from memoryreview.lib.text.conversation import Turn, turns
from memoryreview.lib.text.terms import UNSPACED

OPENING = "(The conversation begins.)"
CONTINUE = "(Continue.)"
# The pieces into which tokenisers split text first. Each takes a token or more.
_PIECE = regex.compile(
    rf"[{UNSPACED}]{{1,3}}|[^\s\p{{L}}\p{{N}}]?[\p{{L}}\p{{M}}]+|\p{{N}}{{1,3}}|[^\s\p{{L}}\p{{N}}]+"
)
_SMALLEST_CONTEXT = 1000


@dataclass(frozen=True)
class Chat:
    system: str
    # Plain text. The roles alternate, and the user's is first and last, as many chat templates insist.
    messages: list[dict[str, str]]

    def estimated_tokens(self) -> int:
        return estimate_tokens(self.system) + sum(estimate_tokens(each["content"]) for each in self.messages)

    def is_longer_than(self, tokens: int) -> bool:
        """Return whether the prompt is clearly longer than the server's count, which means it was cut."""
        if tokens < _SMALLEST_CONTEXT:
            return False
        text = "\n".join([self.system, *(each["content"] for each in self.messages)])
        # A count at a power of two is probably the context's size. Any other count gets some slack.
        fills_a_context = any((tokens + spare).bit_count() == 1 for spare in (0, 1))
        return tokens < len(_PIECE.findall(text)) * (1 if fills_a_context else 0.7)


def normalise(system: str, messages: list[dict[str, Any]]) -> Chat:
    # Thinking is left out: it belongs to the recorded run, and providers do not take it back unsigned.
    recorded = [turn for turn in turns(messages) if turn.kind != "thinking"]
    instructions = [system, *(turn.text for turn in recorded if turn.speaker == "system")]
    spoken = [turn for turn in recorded if turn.speaker != "system"]
    plain = [
        {"role": role, "content": clean("\n\n".join(map(_text, group)))}
        for role, group in groupby(spoken, _role)
    ]
    if not plain or plain[0]["role"] != "user":
        plain.insert(0, {"role": "user", "content": OPENING})
    if plain[-1]["role"] != "user":
        plain.append({"role": "user", "content": CONTINUE})
    return Chat(clean("\n\n".join(text for text in instructions if text.strip())), plain)


def _role(turn: Turn) -> str:
    return "assistant" if turn.speaker == "assistant" else "user"


def _text(turn: Turn) -> str:
    if turn.kind == "call":
        return f"[Called {turn.tool or 'a tool'}] {turn.text}".rstrip()
    if turn.kind == "result":
        return f"[Result of {turn.tool or 'a tool'}] {turn.text}".rstrip()
    return turn.text
