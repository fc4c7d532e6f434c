"""Converts LangChain's and Pydantic AI's messages to OpenAI's form. Any other message stays as it is.

They are recognised by their fields, so neither library is imported.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from .jsonable import as_text, jsonable

Message = dict[str, Any]

_LANGCHAIN_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool"}
_PYDANTIC_ROLES = {
    "system-prompt": "system",
    "user-prompt": "user",
    "text": "assistant",
    "file": "assistant",
    # The framework's objection to an answer, which the user never said.
    "retry-prompt": "system",
    "retry-feedback": "system",
    "capability": "system",
}


def chat_messages(messages: Iterable[Any]) -> list[Any]:
    converted: list[Any] = []
    instructions = None
    for message in map(jsonable, messages):
        if isinstance(message, list) and len(message) == 2 and isinstance(role := message[0], str):
            converted.append({"role": _LANGCHAIN_ROLES.get(role, role), "content": message[1]})
        elif not isinstance(message, dict) or "role" in message:
            converted.append(message)
        elif message.get("kind") in ("request", "response") and isinstance(message.get("parts"), list):
            # Each request repeats the instructions.
            if message.get("instructions") not in (None, instructions):
                instructions = message["instructions"]
                converted.append({"role": "system", "content": instructions})
            converted += _from_pydantic_ai(message["parts"])
        else:
            converted.append(_from_langchain(message))
    return converted


def tool_result(call_id: Any, name: Any, content: Any, *, is_error: bool) -> Message:
    message = {"role": "tool", "tool_call_id": call_id, "name": name, "content": content}
    return {key: value for key, value in message.items() if value is not None} | (
        {"is_error": True} if is_error else {}
    )


def _tool_call(call_id: Any, name: Any, arguments: Any) -> dict[str, Any]:
    function = {"name": name, "arguments": as_text(arguments or {})}
    return {"id": call_id, "type": "function", "function": function}


def _from_langchain(message: Message) -> Message:
    role = _LANGCHAIN_ROLES.get(str(message.get("type")).removesuffix("MessageChunk").lower())
    if role is None or "content" not in message:
        return message
    if role == "tool":
        failed = message.get("status") == "error"
        return tool_result(
            message.get("tool_call_id"), message.get("name"), message["content"], is_error=failed
        )
    calls = [*message.get("tool_calls", ()), *message.get("invalid_tool_calls", ())]
    extra = message.get("additional_kwargs", {})
    optional = {
        "name": message.get("name"),
        "reasoning_content": extra.get("reasoning_content"),
        "refusal": extra.get("refusal"),
        "tool_calls": [_tool_call(call.get("id"), call.get("name"), call.get("args")) for call in calls],
    }
    return {"role": role, "content": message["content"]} | {
        key: each for key, each in optional.items() if each
    }


def _from_pydantic_ai(parts: list[dict[str, Any]]) -> Iterator[Message]:
    """Parts that only keep the framework's own accounts are left out."""
    for part in parts:
        kind, content = part.get("part_kind", ""), part.get("content")
        call = part.get("tool_call_id"), part.get("tool_name")
        if kind.endswith("tool-call"):
            yield {"role": "assistant", "content": None, "tool_calls": [_tool_call(*call, part.get("args"))]}
        elif part.get("tool_name"):
            failed = kind == "retry-prompt" or part.get("outcome") in ("failed", "retried")
            yield tool_result(*call, _pydantic_text(content), is_error=failed)
        elif kind == "thinking":
            yield {"role": "assistant", "content": None, "reasoning_content": content}
        elif kind == "speech":
            yield {"role": part["speaker"], "content": part.get("transcript") or "[audio]"}
        elif kind in _PYDANTIC_ROLES:
            yield {"role": _PYDANTIC_ROLES[kind], "content": user_text(content)}


def user_text(content: Any) -> str:
    """Return the text of a Pydantic AI prompt, which may be a list of texts and attachments."""
    items = content if isinstance(content, list) else [content]
    return "\n".join(filter(None, map(_pydantic_text, items)))


def _pydantic_text(content: Any) -> str:
    if isinstance(content, list) and any(map(_attachment, content)):
        return user_text(content)
    kind = content.get("kind") if isinstance(content, dict) else None
    if kind in ("text-content", "structured-content", "cache-point"):
        return as_text(content.get("content", ""))
    return _attachment(content) or ("" if content is None else as_text(content))


def _attachment(content: Any) -> str | None:
    kind = content.get("kind") if isinstance(content, dict) else None
    if kind == "binary" and "media_type" in content:
        return f"[{content['media_type']}]"
    if kind in ("image-url", "audio-url", "video-url", "document-url"):
        return f"[{kind.removesuffix('-url')}: {content.get('url')}]"
    return None
