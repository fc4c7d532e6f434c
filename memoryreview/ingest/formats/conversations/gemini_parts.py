"""Reads the parts of a message to or from the Gemini API, as Gemini CLI and Qwen Code record them."""

import re
from typing import Any

from memoryreview.ingest.formats.conversations.messages import result_message, tool_call
from memoryreview.ingest.formats.values import Json, as_list, as_name, as_object, dig, first_of, without
from memoryreview.lib.text.conversation import Message, as_text

_PASTED_FILES = "\n--- Content from referenced files ---"
_WRAPPING = re.compile(
    r"\A(?:<untrusted_context>\n)?(?:Output: )?|\nProcess Group PGID: \S+|\n</untrusted_context>\Z"
)


def spoken_text(parts: Any) -> str:
    """Return all but the thoughts, calls and results. A part of an unknown kind is kept as JSON."""
    texts = map(_text, as_list(parts))
    return "\n".join(text for text in texts if text and not text.startswith("<hook_context>"))


def typed_text(text: str) -> str:
    """Return a request without the files that were pasted in after it."""
    return text.partition(_PASTED_FILES)[0].strip()


def _text(part: Any) -> str:
    if not isinstance(part, dict):
        return as_text(part)
    if first_of(part, "thought", "functionCall", "functionResponse"):
        return ""
    if data := first_of(part, "inlineData", "fileData"):
        return "[image]" if as_name(dig(data, "mimeType")).startswith("image/") else "[file]"
    return as_text(part.get("text", without(part, "thought", "thoughtSignature") or None))


def thinking(parts: Any) -> str:
    return "\n".join(as_text(part.get("text")) for part in as_list(parts) if dig(part, "thought"))


def parts_of_kind(parts: Any, kind: str) -> list[Json]:
    return [found for part in as_list(parts) if (found := as_object(dig(part, kind)))]


def call_of(call: Json) -> Json:
    return tool_call(as_name(call.get("id")), as_name(call.get("name")), call.get("args"))


def result_of(answer: Json, status: Any = None) -> Message:
    """Convert a `functionResponse`."""
    response = answer.get("response")
    text = as_text(first_of(as_object(response), "output", "error") or response or None)
    call_id, tool = as_name(answer.get("id")), as_name(answer.get("name"))
    failed = status in ("error", "cancelled") or bool(dig(response, "error"))
    return result_message(_WRAPPING.sub("", text), call_id, tool, failed=failed)
