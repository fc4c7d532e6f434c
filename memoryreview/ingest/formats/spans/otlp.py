"""OpenTelemetry spans: OTLP's JSON, as collectors and Tempo write it, and the SDK's console JSON."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

from memoryreview.ingest.formats.spans.conventions import Attributes, Event, fill_span
from memoryreview.ingest.formats.spans.span import Span, span_time
from memoryreview.ingest.formats.spans.trace_files import ParsedSpan, episodes, read_files
from memoryreview.ingest.formats.values import as_list, as_number, as_object, first_of, scalar_text
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Format, ImportSource, Options
from memoryreview.lib.errors import Invalid, Refusal

_RESOURCES = ("resourceSpans", "resource_spans", "batches")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans")
_OTHER_SIGNALS = ("resourceMetrics", "resource_metrics", "resourceProfiles")
_START = re.compile(
    r'[\s\[]*\{\s*(?:"(?:trace|result)"\s*:\s*\{\s*)?"(?:resourceSpans|resource_spans|resourceLogs)"'
)
_REMOTE_PARENT = 0x200
# The SDKs' default limit on a span's attributes, and on its events.
_SDK_LIMIT = 128
_DROPPED = "the tracer dropped {} (raise {} in the agent's environment)"
_DROPPED_ATTRIBUTES = _DROPPED.format("attributes", "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT")
_DROPPED_EVENTS = _DROPPED.format("events", "OTEL_SPAN_EVENT_COUNT_LIMIT")
_NO_MESSAGE = LeftOut("metrics, and logs that hold no message")
_BAD_IDS = (
    "A span needs a trace id of 32 hexadecimal digits and a span id of 16, and neither can be all zeros."
)


def recognises(source: ImportSource) -> bool:
    return bool(_START.match(source.head)) or any(
        _resources(each) or "resourceLogs" in each or _is_console_span(each) for each in source.sample
    )


def read(source: ImportSource, options: Options) -> Iterator[Record]:
    return episodes(_parse_spans(source), source, options)


def _parse_spans(source: ImportSource) -> Iterator[ParsedSpan | Record]:
    for place, value in read_files(source):
        for item in [value] if isinstance(value, Refusal) else _read_record(as_object(value)):
            yield item._replace(place=place) if isinstance(item, ParsedSpan) else Record(place, item)


def _read_record(record: dict[str, Any]) -> Iterator[ParsedSpan | LeftOut | Refusal]:
    if _is_console_span(record):
        yield _console_span(record)
    elif _resources(record) or record.keys() & _RESOURCES:
        yield from spans_in(record)
    elif "resourceLogs" in record:
        yield from _logged_messages(record)
    elif record.keys() & _OTHER_SIGNALS or "severity_number" in record:
        yield _NO_MESSAGE
    else:
        yield Invalid('This is neither an OTLP export, which has "resourceSpans", nor a span.')


def spans_in(request: dict[str, Any]) -> Iterator[ParsedSpan | Refusal]:
    """Yield the spans of one export request."""
    for group in _resources(request):
        resource = _attributes(as_object(group.get("resource")))
        for scope in map(as_object, as_list(first_of(group, *_SCOPES))):
            yield from (_span_or_refusal(as_object(raw), resource) for raw in as_list(scope.get("spans")))


def _resources(record: dict[str, Any]) -> list[dict[str, Any]]:
    # Tempo's and Jaeger's APIs wrap the request, and some tools save its items alone.
    groups = as_list(
        first_of(as_object(first_of(record, "trace", "result")) or record, *_RESOURCES) or record
    )
    return [group for group in map(as_object, groups) if group.keys() & _SCOPES]


def _get(record: dict[str, Any], name: str) -> Any:
    """Get a field by its camelCase name, or by the snake_case one that protobuf's JSON may use."""
    return record[name] if name in record else record.get(_snake_case(name))


@cache
def _snake_case(name: str) -> str:
    return re.sub("[A-Z]", r"_\g<0>", name).lower()


def _span_or_refusal(raw: dict[str, Any], resource: Attributes) -> ParsedSpan | Refusal:
    try:
        return _span(raw, resource)
    except Refusal as refusal:
        return refusal


def _span(raw: dict[str, Any], resource: Attributes) -> ParsedSpan:
    trace_id, span_id = _id(_get(raw, "traceId"), 32), _id(_get(raw, "spanId"), 16)
    if not (trace_id and span_id):
        raise Invalid(_BAD_IDS)
    status, flags = as_object(raw.get("status")), raw.get("flags")
    failed = status.get("code") in (2, "2", "STATUS_CODE_ERROR")
    span = Span(
        trace_id,
        span_id,
        parent_id=_id(_get(raw, "parentSpanId"), 16),
        remote_parent=isinstance(flags, int) and bool(flags & _REMOTE_PARENT),
        name=scalar_text(raw.get("name")),
        start=span_time(_get(raw, "startTimeUnixNano")),
        end=span_time(_get(raw, "endTimeUnixNano")),
        error=(scalar_text(status.get("message")) or "error") if failed else "",
    )
    events = [
        (scalar_text(event.get("name")), _attributes(event))
        for event in map(as_object, as_list(raw.get("events")))
    ]
    is_cut = bool(as_number(_get(raw, "droppedAttributesCount")))
    parsed = _filled(span, _attributes(raw), resource, events, is_cut=is_cut)
    if is_cut and (span.kind != "wrapper" or span.asked or span.answered):
        span.incomplete = _DROPPED_ATTRIBUTES
    elif as_number(_get(raw, "droppedEventsCount")) and any(name.endswith(".message") for name, _ in events):
        span.incomplete = _DROPPED_EVENTS
    return parsed


def _filled(
    span: Span, attributes: Attributes, resource: Attributes, events: list[Event], *, is_cut: bool = False
) -> ParsedSpan:
    whole = {"name": span.name, "attributes": attributes, "resource": resource}
    fill_span(span, attributes, resource, events, is_cut=is_cut)
    return ParsedSpan(span, "", (attributes, resource, whole))


def _id(value: Any, digits: int) -> str:
    """Return an id in hexadecimal, or "" if it is invalid. Protobuf's JSON writes ids in base64."""
    text = scalar_text(value)
    if text.endswith("="):
        try:
            text = base64.urlsafe_b64decode(text).hex()
        except ValueError:
            return ""
        text = text if len(text) == digits else ""
    text = text.removeprefix("0x")
    # Tempo and Jaeger leave out leading zeros.
    valid = len(text) <= digits and re.fullmatch("[0-9a-fA-F]+", text) and text.strip("0")
    return text.lower().zfill(digits) if valid else ""


def _attributes(record: dict[str, Any], name: str = "attributes") -> Attributes:
    pairs = record.get(name)
    if isinstance(pairs, dict):
        return pairs
    return {
        scalar_text(pair.get("key")): _value(pair.get("value")) for pair in map(as_object, as_list(pairs))
    }


def _value(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    kind, inner = next(iter(value.items()), ("", None))
    if kind in ("arrayValue", "array_value"):
        return [_value(item) for item in as_list(as_object(inner).get("values"))]
    if kind in ("kvlistValue", "kvlist_value"):
        return _attributes(as_object(inner), "values")
    if kind in ("intValue", "int_value") and re.fullmatch("-?[0-9]{1,19}", scalar_text(inner)):
        return int(scalar_text(inner))
    return inner


def _is_console_span(record: dict[str, Any]) -> bool:
    """A line of an application's log may have a span's ids too, but not its other fields."""
    has_ids = {"trace_id", "span_id"} <= as_object(record.get("context")).keys()
    return has_ids and {"name", "start_time", "attributes"} <= record.keys()


def _console_span(raw: dict[str, Any]) -> ParsedSpan | Refusal:
    """Read the SDK's console JSON, or Phoenix's variant, which has its kind and status at the top."""
    status, context = as_object(raw.get("status")) or raw, raw["context"]
    fields = {
        "traceId": context["trace_id"],
        "spanId": context["span_id"],
        "parentSpanId": raw.get("parent_id"),
    }
    fields |= {"startTimeUnixNano": raw.get("start_time"), "endTimeUnixNano": raw.get("end_time")}
    fields["status"] = {
        "code": f"STATUS_CODE_{status.get('status_code')}",
        "message": first_of(status, "description", "status_message"),
    }
    attributes = _attributes(raw)
    # The console does not say what was dropped, so a span that is exactly full counts as cut.
    fields["droppedAttributesCount"] = int(len(attributes) == _SDK_LIMIT)
    fields["droppedEventsCount"] = int(len(as_list(raw.get("events"))) == _SDK_LIMIT)
    if "span_kind" in raw:
        fields["attributes"] = {"openinference.span.kind": raw["span_kind"]} | dict(_flattened(attributes))
    resource = as_object(raw.get("resource"))
    return _span_or_refusal(raw | fields, _attributes(resource) or resource)


def _flattened(attributes: Attributes, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Undo Phoenix's nesting of dotted names."""
    for key, value in attributes.items():
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            yield from _flattened({str(at): item for at, item in enumerate(value)}, f"{prefix}{key}.")
        elif isinstance(value, dict) and key not in ("value", "json_schema", "arguments"):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _logged_messages(request: dict[str, Any]) -> Iterator[ParsedSpan | LeftOut]:
    """Turn messages that were sent as log records into a child span of their model call."""
    calls: defaultdict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
    groups = map(as_object, as_list(request["resourceLogs"]))
    scopes = (as_object(scope) for group in groups for scope in as_list(group.get("scopeLogs")))
    for log in (as_object(log) for scope in scopes for log in as_list(scope.get("logRecords"))):
        ids = _id(log.get("traceId"), 32), _id(log.get("spanId"), 16)
        if all(ids) and _log_event(log)[0].startswith("gen_ai."):
            calls[ids].append(log)
        else:
            yield _NO_MESSAGE
    for (trace_id, span_id), logs in calls.items():
        at = first_of(logs[0], "timeUnixNano", "observedTimeUnixNano")
        events = [_log_event(log) for log in logs]
        span = Span(trace_id, f"{span_id}/{events[0][0]}/{scalar_text(at)}", span_id, start=span_time(at))
        yield _filled(span, {"gen_ai.operation.name": "chat"}, {}, events)


def _log_event(log: dict[str, Any]) -> Event:
    attributes = _attributes(log)
    name = scalar_text(log.get("eventName") or attributes.get("event.name"))
    return name, attributes | as_object(_value(log.get("body")))


FORMAT = Format("otlp", "OpenTelemetry spans", recognises, read, joins_files=True)
