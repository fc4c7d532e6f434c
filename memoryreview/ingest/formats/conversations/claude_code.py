"""Claude Code's transcripts: a line for each event of a session, or of one of its sub-agents."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby, pairwise
from operator import itemgetter
from typing import Any

from memoryreview.ingest.formats.conversations import qwen_code
from memoryreview.ingest.formats.conversations.build_episodes import (
    EpisodeDraft,
    LogItem,
    conversation_format,
)
from memoryreview.ingest.formats.conversations.claude_queue import Queue
from memoryreview.ingest.formats.conversations.messages import content_blocks, split_context, text_block
from memoryreview.ingest.formats.conversations.transcript_lines import (
    Line,
    folder_metadata,
    transcript_lines,
    unread,
)
from memoryreview.ingest.formats.values import Json, as_name, as_object, dig, first_of, pick, without
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.text.cleaning import digest
from memoryreview.lib.text.conversation import Message, as_text, first_user_text

COMMAND = "command"

_OUTPUT = re.compile(r"<(?:(?:local-command|bash)-std(?:out|err)|task-notification)>")
_OUTPUT_MARKUP = re.compile(r"</?(?:local-command|bash)-std(?:out|err)>|\x1b\[[0-9;]*m")

_TITLES = {"summary": "summary", "ai-title": "aiTitle", "custom-title": "customTitle"}
# Types that start with these hold text, but only Claude Code's own prompts, or a copy of a message.
_BOOKKEEPING = ("attachment", "system", "progress", "queue-operation", "stream_event", "api-request-")
# The second is for `--output-format stream-json`.
_MESSAGE_KEYS = ({"sessionId", "uuid"}, {"session_id", "parent_tool_use_id"})
_OWN_KEYS = {"summary": "leafUuid", "file-history-snapshot": "messageId", "queue-operation": "operation"}
# Claude Code sends this to its sub-agents at start-up, to fill the prompt cache.
_WARM_UP = "Warmup"
_NOT_PRINTED = "requests, which stream-json does not print (the transcripts in ~/.claude/projects have them)"


def messages_in(line: Json) -> list[Message]:
    return [message | pick(line, "timestamp") for message in _messages(line)]


def messages_of(lines: list[Json]) -> list[Message]:
    """Return the main conversation's messages. A user's message has its line's id."""
    thread, queue = Thread("", "", ""), Queue()
    for line in chain(chain.from_iterable(map(queue.lines_for, lines)), queue.missing_lines()):
        for message in () if line.get("isSidechain") else messages_in(line):
            thread.add(message | pick(line, "uuid") if message["role"] == "user" else message)
    return thread.messages


def _messages(line: Json) -> Iterator[Message]:
    kind, content = as_name(line.get("type")).lower(), dig(line, "message", "content")
    if kind == "assistant" and content:
        is_synthetic = line.get("isApiErrorMessage") or dig(line, "message", "model") == "<synthetic>"
        reply = pick(line["message"], "id", "model", "usage")
        yield {"role": "system" if is_synthetic else "assistant", "content": content_blocks(content)} | reply
    elif kind == "user":
        yield from _from_user(content, by_harness=bool(line.get("isMeta") or line.get("isCompactSummary")))
    elif kind == "system" and line.get("content"):
        yield {"role": "system", "content": _OUTPUT_MARKUP.sub("", as_text(line["content"]))}
    elif dig(line, "attachment", "type") == "queued_command":
        # What the user typed while Claude was at work.
        queued = line["attachment"]
        by_harness = bool(queued.get("isMeta")) or dig(queued, "origin", "kind") not in (None, "human")
        yield from _from_user(queued.get("prompt"), by_harness=by_harness)


def _from_user(content: Any, *, by_harness: bool) -> Iterator[Message]:
    parts = (part for block in content_blocks(content) for part in _with_authors(block, by_harness))
    for author, run in groupby(parts, itemgetter(0)):
        yield author | {"content": [block for _, block in run]}


def _with_authors(block: Json, by_harness: bool) -> Iterator[tuple[Json, Json]]:
    if block.get("type") != "text":
        yield {"role": "user"}, block
        return
    added, typed = split_context(as_text(block.get("text")))
    if added:
        yield {"role": "system"}, text_block(added)
    if _OUTPUT.match(typed):
        yield {"role": "tool", "name": "output"}, text_block(_OUTPUT_MARKUP.sub("", typed))
    elif command := _command(typed):
        yield {"role": "user", "name": COMMAND}, text_block(command)
        if expansion := _inside(typed, "command-contents"):
            yield {"role": "system"}, text_block(expansion)
    elif typed:
        yield {"role": "system" if by_harness else "user"}, text_block(typed)


def _command(text: str) -> str:
    """Return a shell or slash command as the user typed it, or "" if the text is not one."""
    if text.startswith("<bash-input>"):
        return f"!{_inside(text, 'bash-input')}"
    if text.startswith("<command-") and (name := _inside(text, "command-name")):
        return f"/{name.lstrip('/')} {_inside(text, 'command-args')}".strip()
    return ""


def _inside(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


@dataclass
class Thread:
    """A session's main conversation, or one sub-agent's."""

    place: str
    session: str
    agent: str
    title: str = ""
    # The other fields of the thread's first message line.
    first_line: Json = field(default_factory=dict)
    messages: list[Message] = field(default_factory=list)

    def add(self, message: Message) -> None:
        """Add a message. A reply is logged as one line per block, so lines with the same id are joined."""
        last = self.messages[-1] if self.messages else {}
        if "id" in message and message["id"] == last.get("id"):
            last["content"] += message["content"]
            last |= pick(message, "usage")
        else:
            self.messages.append(message)


class SessionLog:
    def __init__(self) -> None:
        self.threads: list[Thread] = []
        self.left_out: Counter[str] = Counter()
        self._by_name: dict[tuple[str, str], Thread] = {}
        self._by_line: dict[str, Thread] = {}
        self._seen: set[str] = set()
        # Pairs of id and title. The id is a line's for a summary, and a session's for any other title.
        self._titles: list[tuple[str, str]] = []

    def add(self, place: str, line: Json) -> None:
        kind, line_id = as_name(line.get("type")), as_name(line.get("uuid"))
        if kind in _TITLES:
            self._titles.append(
                (as_name(first_of(line, "leafUuid", "sessionId")), as_name(line.get(_TITLES[kind])))
            )
        elif not (messages := messages_in(line)):
            self.left_out.update(_missed(line))
            # A later message may name this line as its parent.
            if line_id and (parent := self._parent(line)):
                self._by_line[line_id] = parent
        elif not line_id or (line_digest := digest([line_id, messages])) not in self._seen:
            thread = self._thread(place, line)
            thread.first_line = thread.first_line or without(line, "message", "toolUseResult")
            for message in messages:
                thread.add(message)
            if line_id:
                self._seen.add(line_digest)
                self._by_line[line_id] = thread

    def _parent(self, line: Json) -> Thread | None:
        return self._by_line.get(as_name(first_of(line, "parentUuid", "logicalParentUuid")))

    def _thread(self, place: str, line: Json) -> Thread:
        session, parent = _session(line), self._parent(line)
        agent = _agent(line, parent)
        if (session, agent) in self._by_name:
            return self._by_name[session, agent]
        latest = next((each for each in reversed(self.threads) if each.agent == agent), None)
        if parent and parent.agent == agent:
            # A resumed session goes on under a new id.
            thread, parent.session = parent, session or parent.session
        elif latest and (line.get("type") == "assistant" or not session):
            # No conversation opens with a reply.
            return latest
        else:
            self.threads.append(thread := Thread(place, session, agent))
        self._by_name[session, agent] = thread
        return thread

    def drafts(self) -> Iterator[LogItem]:
        for name, title in self._titles:
            if thread := self._by_line.get(name) or self._by_name.get((name, "")):
                thread.title = title
        yield from map(_draft, self.threads)
        printed = (each for each in self.threads if "session_id" in each.first_line)
        yield LeftOut(_NOT_PRINTED, sum(not _task(each.messages) for each in printed))
        yield from (LeftOut(what, count) for what, count in self.left_out.items())


def _session(line: Json) -> str:
    # The second spelling is that of `--output-format stream-json`.
    return as_name(first_of(line, "sessionId", "session_id"))


def _agent(line: Json, parent: Thread | None) -> str:
    if not line.get("isSidechain"):
        return as_name(line.get("parent_tool_use_id"))
    # Before sub-agents had ids and files of their own, only their chain of lines told them apart.
    return as_name(line.get("agentId")) or (parent.agent if parent else "") or as_name(line.get("uuid"))


def _missed(line: Json) -> list[str]:
    """Say what a user would miss of a line that gave no message."""
    if dig(line, "attachment", "type") == "file":
        return ["files that were attached to a message"]
    is_bookkeeping = as_name(line.get("type")).startswith(_BOOKKEEPING)
    return [] if is_bookkeeping else [each.what for each in unread([line])]


def _draft(thread: Thread) -> LogItem:
    task = _task(thread.messages)
    replies = [message for message in thread.messages if message["role"] == "assistant"]
    if not task and not replies:
        return LeftOut("sessions that hold only local commands")
    if thread.agent and task == _WARM_UP:
        return LeftOut("sub-agents' warm-up calls")
    metadata = {
        "title": thread.title,
        "model": replies[-1].get("model") if replies else None,
        **folder_metadata(thread.first_line.get("cwd")),
        "git_branch": thread.first_line.get("gitBranch"),
        "version": thread.first_line.get("version"),
        "agent_id": thread.agent,
        "parent": thread.agent and thread.session,
    }
    return EpisodeDraft(
        thread.place,
        thread.first_line,
        thread.messages,
        metadata,
        id=thread.session and f"{thread.session}/{thread.agent}".rstrip("/"),
        time=next((message["timestamp"] for message in thread.messages if "timestamp" in message), None),
        fields={"session": thread.session, "task": task or thread.title},
    )


def _task(messages: list[Message]) -> str:
    """Return the first request. A command counts only if Claude answers it, like /review but not /clear."""
    visible = (message for message in messages if message["role"] != "system")
    for message, following in pairwise(chain(visible, [{}])):
        is_local = message.get("name") == COMMAND and following.get("role") != "assistant"
        if not is_local and (text := first_user_text([message])):
            return text
    return ""


def recognises(source: ImportSource) -> bool:
    # Other agents have borrowed some of these lines, but write their messages in another way.
    is_borrowed = any(
        line.keys() & {"role", "qwen_code_version"} or qwen_code.is_line(line) for line in source.sample
    )
    return not is_borrowed and any(map(_is_line, source.sample))


def _is_line(line: Json) -> bool:
    if as_name(line.get("type")).lower() in ("user", "assistant"):
        has_content = "content" in as_object(line.get("message"))
        return has_content and any(line.keys() >= keys for keys in _MESSAGE_KEYS)
    own_key = _OWN_KEYS.get(as_name(line.get("type")))
    return own_key in line or line.keys() >= {"parentUuid", "sessionId", "isSidechain", "userType"}


def find(source: ImportSource) -> Iterator[LogItem]:
    log, queue = SessionLog(), Queue()
    for found in transcript_lines(source):
        if isinstance(found, Line):
            for line in queue.lines_for(found.value):
                log.add(found.place, line)
        else:
            yield found
    for line in queue.missing_lines():
        log.add(source.name, line)
    yield from log.drafts()


FORMAT = conversation_format("claude-code", "a Claude Code transcript", recognises, find)
