"""One part of a message, in the dialects that `text.conversation` does not know."""

from typing import Any

from memoryreview.ingest.formats.spans.values import first, mapping, unpacked, word
from memoryreview.lib.text.conversation import Turn, as_text, turns

# Gemini and Bedrock name a part by its only key, where others give it a `type`.
_KEYED = {
    **dict.fromkeys(("function_call", "functionCall", "toolUse"), "tool_call"),
    **dict.fromkeys(("function_response", "functionResponse", "toolResult"), "tool_call_response"),
    **dict.fromkeys(("inline_data", "inlineData", "file_data", "fileData"), "file"),
}
_CALLS = ("tool_call", "tool-call", "server_tool_call", "custom_tool_call")
_RESULTS = ("tool_call_response", "tool-result", "server_tool_call_response")
_TEXTS = ("text", "input_text", "output_text")
_IDS = ("call_id", "tool_call_id", "toolCallId", "toolUseId", "id")


def part_turns(speaker: str, part: Any) -> list[Turn]:
    if not isinstance(part, dict):
        return [Turn(speaker, as_text(part))]
    part = _typed(part)
    kind = word(part.get("type"))
    if kind in _CALLS:
        return [call_turn(part)]
    if kind in _RESULTS:
        said = first(part, "response", "result", "output", "content", "server_tool_call_response")
        return [result_turn(part, said)]
    if kind in ("reasoning", "thinking") or part.get("thought") is True:
        thought = first(part, "content", "text", "thinking", "summary")
        return [Turn(speaker, result_text(thought), "thinking")]
    if kind in ("blob", "uri", "file"):
        return [Turn(speaker, f"[{word(part.get('modality')) or 'file'}]")]
    if kind in _TEXTS:
        return [Turn(speaker, as_text(first(part, "text", "content")))]
    return turns([{"role": speaker, "content": [part]}])


def _typed(part: dict[str, Any]) -> dict[str, Any]:
    key = None if part.get("type") else next((key for key in _KEYED if mapping(part.get(key))), None)
    if key is None:
        return mapping(part.get("message_content")) or part
    return mapping(part[key]) | {"type": _KEYED[key]}


def is_part(value: Any) -> bool:
    """Tells a part from a model's own JSON, which is to stay as it was written."""
    part = mapping(value)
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
    return len(part) == 1 and ("text" in part or not part.keys().isdisjoint(_KEYED))


def call_turn(call: Any) -> Turn:
    outer = mapping(mapping(call).get("tool_call")) or mapping(call)
    inner = mapping(outer.get("function")) or outer
    names = ("arguments", "args", "input", "server_tool_call")
    arguments = next((inner[name] for name in names if inner.get(name) is not None), None if outer else call)
    tool, call_id = word(first(inner, "name", "toolName")), word(first(outer, *_IDS))
    return Turn("assistant", as_text(unpacked(arguments)), "call", tool, call_id)


def result_turn(holder: dict[str, Any], said: Any) -> Turn:
    tool, call_id = word(first(holder, "name", "toolName")), word(first(holder, *_IDS))
    return Turn("tool", result_text(said), "result", tool, call_id)


def result_text(value: Any) -> str:
    """What a tool answered, out of MCP's or LangChain's envelope."""
    found = unpacked(value)
    envelope = mapping(mapping(found).get("kwargs")) or mapping(found)
    if envelope.get("type") == "tool" or "tool_call_id" in envelope or _all_text(envelope.get("content")):
        found = value = envelope.get("content")
    if _all_text(found):
        return "\n".join(as_text(first(block, "text", "content")) for block in found)
    return as_text(found if isinstance(found, str) else value)


def _all_text(value: Any) -> bool:
    blocks = [mapping(block) for block in value] if isinstance(value, list) else []
    return bool(blocks) and all(
        block.get("type") in (*_TEXTS, "summary_text") or block.keys() == {"text"} for block in blocks
    )
