"""What `opencode export` prints: a session's `info`, and its messages."""

from collections.abc import Iterator
from itertools import groupby

from memoryreview.ingest.formats.conversations.build_episodes import (
    EpisodeDraft,
    LogItem,
    conversation_format,
    each_object,
    head_has_keys,
    read_records,
)
from memoryreview.ingest.formats.conversations.messages import (
    interruption,
    last_model,
    result_message,
    shell_messages,
    text_block,
    tool_use,
)
from memoryreview.ingest.formats.conversations.transcript_lines import folder_metadata, unread
from memoryreview.ingest.formats.values import (
    Json,
    as_list,
    as_name,
    as_object,
    dig,
    drop_empty,
    first_of,
    objects_in,
    pick,
)
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.text.conversation import Message, as_text

_KNOWN_PARTS = ("text", "reasoning", "tool", "file", "subtask")


def _session(place: str, export: Json) -> Iterator[LogItem]:
    info, entries = as_object(export.get("info")), objects_in(export, "messages")
    messages = [message for entry in entries for message in _messages(entry)]
    session, parent = as_name(info.get("id")), as_name(info.get("parentID"))
    metadata = folder_metadata(info.get("directory") or dig(info, "location", "directory")) | {
        **pick(info, "title", "version"),
        "model": last_model(messages),
        "parent": parent,
    }
    time = dig(info, "time", "created")
    yield EpisodeDraft(place, export, messages, metadata, session, time, {"session": parent or session})
    parts = (part for entry in entries for part in _parts(entry) or [entry] if not _is_shell(entry))
    yield from unread(part for part in parts if part.get("type") not in (*_KNOWN_PARTS, "retry"))


def _is_shell(entry: Json) -> bool:
    return entry.get("type") == "shell"


def _parts(entry: Json) -> list[Json]:
    """Return a message's parts. The newer layout, with no `info`, has them only in a reply."""
    if text := first_of(entry, "text", "summary"):
        files = [as_object(file) | {"type": "file"} for file in as_list(entry.get("files"))]
        return [text_block(as_text(text)), *files]
    return list(map(as_object, as_list(first_of(entry, "parts", "content"))))


def _messages(entry: Json) -> Iterator[Message]:
    info = as_object(entry.get("info")) or entry
    role = as_name(first_of(info, "role", "type")).lower()
    # The summary that replaces a long history is recorded as a reply.
    if role not in ("user", "assistant") or info.get("summary") is True:
        role = "system"
    model = drop_empty({"model": info.get("modelID") or dig(info, "model", "id")})
    if _is_shell(entry):
        yield from shell_messages(entry.get("command"), entry.get("output"))
    parts = [part for part in _parts(entry) if part.get("type") in _KNOWN_PARTS]
    for (is_added, is_call), run in groupby(parts, _sort):
        together = list(run)
        yield {"role": "system" if is_added else role, "content": list(map(_block, together))} | model
        if is_call:
            yield from filter(None, map(_result, together))
    if error := as_object(info.get("error")):
        aborted = first_of(error, "name", "type") in ("MessageAbortedError", "aborted")
        reason = dig(error, "data", "message") or first_of(error, "message", "name")
        yield interruption() if aborted else {"role": "system", "content": as_text(reason)}


def _sort(part: Json) -> tuple[bool, bool]:
    """Return whether OpenCode added this part by itself, and whether it is a tool call."""
    return bool(part.get("synthetic") or part.get("ignored")), part["type"] == "tool"


def _block(part: Json) -> Json:
    if part["type"] == "tool":
        return tool_use(*_call(part), dig(part, "state", "input"))
    if part["type"] == "file":
        return text_block(f"[file: {as_text(first_of(part, 'filename', 'name', 'mime'))}]")
    text = as_text(first_of(part, "text", "prompt"))
    return {"type": "thinking", "thinking": text} if part["type"] == "reasoning" else text_block(text)


def _call(part: Json) -> tuple[str, str]:
    return as_name(first_of(part, "callID", "id")), as_name(first_of(part, "tool", "name"))


def _result(part: Json) -> Message | None:
    state = as_object(part.get("state"))
    if state.get("status") not in ("completed", "error"):
        return None
    output = dig(state, "error", "message") or first_of(state, "error", "output", "content") or ""
    return result_message(output, *_call(part), failed=state["status"] == "error")


def recognises(source: ImportSource) -> bool:
    return any(
        as_name(dig(record, "info", "id")).startswith("ses_") and "messages" in record
        for record in source.sample
    ) or (head_has_keys(source, "info", "projectID") and '"ses_' in source.head)


def find(source: ImportSource) -> Iterator[LogItem]:
    return each_object(read_records(source), _session)


FORMAT = conversation_format("opencode", "an OpenCode session", recognises, find)
