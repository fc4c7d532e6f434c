"""Codex's rollouts. The model's own items are `response_item` lines, which the `event_msg` lines repeat."""

import re
from collections.abc import Iterator
from functools import partial

from memoryreview.ingest.formats.conversations.build_episodes import EpisodeDraft, conversation_format
from memoryreview.ingest.formats.conversations.messages import (
    interruption,
    user_messages,
    with_lower_case_role,
)
from memoryreview.ingest.formats.conversations.transcript_lines import folder_metadata, read_session
from memoryreview.ingest.formats.values import Json, as_list, as_name, as_object, dig, pick, without
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.text.conversation import Message, first_user_text

_DETAILS = "internal_chat_message_metadata_passthrough"
# The lines around a command's exit code, which differ from run to run.
_HEADER = re.compile(
    r"\A(?:Chunk ID: .*\n)?(?:Wall time: .*\n)?((?:Process|Exit code:) .*\n)"
    r"(?:(?:Wall time|Original token count|Total output lines): .*\n)*Output:\n"
)


def messages_of(lines: list[Json]) -> list[Message]:
    return [message | pick(line, "timestamp") for line in lines for message in _messages(line)]


def _messages(line: Json) -> Iterator[Message]:
    item = with_lower_case_role(as_object(line.get("payload")))
    if line.get("type") == "event_msg" and item.get("type") == "turn_aborted":
        yield interruption()
    if line.get("type") != "response_item" or not isinstance(item.get("type"), str):
        return
    kinds = as_list(dig(item, _DETAILS, "content_item_kinds"))
    if "hooks.additional_context" in kinds:
        return
    if item.get("role") == "user" and (not kinds or any(as_name(kind).startswith("user.") for kind in kinds)):
        yield from (each | {"uuid": item.get("id")} for each in user_messages(first_user_text([item])))
    elif item.get("role") in ("user", "developer"):
        yield {"role": "system", "content": item.get("content")}
    elif isinstance(output := item.get("output"), str):
        yield without(item, _DETAILS) | {"output": _HEADER.sub(r"\1", output)}
    else:
        yield without(item, _DETAILS, "encrypted_content")


def _draft(source: ImportSource, lines: list[Json]) -> EpisodeDraft:
    def first(kind: str) -> Json:
        return next((as_object(line.get("payload")) for line in lines if line.get("type") == kind), {})

    header = first("session_meta")
    metadata = folder_metadata(header.get("cwd")) | {
        "model": first("turn_context").get("model"),
        "git_branch": dig(header, "git", "branch"),
        "version": header.get("cli_version"),
    }
    session = as_name(header.get("id"))
    return EpisodeDraft(
        source.name,
        header,
        messages_of(lines),
        metadata,
        session,
        header.get("timestamp"),
        {"session": session},
    )


def recognises(source: ImportSource) -> bool:
    return any(
        line.get("type") in ("session_meta", "response_item") and "payload" in line for line in source.sample
    )


FORMAT = conversation_format("codex", "a Codex session", recognises, partial(read_session, _draft))
