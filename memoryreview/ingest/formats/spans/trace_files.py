"""Groups a file's spans into traces, and makes an episode of each."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

from memoryreview.ingest.formats.spans.reconstruct import ReconstructedTrace
from memoryreview.ingest.formats.spans.span import Span
from memoryreview.ingest.formats.values import as_list
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import ImportSource, Options
from memoryreview.lib.errors import Invalid, Refusal

_CHOSEN_FAMILY = "family from"


class ParsedSpan(NamedTuple):
    span: Span
    # The objects in which --family-from is looked up.
    fields: tuple[Mapping[str, Any], ...]


def json_records(source: ImportSource) -> Iterator[tuple[str, Any]]:
    """Stream the file's records. If the first cannot be streamed, load the whole file instead."""
    for position, (place, value) in enumerate(source.objects()):
        if position == 0 and isinstance(value, Refusal):
            yield from ((place, each) for place, whole in source.documents() for each in as_list(whole))
            return
        yield place, value


def episodes(
    found: Iterable[ParsedSpan | Record], source: ImportSource, options: Options
) -> Iterator[Record]:
    """Yield an episode for each trace. Spans come in any order, so a temporary database groups them."""
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE spans (trace, id, start, body, UNIQUE (trace, id))")
        for item in found:
            if isinstance(item, Record):
                yield item
            elif not _insert(db, _with_family(item, options)):
                yield Record(source.name, LeftOut("spans that repeat another"))
        rows = db.execute(
            "SELECT trace, body FROM (SELECT trace, min(start) AS began FROM spans GROUP BY trace "
            "ORDER BY began, trace) JOIN spans USING (trace) ORDER BY began, trace, spans.rowid"
        )
        for trace_id, group in groupby(rows, lambda row: row[0]):
            trace = ReconstructedTrace([Span.from_json(body) for _, body in group])
            yield from _records(f"{source.name}, trace {trace_id[:64]}", trace, options)


def _insert(db: sqlite3.Connection, span: Span) -> bool:
    row = (span.trace_id, span.id, span.start and span.start.timestamp(), span.to_json())
    return bool(db.execute("INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?)", row).rowcount)


def _with_family(found: ParsedSpan, options: Options) -> Span:
    if options.family_from:
        with suppress(Invalid):
            found.span.labels[_CHOSEN_FAMILY] = replace(options, family=None).family_of(*found.fields)
    return found.span


def _records(place: str, trace: ReconstructedTrace, options: Options) -> Iterator[Record]:
    if not trace.messages:
        reason = (
            "model calls were traced without their messages"
            if trace.called_a_model
            else "spans hold no conversation"
        )
        yield Record(place, LeftOut(f"traces whose {reason}"))
        return
    try:
        fields = trace.fields()
    except Refusal as refusal:
        yield Record(place, refusal)
        return
    if not (fields["family"] or options.family or options.family_from):
        fields["family"] = trace.service
    chosen = next(filter(None, (span.labels.get(_CHOSEN_FAMILY) for span in trace.spans)), None)
    yield options.episode(place, {options.family_from or "": chosen}, **fields)
    if trace.unused:
        yield Record(place, LeftOut("spans that add nothing to their trace's conversation", trace.unused))
