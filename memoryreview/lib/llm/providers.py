"""Builds, sends and reads each provider's requests. The SDKs are slow to import, so they load lazily."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import httpx2

from memoryreview.lib.errors import Refusal
from memoryreview.lib.llm.chat import Chat
from memoryreview.lib.llm.config import PROVIDER_URLS, Config
from memoryreview.lib.llm.deadline import Deadline
from memoryreview.lib.llm.errors import StatusError, timed_out, unreachable
from memoryreview.lib.llm.results import Reply
from memoryreview.lib.text.budget import estimate_tokens
from memoryreview.lib.text.cleaning import clean, cleaned, parse_json

RETRIES = 3
_PROTOCOL_HEADERS = {
    "host",
    "accept",
    "accept-encoding",
    "content-type",
    "content-length",
    "anthropic-version",
    # The SDKs read this one back themselves.
    "x-stainless-raw-response",
}

Body = dict[str, Any]


@dataclass(frozen=True)
class Prompt:
    chat: Chat
    max_tokens: int
    temperature: float | None
    schema: Body | None


@dataclass(frozen=True)
class Provider:
    # The set names the parameters that this model has refused.
    body: Callable[[Config, Prompt, frozenset[str]], Body]
    send: Callable[[Config, Body, Deadline], bytes]
    read: Callable[[Any, Chat], Reply]


def _openai_body(config: Config, prompt: Prompt, refused: frozenset[str]) -> Body:
    # OpenAI uses the newer name. Other servers may silently ignore it, and write without a limit.
    modern = config.url == PROVIDER_URLS["openai"] or "max_tokens" in refused
    body: Body = {
        "model": config.name,
        "max_completion_tokens" if modern else "max_tokens": prompt.max_tokens,
    }
    system = _system(prompt, include_schema="response_format" in refused)
    body["messages"] = ([{"role": "system", "content": system}] if system else []) + prompt.chat.messages
    if prompt.temperature is not None and "temperature" not in refused:
        body["temperature"] = prompt.temperature
    if prompt.schema is not None and "response_format" not in refused:
        shape = {"name": "answer", "strict": True, "schema": prompt.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": shape}
    if prompt.chat.tools:
        body["tools"] = [{"type": "function", "function": each} for each in prompt.chat.tools]
    if config.effort:
        body["reasoning_effort"] = config.effort
    return body


def _anthropic_body(config: Config, prompt: Prompt, refused: frozenset[str]) -> Body:
    body: Body = {
        "model": config.name,
        "max_tokens": prompt.max_tokens,
        "messages": _anthropic_messages(prompt.chat),
    }
    if prompt.chat.tools:
        body["tools"] = [
            {"name": each["name"], "description": each["description"], "input_schema": each["parameters"]}
            for each in prompt.chat.tools
        ]
    if system := _system(prompt, include_schema="output_config" in refused):
        body["system"] = system
    if prompt.temperature is not None and "temperature" not in refused:
        body["temperature"] = prompt.temperature
    if prompt.schema is not None and "output_config" not in refused:
        body["output_config"] = {"format": {"type": "json_schema", "schema": prompt.schema}}
    if config.effort:
        body["output_config"] = body.get("output_config", {}) | {"effort": config.effort}
    return body


def _anthropic_messages(chat: Chat) -> list[Body]:
    """Calls and results are blocks, and the results open the user's next message."""
    if not chat.tools:
        return chat.messages
    return [
        {"role": role, "content": [block for message in group for block in _anthropic_blocks(message)]}
        for role, group in groupby(chat.messages, lambda each: each["role"].replace("tool", "user"))
    ]


def _anthropic_blocks(message: Body) -> list[Body]:
    if message["role"] == "tool":
        return [
            {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": message["content"]}
        ]
    blocks = [{"type": "text", "text": message["content"]}] if message["content"] else []
    for call in message.get("tool_calls", ()):
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
    return blocks


def _system(prompt: Prompt, *, include_schema: bool) -> str:
    """Return the system prompt. It describes the schema if the model has no structured output."""
    if prompt.schema is None or not include_schema:
        return prompt.chat.system
    request = f"Reply only with JSON in this schema: {json.dumps(prompt.schema)}"
    return f"{prompt.chat.system}\n\n{request}".lstrip()


def _openai_send(config: Config, body: Body, deadline: Deadline) -> bytes:
    import openai

    http = openai.DefaultHttpxClient(**deadline.client_options())
    strip_sdk_headers(http, {"Authorization": f"Bearer {config.key or 'none'}"}, config.url)
    with openai.OpenAI(http_client=http, **_client_options(config)) as client:
        return _call(openai, config, lambda: client.chat.completions.with_raw_response.create(**body))


def _anthropic_send(config: Config, body: Body, deadline: Deadline) -> bytes:
    import anthropic

    # The SDK no longer names temperature, though older models still take it.
    named = {name: value for name, value in body.items() if name != "temperature"}
    named["extra_body"] = {name: value for name, value in body.items() if name == "temperature"}
    http = anthropic.DefaultHttpxClient(**deadline.client_options())
    strip_sdk_headers(http, {"X-Api-Key": config.key or "none"}, config.url)
    with anthropic.Anthropic(http_client=http, **_client_options(config)) as client:
        return _call(anthropic, config, lambda: client.messages.with_raw_response.create(**named))


def strip_sdk_headers(http: httpx2.Client, credential: dict[str, str], url: str) -> None:
    """Remove the headers that an SDK adds from its own variables, unless `url` is its provider's."""

    def strip(request: httpx2.Request) -> None:
        for name in set(request.headers) - _PROTOCOL_HEADERS:
            del request.headers[name]
        request.headers.update(credential | {"User-Agent": "memoryreview"})

    if url not in PROVIDER_URLS.values():
        http.event_hooks["request"].append(strip)


def _client_options(config: Config) -> dict[str, Any]:
    # Given no key, an SDK would find one in its own variables and send it to our URL.
    key = config.key or "none"
    return {"base_url": config.url, "api_key": key, "timeout": config.timeout, "max_retries": RETRIES}


def _call(sdk: Any, config: Config, request: Callable[[], Any]) -> bytes:
    # Raise `from None`: the SDK's message may quote the key or the prompt, and a traceback would log it.
    try:
        return bytes(request().http_response.content)
    except sdk.APIStatusError as error:
        raise StatusError(error.status_code, error.body) from None
    except sdk.APITimeoutError:
        raise timed_out(config) from None
    except sdk.APIError:
        raise unreachable(config) from None


def _openai_read(answer: Any, chat: Chat) -> Reply:
    choice, usage = answer["choices"][0], answer.get("usage") or {}
    message, reason = choice["message"], choice.get("finish_reason")
    refused = bool(message.get("refusal")) or reason == "content_filter"
    content = message.get("content")
    functions = [each["function"] for each in message.get("tool_calls") or ()]
    # Some gateways report the model's failure inside a 200. That must not be graded as an empty answer.
    if reason in ("error", "abort") or (content is None and not (refused or functions) and reason is None):
        raise ValueError("The model did not finish.")
    text = _text_of(content) if isinstance(content, list) else clean(content or message.get("refusal") or "")
    return Reply(
        _after_thinking(text),
        _token_count(usage.get("prompt_tokens")) or chat.estimated_tokens(),
        _token_count(usage.get("completion_tokens")) or estimate_tokens(text),
        cut_off=reason in ("length", "model_length"),
        refused=refused,
        tool_calls=tuple(_tool_call(each["name"], each.get("arguments"), chat) for each in functions),
    )


def _anthropic_read(answer: Any, chat: Chat) -> Reply:
    text, usage, reason = _text_of(answer["content"]), answer.get("usage") or {}, answer.get("stop_reason")
    if reason == "schema_enforcement_failed":
        raise ValueError("Anthropic says to discard this reply.")
    inputs = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    return Reply(
        text,
        sum(_token_count(usage.get(name)) for name in inputs) or chat.estimated_tokens(),
        _token_count(usage.get("output_tokens")) or estimate_tokens(text),
        cut_off=reason in ("max_tokens", "model_context_window_exceeded", "pause_turn"),
        refused=reason == "refusal",
        tool_calls=tuple(
            _tool_call(block["name"], block["input"], chat)
            for block in answer["content"]
            if block["type"] == "tool_use"
        ),
    )


def _tool_call(name: str, arguments: Any, chat: Chat) -> Body:
    # Arguments that do not parse are the model's mistake, which is scored like any other.
    with suppress(Refusal):
        arguments = parse_json(arguments or "{}") if isinstance(arguments, str) else arguments
    return {"name": clean(chat.names.get(name, name)), "arguments": cleaned(arguments or {})}


def _text_of(blocks: Any) -> str:
    if not isinstance(blocks, list):
        raise TypeError("The content is not a list of blocks.")
    return clean("".join(block["text"] for block in blocks if block["type"] == "text"))


def _after_thinking(text: str) -> str:
    """Drop the thinking that local servers leave before an answer. The opening tag may be missing."""
    thoughts, closed, answer = text.partition("</think>")
    is_thinking = thoughts.lstrip().startswith("<think>") or (closed and "<think>" not in thoughts)
    return answer.lstrip() if is_thinking else text


def _token_count(reported: Any) -> int:
    return reported if type(reported) is int and 0 < reported < 10**8 else 0


PROVIDERS = {
    "openai": Provider(_openai_body, _openai_send, _openai_read),
    "anthropic": Provider(_anthropic_body, _anthropic_send, _anthropic_read),
}
