"""Finds the turns in a span's input or output, whichever library wrote it."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from memoryreview.ingest.formats.spans.parts import call_turn, is_part, part_turns, result_turn
from memoryreview.ingest.formats.spans.values import first, is_empty, listed, mapping, unpacked, word
from memoryreview.lib.text.conversation import Turn, as_text

# The speaker of JSON that holds no message. It is shown only for want of anything better.
DATA = "data"

_SPEAKERS = {
    **dict.fromkeys(("user", "human", "humanmessage"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "aimessage", "aimessagechunk", "chatbot"), "assistant"),
    **dict.fromkeys(("system", "developer", "systemmessage"), "system"),
    **dict.fromkeys(("tool", "function", "toolmessage", "tool-response"), "tool"),
}
_SYSTEM = ("system", "system_prompt", "instructions", "system_instruction", "systemInstruction")
# Where requests, responses and frameworks keep what was said, the likeliest first.
_HOLDERS = {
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
_DEEPEST = 10
# What LangSmith's exporter writes in place of a conversation that it failed to serialise.
_GARBLED = {"content": "role"}


def turns_in(value: Any, speaker: str) -> list[Turn]:
    """`speaker` is "user" for an input and "assistant" for an output. It speaks what names no role."""
    value = unpacked(value)
    if is_empty(value) or value == _GARBLED:
        return []
    found = _find(value, speaker, _DEEPEST)
    if found is None:
        return [Turn(DATA, as_text(value))]
    return [turn for turn in found if turn.text.strip() or turn.kind in ("call", "result")]


def system_turns(value: Any) -> list[Turn]:
    content = first(value, "parts", "content") if isinstance(value, dict) else value
    return [turn for turn in _said("system", content) if turn.text.strip()]


def _find(value: Any, speaker: str, depth: int) -> list[Turn] | None:
    """None where there is no message to be found."""
    if isinstance(value, str):
        inner = unpacked(value)
        return (_find(inner, speaker, depth - 1) if inner is not value else None) or [Turn(speaker, value)]
    if depth <= 0:
        return None
    if isinstance(value, list):
        return _find_in_list(value, speaker, depth)
    return _find_in_object(value, speaker, depth) if isinstance(value, dict) else None


def _find_in_list(items: list[Any], speaker: str, depth: int) -> list[Turn] | None:
    if items and all(map(is_part, items)):
        return _said(speaker, items)
    # LangChain takes a message as a pair, such as ["human", "Hello"].
    if len(items) == 2 and word(items[0]) in _SPEAKERS:
        return _said(_SPEAKERS[word(items[0])], items[1])
    found = [_find(item, speaker, depth - 1) for item in items]
    if all(turns is None for turns in found):
        return None
    unread = ([Turn(speaker, as_text(item))] for item in items)
    return [
        turn for turns, raw in zip(found, unread, strict=True) for turn in (raw if turns is None else turns)
    ]


def _find_in_object(record: dict[str, Any], speaker: str, depth: int) -> list[Turn] | None:
    if record.get("type") == "constructor" and isinstance(record.get("id"), list):
        record = {"type": word(record["id"][-1:] and record["id"][-1])} | mapping(record.get("kwargs"))
    elif word(record.get("type")) in _SPEAKERS and isinstance(record.get("data"), dict):
        record = {"type": record["type"]} | record["data"]
    if role := _role(record, speaker):
        return list(_message(role, record))
    if record.get("type") in _ITEMS or word(record.get("type")).endswith("_call"):
        return part_turns("assistant", record)
    held = (record[name] for name in _HOLDERS[speaker] if not is_empty(record.get(name)))
    found = next((turns for value in held if (turns := _find(value, speaker, depth - 1)) is not None), None)
    if found is None:
        return None
    return system_turns(first(record, *_SYSTEM) or first(mapping(record.get("config")), *_SYSTEM)) + found


def _role(record: dict[str, Any], speaker: str) -> str | None:
    named, kind = word(record.get("role")).lower(), word(record.get("type")).lower()
    if named and not record.keys().isdisjoint(
        ("content", "contents", "parts", "tool_calls", "function_call")
    ):
        return _SPEAKERS.get(named.removeprefix("messagerole."), named)
    if "content" in record and kind in _SPEAKERS:
        return _SPEAKERS[kind]
    if record.get("tool_calls") or record.get("parts"):
        return "assistant" if record.get("tool_calls") else speaker
    # A message that only names its role has nothing to say.
    return named if named and record.keys() <= {"role", "finish_reason"} else None


def _message(role: str, message: dict[str, Any]) -> Iterator[Turn]:
    content = first(message, "parts", "contents", "content")
    if role == "tool":
        yield from _results(message, content)
        return
    extra = mapping(message.get("additional_kwargs"))
    yield Turn(role, as_text(message.get("reasoning_content") or extra.get("reasoning_content")), "thinking")
    said = _said(role, content)
    yield from said
    yield Turn(role, as_text(message.get("refusal")))
    calls = first(message, "tool_calls", "toolCalls", "function_call") or first(extra, "tool_calls")
    if name := message.get("function_call_name"):
        calls = {"name": name, "arguments": message.get("function_call_arguments_json")}
    # LangChain lists an Anthropic model's calls both ways.
    if not any(turn.kind == "call" for turn in said):
        yield from map(call_turn, listed(unpacked(calls)))


def _results(message: dict[str, Any], content: Any) -> list[Turn]:
    parts = _parts(content)
    inner = [turn for part in parts if is_part(part) for turn in part_turns("user", part)]
    if any(turn.kind == "result" for turn in inner):
        return inner
    # Langfuse's LangChain handler lists the tools on offer as if they were messages.
    if "tool_call_id" not in message and mapping(content).keys() & {"function", "input_schema", "parameters"}:
        return []
    blocks = [mapping(part).get("message_content", part) for part in parts]
    return [result_turn(message, blocks if isinstance(content, list) else content)]


def _said(speaker: str, content: Any) -> list[Turn]:
    """Neighbouring texts become one, as the next call may carry them as a single string."""
    found: list[Turn] = []
    each = (turn for part in _parts(content) for turn in part_turns(speaker, part))
    for kind, group in groupby(each, lambda turn: turn.kind):
        run = list(group)
        found += [Turn(speaker, "\n".join(turn.text for turn in run))] if kind == "speech" else run
    return found


def _parts(content: Any) -> list[Any]:
    inner = unpacked(content)
    return inner if isinstance(inner, list) and any(map(is_part, inner)) else listed(content)
