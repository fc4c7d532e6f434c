"""Writes OpenAI chat messages from what other formats hold."""

from typing import Any

from memoryreview.ingest.formats.conversations.values import Json, as_list, as_object, as_word, dig, filled
from memoryreview.lib.text.conversation import Message, as_text

TOOL_DEFINITIONS = "tool definitions (their names are kept)"


def call_message(text: Any, call_id: str, tool: str, arguments: Any) -> Message:
    return {"role": "assistant", "content": text, "tool_calls": [tool_call(call_id, tool, arguments)]}


def tool_call(call_id: str, tool: str, arguments: Any) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": tool, "arguments": as_text(arguments)}}


def result_message(content: Any, call_id: str = "", tool: str = "") -> Message:
    return {"role": "tool", "content": content} | filled({"tool_call_id": call_id, "name": tool})


def in_lower_case(message: Message) -> Message:
    role = message.get("role")
    return message | {"role": role.strip().lower()} if isinstance(role, str) else message


def tool_names(definitions: Any) -> list[str]:
    """Definitions are long, and the same in every episode."""
    tools = map(as_object, as_list(definitions))
    return [as_word(dig(tool, "function", "name") or tool.get("name") or tool.get("type")) for tool in tools]
