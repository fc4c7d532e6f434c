"""Langfuse: a trace or a session saved from its page, the API's answers, and exports of its tables."""

import csv
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, product
from typing import Any, NamedTuple

from memoryreview.ingest.formats.spans.conventions import describe, labels_in
from memoryreview.ingest.formats.spans.span import Span, span_time
from memoryreview.ingest.formats.spans.trace_files import Found, episodes, json_records
from memoryreview.ingest.formats.values import (
    as_list,
    as_object,
    decode_json,
    first_of,
    is_empty,
    scalar_text,
)
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Format, Options, Source
from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.lib.text.cleaning import clean

Row = dict[str, Any]

# The id of the span that stands for the trace itself, above its observations.
_TRACE = "trace"
_LISTS = ("trace", "traces", "data", "observations", "scores")
_MARKS_OF_A_TRACE = ({"htmlpath"}, {"bookmarked"}, {"observations"}, {"input", "sessionid", "userid", "tags"})
_FROM_OPENTELEMETRY = ("attributes", "resourceAttributes", "scope")
_STILL_TELLING = ("gen_ai.tool.name", "tool.name", "gen_ai.tool.call.id", "gen_ai.system_instructions")
_MOST_LINES_ABOVE = 20
_DELIMITERS = ",;\t"


class Header(NamedTuple):
    above: int
    delimiter: str
    # Those of the lines above it that are not blank.
    titles: int


def recognises(source: Source) -> bool:
    rows = (row for record in source.sample for row in _rows(record))
    return any(_is_observation(row) or _is_trace(row) for row in rows) or _header(source) is not None


def read(source: Source, options: Options) -> Iterator[Record]:
    return episodes(_found(source), source, options)


def _found(source: Source) -> Iterator[Found | Record]:
    header = _header(source)
    for place, value in _table(source, header) if header else json_records(source):
        if isinstance(value, Refusal | LeftOut):
            yield Record(place, value)
            continue
        for row in _rows(as_object(value)):
            try:
                item = _read_row(row)
            except Refusal as refusal:
                yield Record(place, refusal)
                continue
            yield item if isinstance(item, Found) else Record(place, item)


def _read_row(row: Row) -> Found | LeftOut:
    if _is_observation(row):
        return _observation(row)
    if "traceid" in row and row.keys() & {"value", "stringvalue"}:
        return LeftOut("scores that are not listed inside their trace")
    if scalar_text(row.get("id")) and "timestamp" in row:
        return _trace(row)
    raise Invalid("This is neither a Langfuse trace nor one of its observations.")


def _rows(record: dict[str, Any]) -> Iterator[Row]:
    """Each trace and observation in it. The page, the API and the exports spell field names differently."""
    row = record | {_plain(key): value for key, value in record.items()}
    if _is_observation(row):
        yield row
    elif "timestamp" in row:
        yield row
        # A list of traces gives only the ids of their observations.
        held = (each for each in as_list(row.get("observations")) if isinstance(each, dict))
        yield from (inner for each in held for inner in _rows({"traceId": row.get("id")} | each))
    elif row.keys() & _LISTS:
        yield from _wrapped_rows(row)
    else:
        yield row


def _wrapped_rows(row: Row) -> Iterator[Row]:
    if trace := as_object(row.get("trace")):
        # The page saves its observations twice, and the copy inside the trace may lack their content.
        row = {"trace": trace | {name: row[name] for name in ("observations", "scores") if row.get(name)}}
    for each in (each for name in _LISTS for each in as_list(row.get(name))):
        yield from _rows(as_object(each))


@lru_cache(maxsize=1000)
def _plain(name: str) -> str:
    return re.sub("[_ ]", "", name.lower())


def _is_observation(row: Row) -> bool:
    return {"id", "traceid", "starttime", "type"} <= row.keys()


def _is_trace(row: Row) -> bool:
    return {"id", "timestamp"} <= row.keys() and any(marks <= row.keys() for marks in _MARKS_OF_A_TRACE)


def _trace(row: Row) -> Found:
    span = Span(
        scalar_text(row["id"]), _TRACE, name=scalar_text(row.get("name")), start=span_time(row["timestamp"])
    )
    scores = (as_object(score) for score in as_list(row.get("scores")))
    metadata = as_object(decode_json(row.get("metadata")))
    details = {name: decode_json(row.get(name)) for name in ("tags", "release", "version", "environment")} | {
        # A score may measure anything, such as toxicity, so none is taken for the outcome.
        "scores": [_score(score) for score in scores if score],
        "metadata": {
            key: value
            for key, value in metadata.items()
            if key not in _FROM_OPENTELEMETRY and not key.startswith("memoryreview.")
        },
    }
    span.details = {name: value for name, value in details.items() if not is_empty(value)}
    return _described(span, row, "trace")


def _score(score: dict[str, Any]) -> dict[str, Any]:
    value = first_of(score, "stringValue", "string_value", "value")
    told = {"name": score.get("name"), "value": value, "comment": score.get("comment")}
    return {name: value for name, value in told.items() if value is not None}


def _observation(row: Row) -> Found | LeftOut:
    if not (scalar_text(row["traceid"]) and scalar_text(row["id"])):
        return LeftOut("observations that belong to no trace")
    span = Span(
        scalar_text(row["traceid"]),
        scalar_text(row["id"]),
        parent_id=scalar_text(row.get("parentobservationid")) or _TRACE,
        name=scalar_text(row.get("name")),
        start=span_time(row["starttime"]),
        end=span_time(row.get("endtime")),
        error=(scalar_text(row.get("statusmessage")) or "error") if row.get("level") == "ERROR" else "",
    )
    return _described(span, row, scalar_text(row["type"]))


def _described(span: Span, row: Row, kind: str) -> Found:
    """Langfuse keeps the attributes of a span that came by OpenTelemetry in its metadata."""
    metadata = as_object(decode_json(row.get("metadata")))
    attributes, resource = (as_object(decode_json(metadata.get(name))) for name in _FROM_OPENTELEMETRY[:2])
    own = {
        "langfuse.observation.type": kind,
        "input.value": row.get("input"),
        "output.value": row.get("output"),
        "gen_ai.response.model": first_of(row, "model", "providedmodelname"),
        "user.id": row.get("userid"),
        "session.id": row.get("sessionid"),
    }
    ours = {key: value for key, value in metadata.items() if key.startswith("memoryreview.")}
    # Langfuse has read the rest already, and may have kept only the start of a long one.
    kept = labels_in(attributes) | {key: attributes[key] for key in _STILL_TELLING if key in attributes}
    describe(span, kept | ours | {key: value for key, value in own.items() if value is not None}, resource)
    return Found(span, (row | {"metadata": metadata}, metadata, attributes, resource))


def _header(source: Source) -> Header | None:
    """Of a table that Langfuse exported as CSV. Someone may have put a title above it."""
    if source.looks_like_json:
        return None
    lines = source.head.split("\n")[:_MOST_LINES_ABOVE]
    for (above, line), delimiter in product(enumerate(lines), _DELIMITERS):
        row = {_plain(name.strip('" ')): None for name in line.split(delimiter)}
        if _is_observation(row) or (_is_trace(row) and "bookmarked" in row):
            return Header(above, delimiter, titles=sum(1 for each in lines[:above] if each.strip()))
    return None


def _table(source: Source, header: Header) -> Iterator[tuple[str, Any]]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.REQUEST_BYTES))
    if header.titles:
        yield source.name, LeftOut("lines above a table's header", header.titles)
    with source.text() as text:
        rows = csv.DictReader(map(clean, islice(text, header.above, None)), delimiter=header.delimiter)
        try:
            for row in filter(lambda row: any(row.values()), rows):
                cells = {name: None if cell in ("", "null") else cell for name, cell in row.items() if name}
                yield f"{source.name}, line {header.above + rows.line_num}", cells
        except csv.Error as error:
            raise Invalid(
                f"This is not valid CSV, at line {header.above + rows.line_num}: {error}."
            ) from error


FORMAT = Format("langfuse", "Langfuse traces", recognises, read)
