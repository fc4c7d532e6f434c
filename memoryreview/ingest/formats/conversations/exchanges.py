"""Reads one logged call to OpenAI's or Anthropic's API: a request, a response, or both."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from memoryreview.ingest.formats.conversations.build_episodes import EpisodeDraft
from memoryreview.ingest.formats.conversations.messages import (
    tool_definitions,
    tool_names,
    with_lower_case_role,
)
from memoryreview.ingest.formats.values import (
    Json,
    as_list,
    as_name,
    as_number,
    as_object,
    decode_json,
    dig,
    drop_empty,
    first_of,
    objects_in,
    pick,
    unique_id,
    without,
)
from memoryreview.ingest.records import LeftOut
from memoryreview.lib.errors import Invalid
from memoryreview.lib.text.conversation import Message, turns
from memoryreview.vocabulary import Outcome

SESSION_KEYS = ("conversation_id", "session_id", "thread_id", "chat_id", "session")
TIME_KEYS = ("occurred_at", "timestamp", "created_at", "created", "start_time", "time")

_REQUEST_KEYS = ("request", "request_body", "body", "params", "kwargs", "input")
_RESPONSE_KEYS = ("response", "response_body", "result", "output", "completion")
_WRAPPER_KEYS = ("request", "request_body", "body", "response_body")
_MESSAGE_LIST_KEYS = ("messages", "conversation", "history", "input", "input_items", "items")
_REPLY_KEYS = (*_RESPONSE_KEYS, "preferred_output")
_PROMPT_KEYS = ("system", "instructions")
_SECRET = re.compile(r"(?:\w+_)?headers|(?:\w+[_-])?api[_-]?key|authorization(?:_token)?", re.IGNORECASE)
_EPISODE_FIELDS = ("family", "key", "task", "subject", "feedback", "receipt")
_EXPECTED_KEYS = (
    "ideal",
    "expected",
    "expected_output",
    "expected_answer",
    "reference",
    "ground_truth",
    "target",
)
_ITEM_TYPES = ("_call", "_call_output", "reasoning", "item_reference")


def is_message(value: Any) -> bool:
    """Return whether this is a message. Items of the Responses API have a type instead of a role."""
    item = as_object(value)
    if isinstance(item.get("role"), str):
        return bool(item.keys() & {"content", "tool_calls", "function_call", "refusal", "audio"})
    return as_name(item.get("type")).endswith(_ITEM_TYPES)


def is_conversation(value: Any) -> bool:
    return isinstance(value, list) and any(map(is_message, value))


def _list_key(body: Json) -> str | None:
    """Return the key under which a request holds its messages."""
    if key := next((key for key in _MESSAGE_LIST_KEYS if is_conversation(decode_json(body.get(key)))), None):
        return key
    return "input" if isinstance(body.get("input"), str) and "model" in body else None


def is_response(body: Json) -> bool:
    is_anthropic = body.get("type") == "message" and "stop_reason" in body
    is_chat = any(dig(choice, "message") for choice in as_list(body.get("choices")))
    return is_anthropic or is_chat or body.get("object") == "response"


def _request_in(record: Json) -> Json:
    if _list_key(record):
        return record
    inner = (as_object(decode_json(record[key])) for key in _REQUEST_KEYS if key in record)
    return next(filter(None, map(_request_in, inner)), {})


def _response_in(record: Json) -> Json:
    if is_response(record):
        return record
    inner = (
        as_object(decode_json(record[key])) for key in (*_RESPONSE_KEYS, "body", "message") if key in record
    )
    return next(filter(None, map(_response_in, inner)), {})


@dataclass(frozen=True)
class Exchange:
    place: str
    record: Json
    # Either may be empty, or the record itself.
    request: Json
    response: Json

    @classmethod
    def from_record(cls, place: str, record: Json) -> Self:
        return cls(place, record, _request_in(record), _response_in(record))

    @property
    def batch_id(self) -> str:
        return as_name(self.record.get("custom_id"))

    @property
    def error(self) -> Any:
        result = as_object(self.record.get("result"))
        paths = (("error",), ("response", "error"), ("response", "body", "error"), ("result", "error"))
        ended = result.get("type") if result.get("type") in ("canceled", "expired") else None
        return next(filter(None, (dig(self.record, *path) for path in paths)), ended)

    @property
    def is_a_case(self) -> bool:
        """Whether this is an evaluation case: it has an expected answer but no actual one."""
        if not self.record.keys() & _EXPECTED_KEYS or self.response or self._reply_key():
            return False
        messages = as_list(decode_json(self.request.get(_list_key(self.request) or "")))
        return not messages or dig(messages[-1], "role") != "assistant"

    def request_messages(self) -> list[Message]:
        if not (key := _list_key(self.request)):
            return []
        messages = decode_json(self.request[key])
        prompts = [{"role": "system", "content": text} for text in pick(self.request, *_PROMPT_KEYS).values()]
        if not isinstance(messages, list):
            return [*prompts, {"role": "user", "content": self.request[key]}]
        return prompts + [with_lower_case_role(message) for message in objects_in({key: messages}, key)]

    def response_messages(self) -> list[Message]:
        if choices := as_list(self.response.get("choices")):
            return [as_object(dig(choices[0], "message")) | {"role": "assistant"}]
        if self.response.get("object") == "response":
            return objects_in(self.response, "output")
        if self.response:
            return [{"role": "assistant", "content": self.response.get("content")}]
        reply = self.record.get(self._reply_key())
        if isinstance(reply, str):
            return [{"role": "assistant", "content": reply}]
        return [as_object(item) for item in as_list(reply)]

    def _messages(self) -> list[Message]:
        """A record may give its reply twice: as its last message, and on its own."""
        asked, reply = self.request_messages(), self.response_messages()
        is_repeat = reply and turns(reply) and turns(asked[-len(reply) :]) == turns(reply)
        return asked if is_repeat else asked + reply

    def _reply_key(self) -> str:
        """Return the key of a reply that was logged without the response object around it."""
        for key in _REPLY_KEYS:
            reply = self.record.get(key)
            if is_conversation(as_list(reply)) or (reply and isinstance(reply, str) and key != "result"):
                return key
        return ""

    def draft(self) -> EpisodeDraft:
        if not (self.request or self.response or self.record.get("messages") == []):
            raise Invalid(
                "This must be a list of messages, each with a role and content."
                if "messages" in self.record
                else "This record has none, and is neither a request nor a response.",
                field="messages",
            )
        known = self.response | self.request | self.record
        return EpisodeDraft(
            self.place,
            known,
            self._messages(),
            self._metadata(),
            id=unique_id(self.response.get("id")) or unique_id(self.record.get("id")),
            time=first_of(known, *TIME_KEYS),
            fields={"outcome": self._outcome(), "tools": tool_definitions(self._tools())}
            | _stated_fields(self.request | self.record),
        )

    def _outcome(self) -> Outcome | None:
        stated, success = as_name(self.record.get("outcome")).lower(), self.record.get("success")
        if stated in tuple(Outcome):
            return Outcome(stated)
        # Next to a response, `success` only means that the API call worked.
        if isinstance(success, bool) and not self.response and not self.error:
            return Outcome.SUCCESS if success else Outcome.FAILURE
        return None

    def _metadata(self) -> Json:
        used = [*_PROMPT_KEYS, "tools", "functions", "metadata", "choices", self._reply_key()]
        parts = (self.request, self.record) if self.record is not self.response else ()
        metadata = {key: value for part in parts for key, value in _other_fields(part).items()}
        return {
            **as_object(self.response.get("metadata")),
            **as_object(self.request.get("metadata")),
            **as_object(self.record.get("metadata")),
            **without(metadata, *used, *_episode_fields(self.record)),
            **pick(self.response, "model", "usage", "stop_reason", "previous_response_id"),
            **drop_empty(
                {
                    "response_id": self.response.get("id"),
                    "error": self.error,
                    "tools": tool_names(self._tools()),
                }
            ),
        }

    def _tools(self) -> Any:
        return decode_json(first_of(self.response | self.request, "tools", "functions"))

    def left_out(self) -> Iterator[LeftOut]:
        yield LeftOut("choices after a response's first", len(as_list(self.response.get("choices"))[1:]))


def without_secrets(value: Any, found: list[str]) -> Any:
    """Remove headers and API keys, adding their names to `found`. Every viewer can read metadata."""
    if isinstance(value, list):
        return [without_secrets(item, found) for item in value]
    if not isinstance(value, dict) or is_message(value):
        return value
    kept = {}
    for key, item in value.items():
        if _SECRET.fullmatch(key):
            found.append(key)
        else:
            kept[key] = without_secrets(decode_json(item) if key in _WRAPPER_KEYS else item, found)
    return kept


def _other_fields(record: Json) -> Json:
    """Return a record's fields, except those that hold the messages, a request or a response."""
    return {
        key: value
        for key, value in without(record, _list_key(record) or "messages").items()
        if not (key in (*_REQUEST_KEYS, *_RESPONSE_KEYS) and _is_wrapper(as_object(decode_json(value))))
    }


def _is_wrapper(value: Json) -> bool:
    return bool(_request_in(value) or _response_in(value))


def _episode_fields(record: Json) -> Json:
    """Return the fields that have the same name and type as an episode's."""
    named = {key: record[key] for key in _EPISODE_FIELDS if isinstance(record.get(key), str)}
    return named | pick(record, "expected")


def _stated_fields(record: Json) -> Json:
    end_user = first_of(record, "safety_identifier", "user", "user_id") or dig(record, "metadata", "user_id")
    return {
        "subject": as_name(end_user),
        "session": as_name(first_of(record, *SESSION_KEYS)),
        "score": as_number(first_of(record, "score", "reward")),
    } | _episode_fields(record)
