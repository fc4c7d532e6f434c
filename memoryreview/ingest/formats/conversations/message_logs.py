"""Logs of calls to OpenAI's and Anthropic's APIs, in their common shapes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from memoryreview.ingest.formats.conversations.build_episodes import (
    EpisodeDraft,
    LogItem,
    conversation_format,
    head_has_keys,
    read_records,
    read_top_level,
)
from memoryreview.ingest.formats.conversations.exchanges import (
    SESSION_KEYS,
    TIME_KEYS,
    Exchange,
    is_conversation,
    is_message,
    is_response,
    without_secrets,
)
from memoryreview.ingest.formats.conversations.messages import holds_text, with_lower_case_role
from memoryreview.ingest.formats.values import Json, as_name, as_object, first_of, pick, unique_id, without
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.lib.text.conversation import Message, Turn, turns

# How many interleaved conversations can be followed at once.
_MAX_OPEN_CONVERSATIONS = 50

_ANTHROPIC_KEYS = re.compile(
    r'"(?:system|params|anthropic_version|stop_reason|tool_use_id|input_schema)"\s*:'
    r'|"type"\s*:\s*"(?:tool_use|thinking|errored)"|"model"\s*:\s*"claude'
)
# The calls and results of pi, Goose, Bedrock and Gemini.
_FOREIGN_BLOCKS = (
    *("toolCall", "toolRequest", "toolResponse"),
    *("toolUse", "toolResult", "functionCall", "functionResponse"),
)
_EVENT_KEYS = {"type", "_type", "record_type", "kind", "event"}
_ARRAY_OF_ARRAYS = re.compile(r"\s*\[\s*\[")


@dataclass
class MessageGrouper:
    """Groups messages that were logged one by one into conversations."""

    drafts: list[EpisodeDraft] = field(default_factory=list)
    _open: dict[str, EpisodeDraft] = field(default_factory=dict)

    def add(self, place: str, message: Message) -> None:
        message = with_lower_case_role(message)
        session = as_name(first_of(message, *SESSION_KEYS))
        if session not in self._open or (not session and _starts_again(self._open[session], message)):
            self._open[session] = EpisodeDraft(
                place, message, [], id=unique_id(session), fields={"session": session}
            )
            self.drafts.append(self._open[session])
        draft = self._open[session]
        draft.messages.append(message)
        draft.time = draft.time or first_of(message, *TIME_KEYS)
        draft.metadata |= pick(message, "model")


def _starts_again(draft: EpisodeDraft, message: Message) -> bool:
    """Return whether the opening system prompt repeats, which starts a new conversation."""
    is_prompt = message.get("role") in ("system", "developer")
    return is_prompt and pick(message, "role", "content") == pick(draft.messages[0], "role", "content")


@dataclass
class BatchMatcher:
    """Pairs the requests of a batch with its results, which may come in any order."""

    waiting: dict[str, Exchange] = field(default_factory=dict)

    def add(self, half: Exchange) -> Iterator[Exchange]:
        other = self.waiting.pop(half.batch_id, None)
        if other and bool(other.request) != bool(half.request):
            request, result = (other, half) if other.request else (half, other)
            yield replace(request, record=request.record | result.record, response=result.response)
            return
        self.waiting[half.batch_id] = half
        yield from [other] if other else []


@dataclass
class CallMerger:
    """Merges the calls of one conversation. Each repeats the earlier ones, so only the last is kept."""

    _open: list[tuple[list[Turn], EpisodeDraft]] = field(default_factory=list)

    def add(self, draft: EpisodeDraft) -> Iterable[LogItem]:
        if earlier := self._pop_previous(draft):
            draft.messages = earlier.messages + draft.messages
        new_turns = turns(draft.messages)
        if repeated := earlier or self._pop_repeated(draft, new_turns):
            draft.time = repeated.time or draft.time
            yield LeftOut("calls that a later call of the same conversation holds in full")
        self._open.append((new_turns, draft))
        if len(self._open) > _MAX_OPEN_CONVERSATIONS:
            yield self._open.pop(0)[1]

    def finish(self) -> list[EpisodeDraft]:
        return [draft for _, draft in self._open]

    def _pop_previous(self, draft: EpisodeDraft) -> EpisodeDraft | None:
        """Remove and return the call that `previous_response_id` names."""
        previous = draft.metadata.get("previous_response_id")
        for position, (_, earlier) in enumerate(self._open if previous else []):
            if earlier.metadata.get("response_id") == previous and earlier.fields == draft.fields:
                return self._open.pop(position)[1]
        return None

    def _pop_repeated(self, draft: EpisodeDraft, new_turns: list[Turn]) -> EpisodeDraft | None:
        for position, (before, earlier) in enumerate(self._open):
            # The fields must match too, so that no outcome is lost and two users are never merged.
            if (
                len(before) < len(new_turns)
                and new_turns[: len(before)] == before
                and earlier.fields == draft.fields
            ):
                return self._open.pop(position)[1]
        return None


def recognises(source: ImportSource) -> bool:
    """Messages among events of other kinds are some agent's own transcript, which has rules of its own."""
    others = [record for record in source.sample if not _is_logged(record)]
    if any(record.keys() & _EVENT_KEYS and "messages" not in record for record in others):
        return False
    return len(others) < len(source.sample) or head_has_keys(source, "role", "content")


def _is_logged(record: Json) -> bool:
    exchange = Exchange.from_record("", record)
    if exchange.is_a_case:
        return False
    return is_message(_unwrap_message(record)) or bool(
        exchange.request or exchange.response or (exchange.batch_id and exchange.error)
    )


def _is_anthropic(source: ImportSource) -> bool:
    return bool(_ANTHROPIC_KEYS.search(source.head)) and recognises(source)


def find(source: ImportSource) -> Iterator[LogItem]:
    log = LogReader()
    for place, value in _values(source):
        yield from map(_understood, log.read(place, value))
    yield from map(_understood, log.finish())


def _understood(found: LogItem) -> LogItem:
    """Refuse a conversation in another dialect, whose words would be lost or given to the wrong speaker."""
    if not isinstance(found, EpisodeDraft):
        return found
    for position, message in enumerate(found.messages):
        if problem := _problem(message):
            return Record(found.place, Invalid(problem, field=f"messages.{position}"))
    return found


def _problem(message: Message) -> str | None:
    content = message.get("content")
    if not content and "role" in message and not turns([message]) and holds_text(message):
        return 'This message has its text in another field than "content".'
    for block in content if isinstance(content, list) else ():
        kinds = [block.get("type"), *block] if isinstance(block, dict) else []
        if kind := next((kind for kind in kinds if kind in _FOREIGN_BLOCKS), None):
            return f"A {kind} block is neither OpenAI's nor Anthropic's. Rewrite it as one of theirs."
        if kinds[:1] == ["tool_result"] and not block.keys() & {"content", "tool_use_id"}:
            return (
                'This tool_result block has neither "content" nor "tool_use_id", so it is not Anthropic\'s.'
            )
    return None


def _values(source: ImportSource) -> Iterator[tuple[str, Any]]:
    """Stream an array's items, unless the array is itself a conversation or a request and response."""
    is_one_record = any(is_message(each) or is_response(each) for each in source.sample)
    return (
        read_top_level(source)
        if is_one_record or _ARRAY_OF_ARRAYS.match(source.head)
        else read_records(source)
    )


class LogReader:
    def __init__(self) -> None:
        self._loose, self._batch, self._calls = MessageGrouper(), BatchMatcher(), CallMerger()

    def read(self, place: str, value: Any) -> Iterator[LogItem]:
        if isinstance(value, list):
            value = _as_record(value) or value
        if isinstance(value, dict):
            yield from self._record(place, value)
        elif isinstance(value, list):
            for number, item in enumerate(value, 1):
                yield from self.read(f"{place}, record {number}", item)
        else:
            error = Invalid("Each record must be a JSON object, or an array of messages.")
            yield Record(place, value if isinstance(value, Refusal) else error)

    def finish(self) -> Iterator[LogItem]:
        for half in self._batch.waiting.values():
            yield from self._exchange(half)
        yield from self._calls.finish()
        yield from self._loose.drafts

    def _record(self, place: str, record: Json) -> Iterator[LogItem]:
        secrets: list[str] = []
        record = without_secrets(record, secrets)
        yield LeftOut("HTTP headers and API keys", len(secrets))
        exchange, message = Exchange.from_record(place, record), _unwrap_message(record)
        if exchange.batch_id and not (exchange.request and exchange.response):
            for whole in self._batch.add(exchange):
                yield from self._exchange(whole)
        elif is_message(message) and not exchange.request:
            self._loose.add(place, message)
        else:
            yield from self._exchange(exchange)

    def _exchange(self, exchange: Exchange) -> Iterator[LogItem]:
        if exchange.error and not exchange.request and not exchange.response:
            yield LeftOut("failed calls whose request is not in the file")
            return
        try:
            draft = exchange.draft()
        except Refusal as refusal:
            yield Record(exchange.place, refusal)
            return
        # A fine-tuning example may well extend another, and is still an example of its own.
        is_call = exchange.request and exchange.response and not exchange.batch_id
        yield from self._calls.add(draft) if is_call else [draft]
        yield from exchange.left_out()


def _as_record(items: list[Any]) -> Json | None:
    """Convert an array that is one conversation, or a [request, response] pair, into a record."""
    first, second, third = (as_object(item) for item in [*items, None, None, None][:3])
    if len(items) in (2, 3) and is_response(second) and not is_message(first):
        exchange = Exchange.from_record("", first)
        if exchange.request and not exchange.response:
            return {"request": first, "response": second, "metadata": third}
    if is_conversation(items) and not first_of(first, *SESSION_KEYS):
        return {"messages": items, "timestamp": first_of(first, *TIME_KEYS)}
    return None


def _unwrap_message(record: Json) -> Json:
    """Merge a message with the log line around it, which may give its time and conversation."""
    message = as_object(record.get("message"))
    return without(record, "message") | message if is_message(message) else record


ANTHROPIC = conversation_format("anthropic", "Anthropic messages", _is_anthropic, find)
OPENAI = conversation_format("openai", "OpenAI messages", recognises, find)
