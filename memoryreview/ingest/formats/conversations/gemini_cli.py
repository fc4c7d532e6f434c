"""Gemini CLI's sessions: one JSON object, or lines in which a message's later copy replaces the earlier."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from memoryreview.ingest.formats.conversations.build_episodes import (
    EpisodeDraft,
    conversation_format,
    head_has_keys,
)
from memoryreview.ingest.formats.conversations.messages import (
    interruption,
    result_message,
    tool_call,
    user_messages,
)
from memoryreview.ingest.formats.conversations.transcript_lines import read_session
from memoryreview.ingest.formats.values import (
    Json,
    as_list,
    as_name,
    as_object,
    dig,
    drop_empty,
    first_of,
    pick,
)
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.text.conversation import Message, as_text

_WRAPPING = re.compile(
    r"\A(?:<untrusted_context>\n)?(?:Output: )?|\nProcess Group PGID: \S+|\n</untrusted_context>\Z"
)


def messages_of(lines: list[Json]) -> list[Message]:
    """Messages that the user rewound are kept, as they did happen."""
    entries: dict[str | int, Json] = {}
    for line in lines:
        listed = first_of(as_object(line.get("$set")) or line, "messages")
        for entry in map(as_object, as_list(listed or line)):
            entries[as_name(entry.get("id")) or len(entries)] = entry
    return [message | pick(entry, "timestamp") for entry in entries.values() for message in _messages(entry)]


def _messages(entry: Json) -> Iterator[Message]:
    kind, text = as_name(entry.get("type")).lower(), _text(entry.get("content"))
    if kind == "user":
        # `displayContent` is what the user typed, before files were pasted in.
        typed = _text(entry.get("displayContent")) or text
        yield from (each | {"uuid": entry.get("id")} for each in user_messages(typed))
    elif kind == "gemini":
        calls = list(map(as_object, as_list(entry.get("toolCalls"))))
        thoughts = (as_text(as_object(each).get("description")) for each in as_list(entry.get("thoughts")))
        made = [
            tool_call(as_name(call.get("id")), as_name(call.get("name")), call.get("args")) for call in calls
        ]
        more = {"reasoning": "\n".join(thoughts), "tool_calls": made, "model": entry.get("model")}
        yield {"role": "assistant", "content": text} | drop_empty(more)
        yield from (_result(call) for call in calls if call.get("result"))
    elif kind in ("info", "warning", "error") and text:
        yield interruption() if text.startswith("Request cancelled") else {"role": "system", "content": text}


def _text(content: Any) -> str:
    texts = (part.get("text") if isinstance(part, dict) else part for part in as_list(content))
    return "\n".join(text for text in map(as_text, texts) if text and not text.startswith("<hook_context>"))


def _result(call: Json) -> Message:
    responses = [as_object(dig(part, "functionResponse", "response")) for part in as_list(call["result"])]
    text = "\n".join(as_text(first_of(each, "output", "error") or each or None) for each in responses)
    message = result_message(_WRAPPING.sub("", text), as_name(call.get("id")), as_name(call.get("name")))
    return message | ({"is_error": True} if call.get("status") in ("error", "cancelled") else {})


def _draft(source: ImportSource, lines: list[Json]) -> EpisodeDraft:
    header = lines[0] if lines else {}
    session = as_name(header.get("sessionId"))
    return EpisodeDraft(
        source.name, header, messages_of(lines), {}, session, header.get("startTime"), {"session": session}
    )


def recognises(source: ImportSource) -> bool:
    keys = ("sessionId", "projectHash")
    return any(line.keys() >= set(keys) for line in source.sample) or head_has_keys(source, *keys)


FORMAT = conversation_format("gemini-cli", "a Gemini CLI session", recognises, partial(read_session, _draft))
