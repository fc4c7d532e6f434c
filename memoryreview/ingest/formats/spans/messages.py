"""Finds the turns in a span's input or output, whichever library wrote it."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from memoryreview.ingest.formats.values import (
    as_list,
    as_object,
    decode_json,
    first_of,
    is_empty,
    scalar_text,
)
from memoryreview.lib.text.conversation import Turn, as_text, is_error, turns

# Gemini and Bedrock name a part by its only key, where others give it a `type`.
_PART_TYPES_BY_KEY = {
    **dict.fromkeys(("function_call", "functionCall", "toolUse"), "tool_call"),
    **dict.fromkeys(("function_response", "functionResponse", "toolResult"), "tool_call_response"),
    **dict.fromkeys(("inline_data", "inlineData", "file_data", "fileData"), "file"),
}
_CALLS = ("tool_call", "tool-call", "server_tool_call", "custom_tool_call")
_RESULTS = ("tool_call_response", "tool-result", "server_tool_call_response")
_TEXTS = ("text", "input_text", "output_text")
_IDS = ("call_id", "tool_call_id", "toolCallId", "toolUseId", "id")

# The speaker for JSON that holds no message. Such a turn is used only if there is nothing better.
DATA = "data"
_SPEAKERS = {
    **dict.fromkeys(("user", "human", "humanmessage"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "aimessage", "aimessagechunk", "chatbot"), "assistant"),
    **dict.fromkeys(("system", "developer", "systemmessage"), "system"),
    **dict.fromkeys(("tool", "function", "toolmessage", "tool-response"), "tool"),
}
_SYSTEM = ("system", "system_prompt", "instructions", "system_instruction", "systemInstruction")
# The keys under which requests, responses and frameworks hold messages, the likeliest first.
_MESSAGE_KEYS = {
    "user": (
        *("messages", "contents", "input", "inputs", "prompt", "prompts", "question", "query", "task"),
        *("user_input", "user_message", "new_message", "message", "content", "text", "kwargs", "args"),
    ),
    "assistant": (
        *("choices", "candidates", "generations", "messages", "message", "answer", "final_output", "output"),
        *("outputs", "response", "result", "completion", "content", "text"),
    ),
}
_ITEMS = ("function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output", "reasoning")
_MAX_DEPTH = 10
# What LangSmith's exporter writes in place of a conversation that it failed to serialise.
_GARBLED = {"content": "role"}


def part_turns(speaker: str, part: Any) -> list[Turn]:
    if not isinstance(part, dict):
        return [Turn(speaker, as_text(part))]
    part = _with_type(part)
    kind = scalar_text(part.get("type"))
    if kind in _CALLS:
        return [call_turn(part)]
    if kind in _RESULTS:
        result = first_of(part, "response", "result", "output", "content", "server_tool_call_response")
        return [result_turn(part, result)]
    if kind in ("reasoning", "thinking") or part.get("thought") is True:
        thought = first_of(part, "content", "text", "thinking", "summary")
        return [Turn(speaker, result_text(thought), "thinking")]
    if kind in ("blob", "uri", "file"):
        return [Turn(speaker, f"[{scalar_text(part.get('modality')) or 'file'}]")]
    if kind in _TEXTS:
        return [Turn(speaker, as_text(first_of(part, "text", "content")))]
    return turns([{"role": speaker, "content": [part]}])


def _with_type(part: dict[str, Any]) -> dict[str, Any]:
    key = (
        None
        if part.get("type")
        else next((key for key in _PART_TYPES_BY_KEY if as_object(part.get(key))), None)
    )
    if key is None:
        return as_object(part.get("message_content")) or part
    return as_object(part[key]) | {"type": _PART_TYPES_BY_KEY[key]}


def is_part(value: Any) -> bool:
    """Return whether this is a message part, rather than JSON that a model wrote, which is kept as it is."""
    part = as_object(value)
    if "type" in part:
        return part["type"] in (
            *_TEXTS,
            *_CALLS,
            *_RESULTS,
            "tool_use",
            "tool_result",
            "thinking",
            "image_url",
        )
    return len(part) == 1 and ("text" in part or not part.keys().isdisjoint(_PART_TYPES_BY_KEY))


def call_turn(call: Any) -> Turn:
    outer = as_object(as_object(call).get("tool_call")) or as_object(call)
    inner = as_object(outer.get("function")) or outer
    names = ("arguments", "args", "input", "server_tool_call")
    arguments = next((inner[name] for name in names if inner.get(name) is not None), None if outer else call)
    tool, call_id = scalar_text(first_of(inner, "name", "toolName")), scalar_text(first_of(outer, *_IDS))
    return Turn("assistant", as_text(decode_json(arguments)), "call", tool, call_id)


def result_turn(part: dict[str, Any], result: Any) -> Turn:
    tool, call_id = scalar_text(first_of(part, "name", "toolName")), scalar_text(first_of(part, *_IDS))
    # Vercel's AI SDK gives an error as an output of the type "error-text" or "error-json".
    failed = is_error(part) or scalar_text(as_object(result).get("type")).startswith("error-")
    return Turn("tool", result_text(result), "result", tool, call_id, failed)


def result_text(value: Any) -> str:
    """Return a tool's result as text, without MCP's or LangChain's envelope."""
    found = decode_json(value)
    # LangSmith records what a tool returned under "output".
    if as_object(found).keys() == {"output"} and _is_tool_message(found["output"]):
        found = found["output"]
    envelope = _unwrapped(found)
    if _is_tool_message(found) or _all_text(envelope.get("content")):
        found = value = envelope.get("content")
    if _all_text(found):
        return "\n".join(as_text(first_of(block, "text", "content")) for block in found)
    return as_text(found if isinstance(found, str) else value)


def _unwrapped(value: Any) -> dict[str, Any]:
    return as_object(as_object(value).get("kwargs")) or as_object(value)


def _is_tool_message(value: Any) -> bool:
    return _unwrapped(value).get("type") == "tool" or "tool_call_id" in _unwrapped(value)


def _all_text(value: Any) -> bool:
    blocks = [as_object(block) for block in value] if isinstance(value, list) else []
    return bool(blocks) and all(
        block.get("type") in (*_TEXTS, "summary_text") or block.keys() == {"text"} for block in blocks
    )


def turns_in(value: Any, speaker: str) -> list[Turn]:
    """Return the turns in a value. `speaker` is the default role: "user" or "assistant"."""
    value = decode_json(value)
    if is_empty(value) or value == _GARBLED:
        return []
    found = _find(value, speaker, _MAX_DEPTH)
    if found is None:
        return [Turn(DATA, as_text(value))]
    return [turn for turn in found if turn.text.strip() or turn.kind in ("call", "result")]


def system_turns(value: Any) -> list[Turn]:
    content = first_of(value, "parts", "content") if isinstance(value, dict) else value
    return [turn for turn in _content_turns("system", content) if turn.text.strip()]


def _find(value: Any, speaker: str, depth: int) -> list[Turn] | None:
    """Search a value for turns. Return None if it holds no message."""
    if isinstance(value, str):
        inner = decode_json(value)
        return (_find(inner, speaker, depth - 1) if inner is not value else None) or [Turn(speaker, value)]
    if depth <= 0:
        return None
    if isinstance(value, list):
        return _find_in_list(value, speaker, depth)
    return _find_in_object(value, speaker, depth) if isinstance(value, dict) else None


def _find_in_list(items: list[Any], speaker: str, depth: int) -> list[Turn] | None:
    if items and all(map(is_part, items)):
        return _content_turns(speaker, items)
    # LangChain takes a message as a pair, such as ["human", "Hello"].
    if len(items) == 2 and scalar_text(items[0]) in _SPEAKERS:
        return _content_turns(_SPEAKERS[scalar_text(items[0])], items[1])
    found = [_find(item, speaker, depth - 1) for item in items]
    if all(turns is None for turns in found):
        return None
    unread = ([Turn(speaker, as_text(item))] for item in items)
    return [
        turn for turns, raw in zip(found, unread, strict=True) for turn in (raw if turns is None else turns)
    ]


def _find_in_object(record: dict[str, Any], speaker: str, depth: int) -> list[Turn] | None:
    if record.get("type") == "constructor" and isinstance(record.get("id"), list):
        record = {"type": scalar_text(record["id"][-1:] and record["id"][-1])} | as_object(
            record.get("kwargs")
        )
    elif scalar_text(record.get("type")) in _SPEAKERS and isinstance(record.get("data"), dict):
        record = {"type": record["type"]} | record["data"]
    if role := _role(record, speaker):
        return list(_message(role, record))
    if record.get("type") in _ITEMS or scalar_text(record.get("type")).endswith("_call"):
        return part_turns("assistant", record)
    values = (record[name] for name in _MESSAGE_KEYS[speaker] if not is_empty(record.get(name)))
    found = next((turns for value in values if (turns := _find(value, speaker, depth - 1)) is not None), None)
    if found is None:
        return None
    return (
        system_turns(first_of(record, *_SYSTEM) or first_of(as_object(record.get("config")), *_SYSTEM))
        + found
    )


def _role(record: dict[str, Any], speaker: str) -> str | None:
    named, kind = scalar_text(record.get("role")).lower(), scalar_text(record.get("type")).lower()
    if named and not record.keys().isdisjoint(
        ("content", "contents", "parts", "tool_calls", "function_call")
    ):
        return _SPEAKERS.get(named.removeprefix("messagerole."), named)
    if "content" in record and kind in _SPEAKERS:
        return _SPEAKERS[kind]
    if record.get("tool_calls") or record.get("parts"):
        return "assistant" if record.get("tool_calls") else speaker
    # A message with only a role is an empty message, not data.
    return named if named and record.keys() <= {"role", "finish_reason"} else None


def _message(role: str, message: dict[str, Any]) -> Iterator[Turn]:
    content = first_of(message, "parts", "contents", "content")
    if role == "tool":
        yield from _results(message, content)
        return
    extra = as_object(message.get("additional_kwargs"))
    yield Turn(role, as_text(message.get("reasoning_content") or extra.get("reasoning_content")), "thinking")
    content_turns = _content_turns(role, content)
    yield from content_turns
    yield Turn(role, as_text(message.get("refusal")))
    calls = first_of(message, "tool_calls", "toolCalls", "function_call") or first_of(extra, "tool_calls")
    if name := message.get("function_call_name"):
        calls = {"name": name, "arguments": message.get("function_call_arguments_json")}
    # LangChain lists an Anthropic model's calls both ways.
    if not any(turn.kind == "call" for turn in content_turns):
        yield from map(call_turn, as_list(decode_json(calls)))


def _results(message: dict[str, Any], content: Any) -> list[Turn]:
    parts = _parts(content)
    inner = [turn for part in parts if is_part(part) for turn in part_turns("user", part)]
    if any(turn.kind == "result" for turn in inner):
        return inner
    # Langfuse's LangChain handler lists the tools on offer as if they were messages.
    if "tool_call_id" not in message and as_object(content).keys() & {
        "function",
        "input_schema",
        "parameters",
    }:
        return []
    blocks = [as_object(part).get("message_content", part) for part in parts]
    return [result_turn(message, blocks if isinstance(content, list) else content)]


def _content_turns(speaker: str, content: Any) -> list[Turn]:
    """Convert content to turns. Adjacent texts are joined, as the next call may repeat them as one string."""
    found: list[Turn] = []
    each = (turn for part in _parts(content) for turn in part_turns(speaker, part))
    for kind, group in groupby(each, lambda turn: turn.kind):
        run = list(group)
        found += [Turn(speaker, "\n".join(turn.text for turn in run))] if kind == "speech" else run
    return found


def _parts(content: Any) -> list[Any]:
    inner = decode_json(content)
    return inner if isinstance(inner, list) and any(map(is_part, inner)) else as_list(content)
