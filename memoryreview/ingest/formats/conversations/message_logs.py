"""Messages as OpenAI's and Anthropic's APIs take and give them, in the shapes in which people log them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from memoryreview.ingest.formats.conversations.drafts import (
    EpisodeDraft,
    Found,
    conversation_format,
    head_has_keys,
    read_records,
    read_top_level,
)
from memoryreview.ingest.formats.conversations.exchanges import (
    SESSIONS,
    TIMES,
    Exchange,
    is_conversation,
    is_message,
    is_response,
    without_secrets,
)
from memoryreview.ingest.formats.conversations.messages import in_lower_case
from memoryreview.ingest.formats.values import Json, as_name, as_object, first_of, pick, unique_id, without
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Source
from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.lib.text.conversation import Message, Turn, turns

# How many conversations may take turns in a log and still be followed.
_OPEN_CONVERSATIONS = 50

_ANTHROPIC_SIGNS = re.compile(
    r'"(?:system|params|anthropic_version|stop_reason|tool_use_id|input_schema)"\s*:'
    r'|"type"\s*:\s*"(?:tool_use|thinking|errored)"|"model"\s*:\s*"claude'
)
_ARRAY_OF_ARRAYS = re.compile(r"\s*\[\s*\[")


@dataclass
class LooseMessages:
    """Messages that are logged one by one."""

    drafts: list[EpisodeDraft] = field(default_factory=list)
    _open: dict[str, EpisodeDraft] = field(default_factory=dict)

    def add(self, place: str, message: Message) -> None:
        message = in_lower_case(message)
        session = as_name(first_of(message, *SESSIONS))
        if session not in self._open or (not session and _starts_again(self._open[session], message)):
            self._open[session] = EpisodeDraft(
                place, message, [], id=unique_id(session), fields={"session": session}
            )
            self.drafts.append(self._open[session])
        draft = self._open[session]
        draft.messages.append(message)
        draft.time = draft.time or first_of(message, *TIMES)
        draft.metadata |= pick(message, "model")


def _starts_again(draft: EpisodeDraft, message: Message) -> bool:
    """With no ids to go by, only the opening system prompt shows where the next conversation begins."""
    is_prompt = message.get("role") in ("system", "developer")
    return is_prompt and pick(message, "role", "content") == pick(draft.messages[0], "role", "content")


@dataclass
class Batch:
    """Pairs the requests of a batch with its results, which may come in any order."""

    waiting: dict[str, Exchange] = field(default_factory=dict)

    def add(self, half: Exchange) -> Iterator[Exchange]:
        other = self.waiting.pop(half.batch_id, None)
        if other and bool(other.request) != bool(half.request):
            asking, answering = (other, half) if other.request else (half, other)
            yield replace(asking, record=asking.record | answering.record, response=answering.response)
            return
        self.waiting[half.batch_id] = half
        yield from [other] if other else []


@dataclass
class Calls:
    """Each call in a conversation repeats those before it. Only the last is an episode."""

    _open: list[tuple[list[Turn], EpisodeDraft]] = field(default_factory=list)

    def add(self, draft: EpisodeDraft) -> Iterable[Found]:
        if earlier := self._take_previous(draft):
            draft.messages = earlier.messages + draft.messages
        said = turns(draft.messages)
        if repeated := earlier or self._take_repeated(draft, said):
            draft.time = repeated.time or draft.time
            yield LeftOut("calls that a later call of the same conversation holds in full")
        self._open.append((said, draft))
        if len(self._open) > _OPEN_CONVERSATIONS:
            yield self._open.pop(0)[1]

    def rest(self) -> list[EpisodeDraft]:
        return [draft for _, draft in self._open]

    def _take_previous(self, draft: EpisodeDraft) -> EpisodeDraft | None:
        """The Responses API can name the call before, in place of repeating it."""
        previous = draft.metadata.get("previous_response_id")
        for position, (_, earlier) in enumerate(self._open if previous else []):
            if earlier.metadata.get("response_id") == previous and earlier.fields == draft.fields:
                return self._open.pop(position)[1]
        return None

    def _take_repeated(self, draft: EpisodeDraft, said: list[Turn]) -> EpisodeDraft | None:
        for position, (before, earlier) in enumerate(self._open):
            # Equal fields, so that no outcome is lost and no two people's conversations are taken for one.
            if len(before) < len(said) and said[: len(before)] == before and earlier.fields == draft.fields:
                return self._open.pop(position)[1]
        return None


def recognises(source: Source) -> bool:
    return any(map(_is_logged, source.sample)) or head_has_keys(source, "role", "content")


def _is_logged(record: Json) -> bool:
    exchange = Exchange.of("", record)
    if exchange.is_a_case:
        return False
    return is_message(_unwrapped(record)) or bool(
        exchange.request or exchange.response or (exchange.batch_id and exchange.error)
    )


def _is_anthropic(source: Source) -> bool:
    return bool(_ANTHROPIC_SIGNS.search(source.head)) and recognises(source)


def find(source: Source) -> Iterator[Found]:
    log = Log()
    for place, value in _values(source):
        yield from log.read(place, value)
    yield from log.rest()


def _values(source: Source) -> Iterator[tuple[str, Any]]:
    """An array can be streamed, unless it is itself a conversation or a pair."""
    is_one_thing = any(is_message(each) or is_response(each) for each in source.sample)
    return (
        read_top_level(source)
        if is_one_thing or _ARRAY_OF_ARRAYS.match(source.head)
        else read_records(source)
    )


class Log:
    def __init__(self) -> None:
        self._loose, self._batch, self._calls = LooseMessages(), Batch(), Calls()

    def read(self, place: str, value: Any) -> Iterator[Found]:
        if isinstance(value, list):
            value = _as_record(value) or value
        if isinstance(value, dict):
            yield from self._record(place, value)
        elif isinstance(value, list):
            for number, item in enumerate(value, 1):
                yield from self.read(f"{place}, record {number}", item)
        else:
            fault = Invalid("Each record must be a JSON object, or an array of messages.")
            yield Record(place, value if isinstance(value, Refusal) else fault)

    def rest(self) -> Iterator[Found]:
        for half in self._batch.waiting.values():
            yield from self._exchange(half)
        yield from self._calls.rest()
        yield from self._loose.drafts

    def _record(self, place: str, record: Json) -> Iterator[Found]:
        secrets: list[str] = []
        record = without_secrets(record, secrets)
        yield LeftOut("HTTP headers and API keys", len(secrets))
        exchange, message = Exchange.of(place, record), _unwrapped(record)
        if exchange.batch_id and not (exchange.request and exchange.response):
            for whole in self._batch.add(exchange):
                yield from self._exchange(whole)
        elif is_message(message) and not exchange.request:
            self._loose.add(place, message)
        else:
            yield from self._exchange(exchange)

    def _exchange(self, exchange: Exchange) -> Iterator[Found]:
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
    """An array that is one conversation, or the [request, response] of OpenAI's parallel-request script."""
    first, second, third = (as_object(item) for item in [*items, None, None, None][:3])
    if len(items) in (2, 3) and is_response(second) and not is_message(first):
        exchange = Exchange.of("", first)
        if exchange.request and not exchange.response:
            return {"request": first, "response": second, "metadata": third}
    if is_conversation(items) and not first_of(first, *SESSIONS):
        return {"messages": items, "timestamp": first_of(first, *TIMES)}
    return None


def _unwrapped(record: Json) -> Json:
    """A logger may put each message inside a line that gives its time and conversation."""
    message = as_object(record.get("message"))
    return without(record, "message") | message if is_message(message) else record


ANTHROPIC = conversation_format("anthropic", "Anthropic messages", _is_anthropic, find)
OPENAI = conversation_format("openai", "OpenAI messages", recognises, find)
