"""Reads OpenAI and Anthropic messages as one flat list of turns.

Messages are stored as the agent sent them, so nothing here may assume that they are well formed.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

Message = dict[str, Any]

_SPEAKERS = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system"}
_CALLS = ("tool_use", "_call")
_ARGUMENTS = ("arguments", "input", "args", "action", "code", "queries")
# A tool that the provider runs has its answer in the same item as its call.
_HOSTED_RESULTS = ("output", "outputs", "results", "error")
_ATTACHMENTS = (
    *("image", "image_url", "input_image", "computer_screenshot"),
    *("audio", "input_audio", "file", "input_file", "document"),
)


@dataclass(frozen=True, slots=True)
class Turn:
    speaker: str
    text: str
    kind: Literal["speech", "thinking", "call", "result"] = "speech"
    tool: str = ""
    call_id: str = ""
    # True for a result that the agent's framework marked as an error.
    is_error: bool = False


def turns(messages: list[Message]) -> list[Turn]:
    found: list[Turn] = []
    # Ids may repeat within a run, so a result belongs to the latest call with its id.
    tools: dict[str, str] = {}
    for message in messages:
        for turn in _message_turns(message):
            if turn.kind == "call":
                tools[turn.call_id] = turn.tool
            elif turn.kind == "result" and not turn.tool:
                turn = replace(turn, tool=tools.get(turn.call_id, ""))
            if turn.text.strip() or turn.kind in ("call", "result"):
                found.append(turn)
    return found


def first_user_text(messages: list[Message]) -> str:
    for message in messages:
        texts = [turn.text for turn in turns([message]) if turn.speaker == "user"]
        if texts:
            return "\n".join(texts)
    return ""


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _message_turns(message: Message) -> Iterator[Turn]:
    if "role" not in message:
        yield from _item_turns(message)
        return
    role = as_text(message["role"])
    speaker = _SPEAKERS.get(role, role)
    content = message.get("content")
    if speaker in ("tool", "function"):
        name, call_id = as_text(message.get("name")), as_text(message.get("tool_call_id"))
        yield Turn("tool", _flat_text(content), "result", name, call_id, _is_error(message))
        return
    if len(message) == 2 and isinstance(content, str):
        # By far the commonest shape, and an import reads millions.
        yield Turn(speaker, content)
        return
    thinking = message.get("reasoning_content") or message.get("reasoning") or message.get("thinking_blocks")
    yield Turn(speaker, _flat_text(thinking), "thinking")
    yield from (_block_turn(speaker, block) for block in _as_list(content))
    yield Turn(speaker, as_text(message.get("refusal")))
    for call in _as_list(message.get("tool_calls")) + _as_list(message.get("function_call")):
        yield _call_turn(speaker, call)


def _item_turns(item: Message) -> Iterator[Turn]:
    yield (turn := _block_turn("assistant", item))
    result = next(filter(None, map(item.get, _HOSTED_RESULTS)), None)
    if turn.kind == "call" and result:
        yield Turn("tool", _flat_text(result), "result", turn.tool, turn.call_id, _is_error(item))


def _block_turn(speaker: str, block: Any) -> Turn:
    if not isinstance(block, dict):
        return Turn(speaker, as_text(block))
    kind = as_text(block.get("type"))
    if kind.endswith(_CALLS):
        return _call_turn(speaker, block)
    if kind.endswith(("tool_result", "call_output")):
        call_id = as_text(block.get("tool_use_id") or block.get("call_id"))
        text = _flat_text(block.get("content", block.get("output")))
        return Turn("tool", text, "result", "", call_id, _is_error(block))
    if kind in ("thinking", "redacted_thinking", "reasoning"):
        thinking = block.get("thinking") or block.get("summary") or block.get("content")
        return Turn(speaker, _flat_text(thinking), "thinking")
    if kind in _ATTACHMENTS:
        return Turn(speaker, f"[{kind.removeprefix('input_').removesuffix('_url')}]")
    return Turn(speaker, as_text(block.get("text", block.get("refusal", block))))


def _call_turn(speaker: str, call: Any) -> Turn:
    if not isinstance(call, dict):
        return Turn(speaker, as_text(call), "call")
    function = next((call[key] for key in ("function", "custom") if isinstance(call.get(key), dict)), call)
    arguments = next((function[key] for key in _ARGUMENTS if key in function), None)
    call_id, kind = as_text(call.get("call_id") or call.get("id")), as_text(call.get("type"))
    built_in = kind.removesuffix("_call") if kind.endswith("_call") else ""
    return Turn(speaker, as_text(arguments), "call", as_text(function.get("name")) or built_in, call_id)


def _is_error(result: Message) -> bool:
    return any(map(result.get, ("is_error", "isError", "error"))) or result.get("status") == "error"


def _flat_text(content: Any) -> str:
    return "\n".join(_block_turn("tool", block).text for block in _as_list(content))


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
