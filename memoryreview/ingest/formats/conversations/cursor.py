"""Cursor's agent transcripts. They hold tool calls, but no results, times or ids."""

import re
from collections.abc import Iterator
from functools import partial

from memoryreview.ingest.formats.conversations.build_episodes import EpisodeDraft, conversation_format
from memoryreview.ingest.formats.conversations.messages import with_lower_case_role
from memoryreview.ingest.formats.conversations.transcript_lines import read_session
from memoryreview.ingest.formats.values import Json, dig, unique_id
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.text.conversation import Message, first_user_text

_QUERY = re.compile(r"</?user_query>")


def messages_of(lines: list[Json]) -> list[Message]:
    return [
        message
        for line in filter(_is_message, map(with_lower_case_role, lines))
        for message in _messages(line)
    ]


def _messages(line: Json) -> Iterator[Message]:
    message = {"role": line["role"], "content": line["message"]["content"]}
    parts = _QUERY.split(first_user_text([message]), maxsplit=2)
    if len(parts) < 3:
        yield message
        return
    if context := f"{parts[0]}{parts[2]}".strip():
        yield {"role": "system", "content": context}
    yield {"role": "user", "content": parts[1].strip()}


def _is_message(line: Json) -> bool:
    return line.get("role") in ("user", "assistant") and isinstance(dig(line, "message", "content"), list)


def _draft(source: ImportSource, lines: list[Json]) -> EpisodeDraft:
    # The file is named after its conversation.
    session = unique_id(source.path.stem)
    return EpisodeDraft(source.name, {}, messages_of(lines), id=session, fields={"session": session})


def recognises(source: ImportSource) -> bool:
    return any(line.keys() == {"role", "message"} and _is_message(line) for line in source.sample)


FORMAT = conversation_format("cursor", "a Cursor transcript", recognises, partial(read_session, _draft))
