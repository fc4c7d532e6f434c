"""Sorts a file's spans into traces, and makes each a record."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

from memoryreview.ingest.formats.spans.reconstruct import TraceReading
from memoryreview.ingest.formats.spans.span import Span
from memoryreview.ingest.formats.values import as_list
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Options, Source
from memoryreview.lib.errors import Invalid, Refusal

_CHOSEN_FAMILY = "family from"


class Found(NamedTuple):
    span: Span
    # Where --family-from looks.
    fields: tuple[Mapping[str, Any], ...]


def json_records(source: Source) -> Iterator[tuple[str, Any]]:
    """Streamed, unless the file is one document that is too large or too oddly laid out for that."""
    for position, (place, value) in enumerate(source.objects()):
        if position == 0 and isinstance(value, Refusal):
            yield from ((place, each) for place, whole in source.documents() for each in as_list(whole))
            return
        yield place, value


def episodes(found: Iterable[Found | Record], source: Source, options: Options) -> Iterator[Record]:
    """A trace's spans may be anywhere in a file of any size, so they wait in a temporary database."""
    with closing(sqlite3.connect("")) as waiting:
        waiting.execute("CREATE TABLE spans (trace, id, start, body, UNIQUE (trace, id))")
        for item in found:
            if isinstance(item, Record):
                yield item
            elif not _put(waiting, _with_family(item, options)):
                yield Record(source.name, LeftOut("spans that repeat another"))
        rows = waiting.execute(
            "SELECT trace, body FROM (SELECT trace, min(start) AS began FROM spans GROUP BY trace "
            "ORDER BY began, trace) JOIN spans USING (trace) ORDER BY began, trace, spans.rowid"
        )
        for trace_id, group in groupby(rows, lambda row: row[0]):
            reading = TraceReading([Span.unpack(body) for _, body in group])
            yield from _records(f"{source.name}, trace {trace_id[:64]}", reading, options)


def _put(waiting: sqlite3.Connection, span: Span) -> bool:
    row = (span.trace_id, span.id, span.start and span.start.timestamp(), span.packed())
    return bool(waiting.execute("INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?)", row).rowcount)


def _with_family(found: Found, options: Options) -> Span:
    if options.family_from:
        with suppress(Invalid):
            found.span.labels[_CHOSEN_FAMILY] = replace(options, family=None).family_of(*found.fields)
    return found.span


def _records(place: str, reading: TraceReading, options: Options) -> Iterator[Record]:
    if not reading.messages:
        why = (
            "model calls were traced without their messages"
            if reading.called_a_model
            else "spans hold no conversation"
        )
        yield Record(place, LeftOut(f"traces whose {why}"))
        return
    try:
        fields = reading.fields()
    except Refusal as refusal:
        yield Record(place, refusal)
        return
    if not (fields["family"] or options.family or options.family_from):
        fields["family"] = reading.service
    chosen = next(filter(None, (span.labels.get(_CHOSEN_FAMILY) for span in reading.spans)), None)
    yield options.episode(place, {options.family_from or "": chosen}, **fields)
    if reading.unused:
        yield Record(place, LeftOut("spans that add nothing to their trace's conversation", reading.unused))
