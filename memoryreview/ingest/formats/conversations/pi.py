"""The sessions of pi, and of OpenClaw, which is built on it: a header, then a tree of entries."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from memoryreview.ingest.formats.conversations.branches import OTHER_BRANCHES, last_branch
from memoryreview.ingest.formats.conversations.build_episodes import (
    EpisodeDraft,
    LogItem,
    conversation_format,
)
from memoryreview.ingest.formats.conversations.messages import (
    content_blocks,
    interruption,
    last_model,
    plain_text,
    result_message,
    shell_messages,
    tool_use,
    user_messages,
)
from memoryreview.ingest.formats.conversations.transcript_lines import (
    folder_metadata,
    read_lines,
    split_sessions,
    unread,
)
from memoryreview.ingest.formats.values import Json, as_name, as_object, first_of, pick
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.text.conversation import Message

_ADDED_TO_CONTEXT = ("compaction", "branch_summary", "custom_message")
# OpenClaw opens a chat message with blocks of JSON about its sender and channel, and then with the time.
_ENVELOPE = re.compile(
    r"(?:(?:System(?: \(untrusted\))?: \[.*\n+)"
    r"|(?:[A-Z][\w ]{0,80} \(untrusted[\w ,]{0,80}\):\n```json\n(?:(?!```).*\n)*```\s*))*"
    r"(?:\[[A-Z][a-z]{2} \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]{0,20}\] )?"
)
# pi puts the files and the skill that a request names before it.
_PASTED = re.compile(r'(?:<(file|skill) name="[^"\n]*"[^>\n]*>(?s:.*?)</\1>(?:\n+|\Z))*')


def _messages(entry: Json) -> Iterator[Message]:
    if entry.get("type") not in ("message", *_ADDED_TO_CONTEXT):
        return
    message = as_object(entry.get("message")) if entry["type"] == "message" else entry
    role, content = as_name(message.get("role")).lower(), first_of(message, "content", "summary")
    if role == "user":
        yield from _request(plain_text(content))
    elif role == "assistant":
        if content:
            yield {"role": "assistant", "content": _blocks(content)} | pick(message, "model")
        if message.get("stopReason") == "aborted":
            yield interruption()
        elif message.get("errorMessage"):
            yield {"role": "system", "content": message["errorMessage"]}
    elif role == "toolresult":
        call_id, tool = as_name(message.get("toolCallId")), as_name(message.get("toolName"))
        yield result_message(_blocks(content), call_id, tool, failed=bool(message.get("isError")))
    elif role == "bashexecution":
        yield from shell_messages(message.get("command"), message.get("output"))
    elif content:
        yield {"role": "system", "content": _blocks(content)}


def _request(text: str) -> Iterator[Message]:
    added = found[0] if (found := _ENVELOPE.match(text)) else ""
    # A file that was sent with no words is itself the request.
    if not added and (pasted := _PASTED.match(text)) and pasted.end() < len(text):
        added = pasted[0]
    if added:
        yield {"role": "system", "content": added.strip()}
    yield from user_messages(text.removeprefix(added))


def _blocks(content: Any) -> list[Json]:
    return [
        tool_use(block.get("id"), block.get("name"), block.get("arguments"))
        if block.get("type") == "toolCall"
        else {key: value for key, value in block.items() if not key.endswith("Signature")}
        for block in content_blocks(content)
    ]


def _messages_of(entries: list[Json]) -> list[Message]:
    return [message | pick(entry, "timestamp") for entry in entries for message in _messages(entry)]


def _session_id(line: Json) -> Any:
    return line.get("type") == "session" and line.get("id")


def _sessions(source: ImportSource, lines: list[Json]) -> Iterator[LogItem]:
    for session, own in split_sessions(lines, _session_id, _messages_of):
        header, entries = own[0], [line for line in own if not _session_id(line)]
        messages = _messages_of(last_branch(entries, "id", "parentId"))
        names = (entry.get("name") for entry in reversed(entries) if entry.get("type") == "session_info")
        metadata = folder_metadata(header.get("cwd")) | {
            "title": next(names, None),
            "model": last_model(messages),
        }
        yield EpisodeDraft(
            source.name, header, messages, metadata, session, header.get("timestamp"), {"session": session}
        )
        yield LeftOut(OTHER_BRANCHES, len(_messages_of(entries)) - len(messages))
        # A "custom" entry is an extension's own state, which the model never sees.
        yield from unread(
            each for each in entries if each.get("type") != "custom" and not any(_messages(each))
        )


def recognises(source: ImportSource) -> bool:
    # `--mode json` prints the same header, and then events that repeat each message as it grows.
    if any(line.get("type") == "agent_start" for line in source.sample):
        return False
    return any(_session_id(line) and line.keys() >= {"cwd", "timestamp"} for line in source.sample)


FORMAT = conversation_format("pi", "a pi or OpenClaw session", recognises, partial(read_lines, _sessions))
