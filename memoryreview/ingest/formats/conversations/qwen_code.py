"""Qwen Code's sessions. The lines are laid out like Claude Code's, but hold the Gemini API's messages."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from memoryreview.ingest.formats.conversations import gemini_parts
from memoryreview.ingest.formats.conversations.build_episodes import (
    EpisodeDraft,
    LogItem,
    conversation_format,
)
from memoryreview.ingest.formats.conversations.messages import last_model, user_messages
from memoryreview.ingest.formats.conversations.transcript_lines import folder_metadata, read_lines, unread
from memoryreview.ingest.formats.values import Json, as_name, dig, drop_empty, pick
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.text.conversation import Message

# The subtypes of a "user" line that the user wrote. The others are notifications, timers and other agents.
_TYPED = (None, "mid_turn_user_message", "realtime_message")


def _messages(line: Json) -> Iterator[Message]:
    kind, parts = as_name(line.get("type")).lower(), dig(line, "message", "parts")
    text = gemini_parts.spoken_text(parts)
    for answer in gemini_parts.parts_of_kind(parts, "functionResponse"):
        yield gemini_parts.result_of(answer, dig(line, "toolCallResult", "status"))
    if kind == "assistant" and parts:
        calls = list(map(gemini_parts.call_of, gemini_parts.parts_of_kind(parts, "functionCall")))
        more = {"reasoning": gemini_parts.thinking(parts), "tool_calls": calls, "model": line.get("model")}
        yield {"role": "assistant", "content": text} | drop_empty(more)
    elif kind == "user" and line.get("subtype") in _TYPED and line.get("provenance") in (None, "real_user"):
        # `displayText` is what the user typed, before files were pasted in.
        typed = as_name(dig(line, "systemPayload", "displayText")) or gemini_parts.typed_text(text)
        if added := text.replace(typed, "", 1).strip():
            yield {"role": "system", "content": added}
        yield from user_messages(typed)
    elif text:
        yield {"role": "system", "content": text}


def _sessions(source: ImportSource, lines: list[Json]) -> Iterator[LogItem]:
    threads: dict[tuple[str, str], list[Json]] = defaultdict(list)
    session = ""
    for line in lines:
        session = as_name(line.get("sessionId")) or session
        threads[session, as_name(line.get("agentId"))].append(line)
    for (session, agent), own in threads.items():
        messages = [message | pick(line, "timestamp") for line in own for message in _messages(line)]
        titles = filter(None, (dig(line, "systemPayload", "customTitle") for line in reversed(own)))
        metadata = folder_metadata(own[0].get("cwd")) | {
            "title": next(titles, None),
            "model": last_model(messages),
            "git_branch": own[0].get("gitBranch"),
            "version": own[0].get("version"),
            "agent_id": agent,
            "parent": agent and session,
        }
        key = session and f"{session}/{agent}".rstrip("/")
        yield EpisodeDraft(
            source.name, own[0], messages, metadata, key, own[0].get("timestamp"), {"session": session}
        )
    yield from unread(line for line in lines if "systemPayload" not in line and not any(_messages(line)))


def is_line(line: Json) -> bool:
    is_linked = line.keys() >= {"uuid", "parentUuid", "sessionId"}
    return is_linked and ("systemPayload" in line or isinstance(dig(line, "message", "parts"), list))


def recognises(source: ImportSource) -> bool:
    return any(map(is_line, source.sample))


FORMAT = conversation_format("qwen-code", "a Qwen Code session", recognises, partial(read_lines, _sessions))
