"""Messages as OpenAI's and Anthropic's APIs take and give them, in the shapes in which people log them."""

import re
from collections.abc import Iterator
from typing import Any

from memoryreview.ingest.formats.conversations.drafts import Found, conversation_format
from memoryreview.ingest.formats.conversations.exchanges import (
    SESSIONS,
    TIMES,
    Exchange,
    is_conversation,
    is_message,
    is_response,
    without_secrets,
)
from memoryreview.ingest.formats.conversations.joining import Batch, Calls, LooseMessages
from memoryreview.ingest.formats.conversations.values import (
    Json,
    as_object,
    first_of,
    opens_with,
    records,
    top_level,
    without,
)
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Source
from memoryreview.lib.errors import Invalid, Refusal

_ANTHROPIC_SIGNS = re.compile(
    r'"(?:system|params|anthropic_version|stop_reason|tool_use_id|input_schema)"\s*:'
    r'|"type"\s*:\s*"(?:tool_use|thinking|errored)"|"model"\s*:\s*"claude'
)
_ARRAY_OF_ARRAYS = re.compile(r"\s*\[\s*\[")


def recognises(source: Source) -> bool:
    return any(map(_is_logged, source.sample)) or opens_with(source, "role", "content")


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
    return top_level(source) if is_one_thing or _ARRAY_OF_ARRAYS.match(source.head) else records(source)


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
