"""Langfuse: a trace or session downloaded from its page, API responses, and table exports."""

import csv
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, product
from typing import Any, NamedTuple

from memoryreview.ingest.formats.spans.conventions import fill_span
from memoryreview.ingest.formats.spans.labels import labels_in
from memoryreview.ingest.formats.spans.span import WHOLE_TRACE, Span, span_time
from memoryreview.ingest.formats.spans.trace_files import (
    Page,
    Parsed,
    ParsedSpan,
    episodes,
    json_records,
    read_files,
)
from memoryreview.ingest.formats.values import (
    as_list,
    as_object,
    decode_json,
    first_of,
    is_empty,
    scalar_text,
    without,
)
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Format, ImportSource, Options
from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.lib.text.cleaning import clean

Row = dict[str, Any]

_LISTS = ("trace", "traces", "data", "observations", "scores")
_TYPES = re.compile(r"\b(?:GENERATION|SPAN|EVENT|AGENT|TOOL|CHAIN|RETRIEVER|EVALUATOR|EMBEDDING|GUARDRAIL)\b")
# Many logs have an id and a timestamp. A trace has one of these sets of fields too.
_TRACE_KEY_SETS = (
    {"htmlpath"},
    *({"bookmarked", name} for name in ("sessionid", "input")),
    *({"sessionid", "userid", "tags", name} for name in ("release", "public", "scores", "observations")),
    {"input", "sessionid", "userid", "tags", "projectid"},
)
_FROM_OPENTELEMETRY = ("attributes", "resourceAttributes", "scope")
_KEPT_ATTRIBUTES = (
    "gen_ai.tool.name",
    "tool.name",
    "gen_ai.tool.call.id",
    "gen_ai.system_instructions",
    "gen_ai.tool.definitions",
)
_HEADER_SEARCH_LINES = 20
_DELIMITERS = ",;\t"


class Header(NamedTuple):
    above: int
    delimiter: str
    # How many of the lines above the header are not blank.
    titles: int


def recognises(source: ImportSource) -> bool:
    rows = (row for record in source.sample for row in _rows(record))
    return any(_has_known_type(row) or _is_trace(row) for row in rows) or _header(source) is not None


def read(source: ImportSource, options: Options) -> Iterator[Record]:
    return episodes(_parse_spans(source), source, options, exported_whole=True)


def _records(source: ImportSource) -> Iterator[tuple[str, Any]]:
    header = _header(source)
    return _table(source, header) if header else json_records(source)


def _parse_spans(source: ImportSource) -> Iterator[Parsed]:
    for place, value in read_files(source, _records):
        if isinstance(value, Refusal | LeftOut):
            yield Record(place, value)
            continue
        yield from _page(as_object(value))
        for row in _rows(as_object(value)):
            try:
                item = _read_row(row)
            except Refusal as refusal:
                yield Record(place, refusal)
                continue
            yield item._replace(place=place) if isinstance(item, ParsedSpan) else Record(place, item)


def _page(record: dict[str, Any]) -> Iterator[Page]:
    """The API numbers its pages or, in its second version, gives a cursor on all but the last."""
    if "data" not in record or not isinstance(meta := record.get("meta"), dict):
        return
    number, total = meta.get("page"), meta.get("totalPages")
    if isinstance(number, int) and isinstance(total, int):
        yield Page(is_last=number >= total, number=number)
    else:
        yield Page(is_last=not meta.get("cursor"))


def _read_row(row: Row) -> ParsedSpan | LeftOut:
    if _is_observation(row):
        return _observation(row)
    if "traceid" in row and row.keys() & {"value", "stringvalue"}:
        return LeftOut("scores that are not listed inside their trace")
    if scalar_text(row.get("id")) and "timestamp" in row:
        return _trace(row)
    raise Invalid("This is neither a Langfuse trace nor one of its observations.")


def _rows(record: dict[str, Any]) -> Iterator[Row]:
    """Yield each trace and observation in a record. Field names are normalised, as their spelling varies."""
    row = record | {_normalise(key): value for key, value in record.items()}
    if _is_observation(row):
        yield row
    elif "timestamp" in row:
        yield row
        # A list of traces gives only the ids of their observations.
        observations = (each for each in as_list(row.get("observations")) if isinstance(each, dict))
        yield from (inner for each in observations for inner in _rows({"traceId": row.get("id")} | each))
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
def _normalise(name: str) -> str:
    return re.sub("[_ ]", "", name.lower())


def _is_observation(row: Row) -> bool:
    return {"id", "traceid", "starttime", "type"} <= row.keys()


def _has_known_type(row: Row) -> bool:
    """Other tracers' spans have an observation's fields, but not its types."""
    return _is_observation(row) and _TYPES.fullmatch(scalar_text(row["type"])) is not None


def _is_trace(row: Row) -> bool:
    return {"id", "timestamp"} <= row.keys() and any(keys <= row.keys() for keys in _TRACE_KEY_SETS)


def _trace(row: Row) -> ParsedSpan:
    span = Span(
        scalar_text(row["id"]),
        WHOLE_TRACE,
        name=scalar_text(row.get("name")),
        start=span_time(row["timestamp"]),
    )
    scores = (as_object(score) for score in as_list(row.get("scores")))
    metadata = as_object(decode_json(row.get("metadata")))
    details = {name: decode_json(row.get(name)) for name in ("tags", "release", "version", "environment")} | {
        # A score may measure anything, such as toxicity, so it never sets the outcome.
        "scores": [_score(score) for score in scores if score],
        "metadata": {
            key: value
            for key, value in metadata.items()
            if key not in _FROM_OPENTELEMETRY and not key.startswith("memoryreview.")
        },
    }
    span.details = {name: value for name, value in details.items() if not is_empty(value)}
    return _filled(span, row, "trace")


def _score(score: dict[str, Any]) -> dict[str, Any]:
    value = first_of(score, "stringValue", "string_value", "value")
    fields = {"name": score.get("name"), "value": value, "comment": score.get("comment")}
    return {name: value for name, value in fields.items() if value is not None}


def _observation(row: Row) -> ParsedSpan | LeftOut:
    if not (scalar_text(row["traceid"]) and scalar_text(row["id"])):
        return LeftOut("observations that belong to no trace")
    span = Span(
        scalar_text(row["traceid"]),
        scalar_text(row["id"]),
        parent_id=scalar_text(row.get("parentobservationid")) or WHOLE_TRACE,
        name=scalar_text(row.get("name")),
        start=span_time(row["starttime"]),
        end=span_time(row.get("endtime")),
        error=(scalar_text(row.get("statusmessage")) or "error") if row.get("level") == "ERROR" else "",
    )
    return _filled(span, row, scalar_text(row["type"]))


def _filled(span: Span, row: Row, kind: str) -> ParsedSpan:
    """Fill in a span from its row. Langfuse keeps OpenTelemetry attributes in the metadata."""
    metadata = as_object(decode_json(row.get("metadata")))
    attributes, resource = (as_object(decode_json(metadata.get(name))) for name in _FROM_OPENTELEMETRY[:2])
    own = {
        "langfuse.observation.type": kind,
        "input.value": row.get("input"),
        "output.value": row.get("output"),
        "gen_ai.response.model": first_of(row, "model", "providedmodelname"),
        "user.id": row.get("userid"),
        "session.id": row.get("sessionid"),
        # Langfuse has its own sessions, so a framework's thread does not become one.
        "metadata": without(metadata, "thread_id"),
    }
    # Langfuse has already parsed the other attributes, and may have truncated the long ones.
    kept = labels_in(attributes) | {key: attributes[key] for key in _KEPT_ATTRIBUTES if key in attributes}
    fill_span(span, kept | {key: value for key, value in own.items() if value is not None}, resource)
    return ParsedSpan(span, "", (row | {"metadata": metadata}, metadata, attributes, resource))


def _header(source: ImportSource) -> Header | None:
    """Find the header of a Langfuse CSV export, which may have a title above it."""
    if source.looks_like_json:
        return None
    lines = source.head.split("\n")[:_HEADER_SEARCH_LINES]
    for (above, line), delimiter in product(enumerate(lines), _DELIMITERS):
        row = {_normalise(name.strip('" ')): None for name in line.split(delimiter)}
        if (_is_observation(row) and _TYPES.search(source.head)) or (_is_trace(row) and "bookmarked" in row):
            return Header(above, delimiter, titles=sum(1 for each in lines[:above] if each.strip()))
    return None


def _table(source: ImportSource, header: Header) -> Iterator[tuple[str, Any]]:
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


FORMAT = Format("langfuse", "Langfuse traces", recognises, read, joins_files=True)
