"""Interprets a span's attributes and events, by the GenAI, OpenInference and similar conventions."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from memoryreview.ingest.formats.spans.labels import labels_in
from memoryreview.ingest.formats.spans.messages import DATA, result_text, system_turns, turns_in
from memoryreview.ingest.formats.spans.span import Kind, Span
from memoryreview.ingest.formats.values import (
    as_list,
    as_object,
    decode_json,
    first_of,
    is_empty,
    scalar_text,
    without,
)
from memoryreview.lib.text.conversation import Turn, as_text

Attributes = dict[str, Any]
Event = tuple[str, Attributes]

_KIND_NAMES = (
    *("openinference.span.kind", "langfuse.observation.type", "langsmith.span.kind"),
    *("gen_ai.operation.name", "traceloop.span.kind", "llm.request.type"),
)
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("llm", "generation", "chat", "completion", "text_completion"), "model"),
    "generate_content": "model",
    **dict.fromkeys(("tool", "execute_tool"), "tool"),
    **dict.fromkeys(("retriever", "retrieval", "vector_db_retrieve"), "retrieval"),
}
# These spans take text as input, but it is not part of the conversation.
_NON_CONVERSATION_KINDS = ("embedding", "embeddings", "reranker", "rerank", "evaluator", "create_agent")
_MODEL = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name", "ai.model.id")

_MESSAGES_IN = ("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "llm.prompts")
_MESSAGES_OUT = ("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion", "llm.completions")
_MESSAGES = _MESSAGES_IN + _MESSAGES_OUT
_INPUT = (
    *("input.value", "langfuse.observation.input", "langfuse.trace.input", "traceloop.entity.input"),
    *("ai.prompt.messages", "ai.prompt", "gcp.vertex.agent.llm_request"),
)
_OUTPUT = (
    *("output.value", "langfuse.observation.output", "langfuse.trace.output", "traceloop.entity.output"),
    *("ai.response.text", "ai.response.object", "gcp.vertex.agent.llm_response"),
)
_TOOL = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
_CALL_ID = ("gen_ai.tool.call.id", "tool_call.id", "tool.id", "ai.toolCall.id")
_ARGUMENTS = (
    *("gen_ai.tool.call.arguments", "gen_ai.retrieval.query.text", "tool_arguments", "ai.toolCall.args"),
    *("gcp.vertex.agent.tool_call_args", *_INPUT, "gen_ai.prompt"),
)
_RESULT = (
    *("gen_ai.tool.call.result", "tool_response", "ai.toolCall.result", "gcp.vertex.agent.tool_response"),
    *(*_OUTPUT, "gen_ai.completion"),
)
_DEFINITIONS = ("gen_ai.tool.definitions", "llm.tools", "llm.request.functions", "ai.prompt.tools")
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_MAX_FIELD_LENGTH = 500
_MAX_KEY_PARTS = 12


def fill_span(
    span: Span,
    attributes: Attributes,
    resource: Attributes,
    events: Sequence[Event] = (),
    *,
    is_cut: bool = False,
) -> Span:
    """Fill in the rest of a span that has only its ids and times, and return it.

    `is_cut` says that the tracer dropped some of its attributes.
    """
    attributes = _with_events(attributes, events)
    named = scalar_text(first_of(attributes, *_KIND_NAMES)).lower()
    span.kind = _kind(named, attributes)
    if span.kind in ("tool", "retrieval"):
        span.asked, span.answered = _tool_use(span, attributes)
    elif named not in _NON_CONVERSATION_KINDS:
        if is_cut:
            attributes, span.input_is_cut = _without_cut_messages(attributes)
        span.asked, span.answered = _exchange(attributes)
        span.tools = _definitions(attributes) if span.kind == "model" else []
    span.name = span.name[:_MAX_FIELD_LENGTH]
    span.model = (
        scalar_text(first_of(attributes, *_MODEL))[:_MAX_FIELD_LENGTH] if span.kind == "model" else ""
    )
    span.error = (span.error and _error(span.error, attributes, events))[:_MAX_FIELD_LENGTH]
    span.service = _service(resource)
    span.labels, span.resource_labels = labels_in(attributes), labels_in(resource)
    return span


def _kind(named: str, attributes: Attributes) -> Kind:
    if named in _KINDS:
        return _KINDS[named]
    if first_of(attributes, "ai.toolCall.name") or (
        named in ("", "span") and first_of(attributes, *_TOOL[:2])
    ):
        return "tool"
    if named and not named.startswith("ai."):
        return "wrapper"
    has_model_fields = first_of(attributes, *_MODEL) or any(key.startswith(_MESSAGES) for key in attributes)
    return "model" if has_model_fields else "wrapper"


def _service(resource: Attributes) -> str:
    name = scalar_text(resource.get("service.name"))
    return "" if name.startswith("unknown_service") else name[:_MAX_FIELD_LENGTH]


def _error(status: str, attributes: Attributes, events: Sequence[Event]) -> str:
    raised = (scalar_text(event.get("exception.message")) for name, event in events if name == "exception")
    return (
        status
        if status != "error"
        else next(raised, "") or scalar_text(attributes.get("error.type")) or status
    )


def _exchange(attributes: Attributes) -> tuple[list[Turn], list[Turn]]:
    asked = _first_turns(attributes, _MESSAGES_IN + _INPUT, "user")
    answered = _first_turns(attributes, _MESSAGES_OUT + _OUTPUT, "assistant")
    answered += turns_in(
        {"role": "assistant", "tool_calls": attributes.get("ai.response.toolCalls")}, "assistant"
    )
    # A response may echo the instructions that it was given.
    system = system_turns(decode_json(attributes.get("gen_ai.system_instructions")))
    system = system or [turn for turn in answered if turn.speaker == "system"]
    if not any(turn.speaker == "system" for turn in asked):
        asked = system + asked
    return asked, [turn for turn in answered if turn.speaker != "system"]


def _without_cut_messages(attributes: Attributes) -> tuple[Attributes, bool]:
    """Return the attributes that can be trusted, and whether input messages may be missing from them.

    A list that was flattened to an attribute for each field can lose its start, its end, or both. The same
    messages are often in one attribute too, which is either whole or absent.
    """
    whole = {key: value for key, value in attributes.items() if not _is_flattened(key, _MESSAGES)}
    kept = dict(whole)
    if not _count_turns(whole, _MESSAGES_OUT + _OUTPUT, "assistant"):
        kept |= {name: unflatten(attributes, name) for name in _MESSAGES_OUT}
    survivors = {name: as_list(unflatten(attributes, name)) for name in _MESSAGES_IN if name not in whole}
    # A single turn may be the whole list, as text that cannot be parsed.
    if not any(survivors.values()) or _count_turns(whole, _MESSAGES_IN + _INPUT, "user") > 1:
        return kept, False
    return without(kept, *_INPUT) | {name: _whole_messages(each) for name, each in survivors.items()}, True


def _count_turns(attributes: Attributes, names: tuple[str, ...], speaker: str) -> int:
    return sum(turn.speaker != DATA for turn in _first_turns(attributes, names, speaker))


def _whole_messages(messages: list[Any]) -> list[Attributes]:
    """Leave out a first message that has lost its role, and a last one that was cut before its content."""
    found = [as_object(as_object(each).get("message", each)) for each in messages]
    if found and "content" not in found[-1]:
        found.pop()
    return [message for message in found if "role" in message]


def _definitions(attributes: Attributes) -> list[Attributes]:
    """Return the tools that a model was offered: from an attribute of their own, or its request or reply."""
    request, reply = (decode_json(first_of(attributes, *names)) for names in (_INPUT, _OUTPUT))
    # Langfuse's LangChain handler appends each definition to the messages.
    appended = [as_object(each).get("content") for each in as_list(request)]
    lists = [
        *(decode_json(unflatten(attributes, name)) for name in _DEFINITIONS),
        as_object(request).get("tools"),
        as_object(reply).get("tools"),
        [each for each in appended if as_object(each).get("type") == "function"],
    ]
    found = next(filter(None, map(as_list, lists)), [])
    return list(filter(None, map(_definition, found)))


def _definition(item: Any) -> Attributes:
    """Flattened attributes hold a definition, or its parameters, as JSON text."""
    tool = as_object(decode_json(item))
    tool = as_object(decode_json(as_object(tool.get("tool")).get("json_schema"))) or tool
    return tool | {"parameters": decode_json(tool["parameters"])} if "parameters" in tool else tool


def _first_turns(attributes: Attributes, names: tuple[str, ...], speaker: str) -> list[Turn]:
    """Return the turns of the first attribute that has any. Only message lists can be flattened."""
    values = (unflatten(attributes, name) if name in _MESSAGES else attributes.get(name) for name in names)
    return next((turns for value in values if value and (turns := turns_in(value, speaker))), [])


def _tool_use(span: Span, attributes: Attributes) -> tuple[list[Turn], list[Turn]]:
    tool = scalar_text(first_of(attributes, *_TOOL)) or span.name.removeprefix("execute_tool ")
    call_id = scalar_text(first_of(attributes, *_CALL_ID))
    call = Turn("assistant", as_text(decode_json(first_of(attributes, *_ARGUMENTS))), "call", tool, call_id)
    result = _documents(span, attributes) or first_of(attributes, *_RESULT)
    # A tool that raised may be given an empty result, which must not hide the error.
    if span.error and decode_json(result) in ({}, {"output": None}):
        result = None
    return [call], [] if result is None else [Turn("tool", result_text(result), "result", tool, call_id)]


def _documents(span: Span, attributes: Attributes) -> str:
    found = unflatten(attributes, "retrieval.documents") or decode_json(
        attributes.get("gen_ai.retrieval.documents")
    )
    if not found and span.kind == "retrieval":
        found = as_object(decode_json(first_of(attributes, *_RESULT))).get("documents")
    return "\n\n".join(map(_document_text, as_list(found)))


def _document_text(document: Any) -> str:
    document = first_of(as_object(document), "document", "kwargs") or document
    return as_text(first_of(as_object(document), "content", "page_content", "pageContent") or document)


def _with_events(attributes: Attributes, events: Sequence[Event]) -> Attributes:
    """Move messages from events, where earlier versions of the conventions put them, to attributes."""
    if not events and "events" not in attributes:
        return attributes
    # Pydantic AI kept its events in an attribute.
    inline = map(as_object, as_list(decode_json(attributes.get("events"))))
    events = [*events, *((scalar_text(event.get("event.name")), event) for event in inline)]
    moved: Attributes = {}
    for name, event in events:
        if name.startswith(("gen_ai.content.", "gen_ai.client.inference.")):
            moved |= event
    asked, answered = list(_event_messages(events)), list(_event_choices(events))
    moved |= {"gen_ai.input.messages": asked} if asked else {}
    moved |= {"gen_ai.output.messages": answered} if answered else {}
    # Strands reports a tool's arguments and result with the same events.
    if asked and answered and attributes.get("gen_ai.operation.name") == "execute_tool":
        moved = {"tool_arguments": asked[0].get("content"), "tool_response": answered[0].get("content")}
    return moved | {key: value for key, value in attributes.items() if not is_empty(value)}


def _event_messages(events: Sequence[Event]) -> Iterator[Attributes]:
    for name, event in events:
        if name in _MESSAGE_EVENTS:
            yield {"role": _MESSAGE_EVENTS[name], "content": None} | _body(event)


def _event_choices(events: Sequence[Event]) -> Iterator[Attributes]:
    for body in (_body(event) for name, event in events if name == "gen_ai.choice"):
        message = body.get("message")
        decoded = as_object(decode_json(message))
        is_message = not decoded.keys().isdisjoint(("role", "content", "tool_calls")) or message == {}
        fields = decoded if is_message else {"content": message or body.get("content")}
        yield {"role": "assistant", "content": None, "tool_calls": body.get("tool_calls")} | fields


def _body(event: Attributes) -> Attributes:
    return as_object(decode_json(event.get("gen_ai.event.content"))) or event


def unflatten(attributes: Mapping[str, Any], name: str) -> Any:
    """Return an attribute, rebuilding it if it was flattened to `name.0.role`, `name.0.content` and so on."""
    tree: dict[str, Any] = {}
    for key, value in attributes.items():
        if _is_flattened(key, (name,)):
            *path, leaf = key[len(name) + 1 :].split(".", _MAX_KEY_PARTS)
            node = tree
            for part in path:
                if not isinstance(node.get(part), dict):
                    node[part] = {}
                node = node[part]
            node[leaf] = value
    return _with_lists(tree) if tree else attributes.get(name)


def _is_flattened(key: str, names: tuple[str, ...]) -> bool:
    return (
        key.startswith(names) and re.split(r"\.(?=[0-9])", key, maxsplit=1)[0] in names and key not in names
    )


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(map(str.isdecimal, node)):
        return [_with_lists(node[key]) for key in sorted(node, key=lambda key: (len(key), key))]
    return {key: _with_lists(value) for key, value in node.items()}
