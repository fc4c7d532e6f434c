"""Gemini CLI's sessions: one JSON object, or lines in which a message's later copy replaces the earlier."""

from collections.abc import Iterator
from functools import partial

from memoryreview.ingest.formats.conversations import gemini_parts
from memoryreview.ingest.formats.conversations.build_episodes import (
    EpisodeDraft,
    LogItem,
    conversation_format,
    head_has_keys,
)
from memoryreview.ingest.formats.conversations.messages import interruption, user_messages
from memoryreview.ingest.formats.conversations.transcript_lines import read_lines, split_sessions, unread
from memoryreview.ingest.formats.values import Json, as_list, as_name, as_object, drop_empty, first_of, pick
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.text.conversation import Message, as_text

_NOTICES = ("info", "warning", "error")


def messages_of(lines: list[Json]) -> list[Message]:
    """Messages that the user rewound are kept, as they did happen."""
    entries = _entries(lines)
    answered = {as_name(call.get("id")) for entry in entries for call in _calls(entry) if call.get("result")}
    return [message | pick(entry, "timestamp") for entry in entries for message in _messages(entry, answered)]


def _entries(lines: list[Json]) -> list[Json]:
    entries: dict[str | int, Json] = {}
    # A patch rewrites earlier messages for the model's next call. Their first form is what happened.
    for line in (line for line in lines if "$patch" not in line):
        listed = first_of(as_object(line.get("$set")) or line, "messages")
        for entry in map(as_object, as_list(listed or line)):
            entries[as_name(entry.get("id")) or len(entries)] = entry
    return list(entries.values())


def _kind(entry: Json) -> str:
    return as_name(entry.get("type")).lower()


def _calls(entry: Json) -> list[Json]:
    listed = list(map(as_object, as_list(entry.get("toolCalls"))))
    return listed or gemini_parts.parts_of_kind(entry.get("content"), "functionCall")


def _messages(entry: Json, answered: set[str]) -> Iterator[Message]:
    kind, parts = _kind(entry), entry.get("content")
    text = gemini_parts.spoken_text(parts)
    if kind == "user":
        answers = gemini_parts.parts_of_kind(parts, "functionResponse")
        yield from (
            gemini_parts.result_of(each) for each in answers if as_name(each.get("id")) not in answered
        )
        if answers:
            # What comes with a result is the tool's, such as a picture that it read.
            yield from [{"role": "system", "content": text}] if text else []
            return
        # `displayContent` is what the user typed, before files were pasted in.
        typed = gemini_parts.spoken_text(entry.get("displayContent")) or text
        yield from (each | {"uuid": entry.get("id")} for each in user_messages(typed))
    elif kind == "gemini":
        thoughts = (as_text(as_object(each).get("description")) for each in as_list(entry.get("thoughts")))
        more = {
            "reasoning": "\n".join(thoughts) or gemini_parts.thinking(parts),
            "tool_calls": list(map(gemini_parts.call_of, _calls(entry))),
            "model": entry.get("model"),
        }
        yield {"role": "assistant", "content": text} | drop_empty(more)
        yield from (_result(call) for call in _calls(entry) if call.get("result"))
    elif kind in _NOTICES and text:
        yield interruption() if text.startswith("Request cancelled") else {"role": "system", "content": text}


def _result(call: Json) -> Message:
    # A call's record may also hold the results of the calls that were made with it.
    answers = gemini_parts.parts_of_kind(call["result"], "functionResponse")
    own = [each for each in answers if each.get("id") == call.get("id")] or answers
    response = own[0].get("response") if own else gemini_parts.spoken_text(call["result"])
    return gemini_parts.result_of(pick(call, "id", "name") | {"response": response}, call.get("status"))


def _sessions(source: ImportSource, lines: list[Json]) -> Iterator[LogItem]:
    for session, own in split_sessions(lines, lambda line: line.get("sessionId"), messages_of):
        header = own[0]
        yield EpisodeDraft(
            source.name, header, messages_of(own), {}, session, header.get("startTime"), {"session": session}
        )
        yield from unread(each for each in _entries(own) if _kind(each) not in ("user", "gemini", *_NOTICES))


def recognises(source: ImportSource) -> bool:
    keys = ("sessionId", "projectHash")
    return any(line.keys() >= set(keys) for line in source.sample) or head_has_keys(source, *keys)


FORMAT = conversation_format("gemini-cli", "a Gemini CLI session", recognises, partial(read_lines, _sessions))
