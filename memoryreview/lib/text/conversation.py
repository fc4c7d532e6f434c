"""Reads the messages of OpenAI, Anthropic, LangChain and Vercel's AI SDK as one flat list of turns.

Messages are stored as the agent sent them, so nothing here may assume that they are well formed.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

Message = dict[str, Any]

_SPEAKERS = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system"}
# LangChain gives a message one of these types in place of a role.
_MESSAGE_TYPES = ("human", "ai", "system", "tool")
_CALLS = ("tool_use", "_call", "tool-call")
_RESULTS = ("tool_result", "call_output", "tool-result", "tool-error")
_ARGUMENTS = ("arguments", "input", "args", "action", "code", "queries")
# A tool that the provider runs has its answer in the same item as its call.
_HOSTED_RESULTS = ("output", "outputs", "results", "error")
_ATTACHMENTS = (
    *("image", "image_url", "input_image", "computer_screenshot"),
    *("audio", "input_audio", "file", "input_file", "document"),
    *("media", "image-data", "image-url", "file-data", "file-url"),
)
# The AI SDK's parts that only steer its user interface.
_SILENT = ("step-start", "tool-approval-request", "tool-approval-response")
_OUTPUT_TYPES = ("text", "json", "content", "error-text", "error-json")
_DENIED = "The call was denied."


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
        role, content = message.get("role"), message.get("content")
        if len(message) == 2 and role in ("user", "assistant", "system") and isinstance(content, str):
            # By far the commonest shape, and an import reads millions.
            if content.strip():
                found.append(Turn(role, content))
            continue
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
    if "role" not in message and not (message.get("type") in _MESSAGE_TYPES and "content" in message):
        yield from _item_turns(message)
        return
    role = as_text(message.get("role", message.get("type")))
    speaker = _SPEAKERS.get(role, role)
    content = message.get("content") or message.get("parts", message.get("content"))
    if speaker in ("tool", "function") and not any(map(_is_tool_part, _as_list(content))):
        name, call_id = as_text(message.get("name")), as_text(message.get("tool_call_id"))
        yield Turn("tool", _flat_text(content), "result", name, call_id, is_error(message))
        return
    if len(message) == 2 and isinstance(content, str):
        yield Turn(speaker, content)
        return
    thinking = message.get("reasoning_content") or message.get("reasoning") or message.get("thinking_blocks")
    yield Turn(speaker, _flat_text(thinking), "thinking")
    said = [turn for block in _as_list(content) for turn in _part_turns(speaker, block)]
    calls = _as_list(message.get("tool_calls")) + _as_list(message.get("function_call"))
    made = [_call_turn(speaker, call) for call in calls]
    # LangChain lists a call in the content too, where a streamed one lacks its arguments.
    listed = {turn.call_id for turn in made} - {""}
    yield from (turn for turn in said if turn.kind != "call" or turn.call_id not in listed)
    yield Turn(speaker, as_text(message.get("refusal")))
    yield from made


def _is_tool_part(part: Any) -> bool:
    if not isinstance(part, dict) or part.keys().isdisjoint(("toolCallId", "approvalId")):
        return False
    return as_text(part.get("type")).startswith(("tool-", "dynamic-tool"))


def _part_turns(speaker: str, part: Any) -> Iterator[Turn]:
    """In the AI SDK's `UIMessage`, one part holds a call and, once its state says so, the result."""
    if not (_is_tool_part(part) and "state" in part):
        yield _block_turn(speaker, part)
        return
    tool = as_text(part.get("toolName") or part["type"].removeprefix("tool-"))
    call_id, state = as_text(part.get("toolCallId")), as_text(part["state"])
    yield Turn(speaker, as_text(part.get("input", part.get("rawInput"))), "call", tool, call_id)
    if state.startswith("output-"):
        output = _DENIED if state == "output-denied" else part.get("errorText", part.get("output"))
        yield Turn("tool", as_text(output), "result", tool, call_id, state == "output-error")


def _item_turns(item: Message) -> Iterator[Turn]:
    yield (turn := _block_turn("assistant", item))
    result = next(filter(None, map(item.get, _HOSTED_RESULTS)), None)
    if turn.kind == "call" and result:
        yield Turn("tool", _flat_text(result), "result", turn.tool, turn.call_id, is_error(item))


def _block_turn(speaker: str, block: Any) -> Turn:
    if not isinstance(block, dict):
        return Turn(speaker, as_text(block))
    kind = as_text(block.get("type"))
    if kind.endswith(_CALLS):
        return _call_turn(speaker, block)
    if kind.endswith(_RESULTS):
        return _result_turn(block)
    if kind in _SILENT:
        return Turn(speaker, "")
    if kind in ("thinking", "redacted_thinking", "reasoning"):
        thinking = block.get("thinking") or block.get("summary") or block.get("content")
        return Turn(speaker, _flat_text(thinking or block.get("text") or block.get("reasoning")), "thinking")
    if kind in _ATTACHMENTS:
        return Turn(speaker, f"[{kind.removeprefix('input_').removesuffix('_url').partition('-')[0]}]")
    if kind in ("source-url", "source-document"):
        return Turn(speaker, f"[source: {as_text(block.get('url') or block.get('title'))}]")
    return Turn(speaker, as_text(block.get("text", block.get("refusal", block))))


def _call_turn(speaker: str, call: Any) -> Turn:
    if not isinstance(call, dict):
        return Turn(speaker, as_text(call), "call")
    function = next((call[key] for key in ("function", "custom") if isinstance(call.get(key), dict)), call)
    arguments = next((function[key] for key in _ARGUMENTS if key in function), None)
    call_id = as_text(call.get("call_id") or call.get("toolCallId") or call.get("id"))
    kind, name = as_text(call.get("type")), as_text(function.get("name") or call.get("toolName"))
    built_in = kind.removesuffix("_call") if kind.endswith("_call") else ""
    return Turn(speaker, as_text(arguments), "call", name or built_in, call_id)


def _result_turn(block: Message) -> Turn:
    call_id = as_text(block.get("tool_use_id") or block.get("call_id") or block.get("toolCallId"))
    output = next((block[key] for key in ("content", "output", "result", "error") if key in block), None)
    text, failed = _flat_text(output), is_error(block)
    # The AI SDK wraps an output in an object that gives its type.
    if _is_tool_part(block) and isinstance(output, dict):
        if (kind := output.get("type")) == "execution-denied":
            text = f"{_DENIED} {as_text(output.get('reason'))}".strip()
        elif kind in _OUTPUT_TYPES and "value" in output:
            text = _flat_text(output["value"]) if kind == "content" else as_text(output["value"])
            failed |= kind.startswith("error-")
    return Turn("tool", text, "result", as_text(block.get("toolName")), call_id, failed)


def is_error(result: Message) -> bool:
    return any(map(result.get, ("is_error", "isError", "error"))) or result.get("status") == "error"


def _flat_text(content: Any) -> str:
    return "\n".join(_block_turn("tool", block).text for block in _as_list(content))


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
