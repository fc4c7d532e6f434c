"""Codex's rollouts. The model's own items are `response_item` lines, which the `event_msg` lines repeat."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from memoryreview.ingest.formats.conversations.build_episodes import (
    EpisodeDraft,
    LogItem,
    conversation_format,
)
from memoryreview.ingest.formats.conversations.messages import (
    interruption,
    plain_text,
    result_message,
    user_messages,
    with_lower_case_role,
)
from memoryreview.ingest.formats.conversations.transcript_lines import (
    folder_metadata,
    read_lines,
    split_sessions,
    unread,
)
from memoryreview.ingest.formats.values import Json, as_list, as_name, as_object, dig, pick, without
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.text.conversation import Message, as_text

_DETAILS = "internal_chat_message_metadata_passthrough"
_LINE_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "world_state", "compacted")
# The editor's extension and the app put open files and selections before this heading.
_REQUEST = re.compile(r"^## My request(?: for Codex)?:\s*", re.MULTILINE)
# The lines around a command's exit code, which differ from run to run.
_HEADER = re.compile(
    r"\A(?:Chunk ID: .*\n)?(?:Wall time: .*\n)?((?:Process|Exit code:) .*\n)"
    r"(?:(?:Wall time|Original token count|Total output lines): .*\n)*Output:\n"
)


def messages_of(lines: list[Json]) -> list[Message]:
    return [message | pick(line, "timestamp") for line in lines for message in _messages(_wrapped(line))]


def _wrapped(line: Json) -> Json:
    """Until September 2025, the header and the items were written bare."""
    if "payload" in line:
        return line
    is_header = "type" not in line and line.keys() >= {"id", "timestamp"}
    return {"type": "session_meta" if is_header else "response_item", "payload": line}


def _messages(line: Json) -> Iterator[Message]:
    item = with_lower_case_role(as_object(line.get("payload")))
    if line.get("type") == "event_msg" and item.get("type") == "turn_aborted":
        yield interruption()
    elif line.get("type") == "compacted" and item.get("message"):
        yield {"role": "system", "content": as_text(item["message"])}
    elif line.get("type") == "response_item" and not _is_from_hook(item):
        yield from _item_messages(item)


def _content_kinds(item: Json) -> list[str]:
    return list(map(as_name, as_list(dig(item, _DETAILS, "content_item_kinds"))))


def _is_from_hook(item: Json) -> bool:
    return "hooks.additional_context" in _content_kinds(item)


def _item_messages(item: Json) -> Iterator[Message]:
    kind, role, kinds = as_name(item.get("type")), item.get("role"), _content_kinds(item)
    if role == "user" and (not kinds or any(each.startswith("user.") for each in kinds)):
        text = plain_text(item.get("content"))
        if text.startswith("# ") and (heading := _REQUEST.search(text)):
            yield {"role": "system", "content": text[: heading.start()].strip()}
            text = text[heading.end() :]
        yield from (each | {"uuid": item.get("id")} for each in user_messages(text))
    elif role in ("user", "developer") or kind == "agent_message":
        yield {"role": "system", "content": item.get("content")}
    elif kind == "tool_search_output":
        yield result_message(as_text(item.get("tools")), as_name(item.get("call_id")))
    elif isinstance(output := item.get("output"), str):
        yield without(item, _DETAILS) | {"output": _HEADER.sub(r"\1", output)}
    elif role in ("assistant", "system") or kind.endswith(("reasoning", "_call", "_call_output")):
        yield without(item, _DETAILS, "encrypted_content")


def _session_id(line: Json) -> Any:
    return _wrapped(line).get("type") == "session_meta" and dig(_wrapped(line), "payload", "id")


def _first(kind: str, lines: list[Json]) -> Json:
    return next((as_object(line["payload"]) for line in map(_wrapped, lines) if line.get("type") == kind), {})


def _sessions(source: ImportSource, lines: list[Json]) -> Iterator[LogItem]:
    for session, own in split_sessions(lines, _session_id, messages_of):
        header = _first("session_meta", own)
        metadata = folder_metadata(header.get("cwd")) | {
            "model": _first("turn_context", own).get("model"),
            "git_branch": dig(header, "git", "branch"),
            "version": header.get("cli_version"),
        }
        time = header.get("timestamp") or own[0].get("timestamp")
        yield EpisodeDraft(
            source.name, header, messages_of(own), metadata, session, time, {"session": session}
        )
    for line in map(_wrapped, lines):
        item = as_object(line["payload"])
        if line.get("type") not in _LINE_TYPES:
            yield from unread([line])
        elif line["type"] == "response_item" and not any(_item_messages(item)):
            yield from unread([item])


def recognises(source: ImportSource) -> bool:
    first = source.sample[0] if source.sample else {}
    has_bare_header = {"id", "timestamp"} <= first.keys() <= {"id", "timestamp", "instructions", "git"}
    return any(
        (line.get("type") in ("session_meta", "response_item") and "payload" in line)
        or (has_bare_header and (line.get("record_type") == "state" or line.get("type") == "message"))
        for line in source.sample
    )


FORMAT = conversation_format("codex", "a Codex session", recognises, partial(read_lines, _sessions))
