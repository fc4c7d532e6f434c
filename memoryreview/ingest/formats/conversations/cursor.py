"""Cursor's agent transcripts. They hold tool calls, but no results, times or ids."""

import re
from collections.abc import Iterator
from functools import partial

from memoryreview.ingest.formats.conversations.build_episodes import (
    EpisodeDraft,
    LogItem,
    conversation_format,
)
from memoryreview.ingest.formats.conversations.messages import content_blocks, with_lower_case_role
from memoryreview.ingest.formats.conversations.transcript_lines import read_lines, unread
from memoryreview.ingest.formats.values import Json, as_object, dig, unique_id
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.text.conversation import Message, as_text, first_user_text

_QUERY = re.compile(r"</?user_query>")


def messages_of(lines: list[Json]) -> list[Message]:
    return [message for line in lines for message in _messages(with_lower_case_role(line))]


def _messages(line: Json) -> Iterator[Message]:
    if line.get("type") == "turn_ended" and line.get("error"):
        yield {"role": "system", "content": as_text(line["error"])}
    if not isinstance(line.get("role"), str) or not (content := dig(line, "message", "content")):
        return
    message = {"role": line["role"], "content": content}
    parts = _QUERY.split(first_user_text([message]), maxsplit=2)
    if len(parts) < 3:
        yield message
        return
    if results := [block for block in content_blocks(content) if block.get("type") == "tool_result"]:
        yield message | {"content": results}
    if context := f"{parts[0]}{parts[2]}".strip():
        yield {"role": "system", "content": context}
    yield {"role": "user", "content": parts[1].strip()}


def _session(source: ImportSource, lines: list[Json]) -> Iterator[LogItem]:
    # The file is named after its conversation.
    session = unique_id(source.path.stem)
    yield EpisodeDraft(source.name, {}, messages_of(lines), id=session, fields={"session": session})
    yield from unread(line for line in lines if not messages_of([line]))


def _is_message(line: Json) -> bool:
    """Only Cursor has the role outside the message, and no type."""
    message = as_object(line.get("message"))
    has_role = line.get("role") in ("user", "assistant") and "role" not in message
    content = message.get("content")
    return (
        has_role and "type" not in line and (isinstance(content, list) or "<user_query>" in as_text(content))
    )


def recognises(source: ImportSource) -> bool:
    return any(_is_message(with_lower_case_role(line)) for line in source.sample)


FORMAT = conversation_format("cursor", "a Cursor transcript", recognises, partial(read_lines, _session))
