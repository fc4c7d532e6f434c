"""Groups the spans of an import's files into traces, and makes an episode of each."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

from memoryreview.ingest.formats.spans.reconstruct import ReconstructedTrace
from memoryreview.ingest.formats.spans.span import WHOLE_TRACE, Span
from memoryreview.ingest.formats.values import as_list
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import ImportSource, Options
from memoryreview.lib.errors import Invalid, Refusal

_CHOSEN_FAMILY = "family from"
_NO_ROOT = "the outermost span was not exported (the task may be an inner prompt)"
_ROOT_ON_ANOTHER_PAGE = "traces that start on a page that is missing (import all the pages in one command)"


class ParsedSpan(NamedTuple):
    span: Span
    # Where it was read, for error messages.
    place: str
    # The objects in which --family-from is looked up.
    fields: tuple[Mapping[str, Any], ...]


class Page(NamedTuple):
    """Says that spans came from one page of an API's answer. A trace can be spread over several."""

    is_last: bool
    number: int | None = None


Parsed = ParsedSpan | Page | Record
Records = Iterator[tuple[str, Any]]


def json_records(source: ImportSource) -> Records:
    """Stream the file's records. If the first cannot be streamed, load the whole file instead."""
    for position, (place, value) in enumerate(source.objects()):
        if position == 0 and isinstance(value, Refusal):
            yield from ((place, each) for place, whole in source.documents() for each in as_list(whole))
            return
        yield place, value


def read_files(source: ImportSource, read: Callable[[ImportSource], Records] = json_records) -> Records:
    """Stream the records of all the files that are imported together. A file's fault names that file."""
    for part in source.parts or [source]:
        try:
            yield from read(part)
        except Refusal as refusal:
            yield part.name, refusal


def episodes(
    found: Iterable[Parsed], source: ImportSource, options: Options, *, exported_whole: bool = False
) -> Iterator[Record]:
    """Yield an episode for each trace. Spans come in any order, so a temporary database groups them.

    `exported_whole` says that this format keeps a trace's root, so that a trace without one is only a part.
    """
    pages: set[Page] = set()
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE spans (trace, id, start, place, body, UNIQUE (trace, id))")
        for item in found:
            if isinstance(item, Record):
                yield item
            elif isinstance(item, Page):
                pages.add(item)
            elif not _insert(db, _with_family(item, options), item.place):
                yield Record(item.place, LeftOut("spans that repeat another"))
        if lacks_pages := _lacks_pages(pages):
            yield Record(source.name, LeftOut("lists with missing pages, whose traces may lack steps"))
        for place, spans in _traces(db):
            if exported_whole and not any(span.parent_id in ("", WHOLE_TRACE) for span in spans):
                if lacks_pages:
                    yield Record(place, LeftOut(_ROOT_ON_ANOTHER_PAGE))
                    continue
                spans[0].incomplete = _NO_ROOT
            yield from _records(place, ReconstructedTrace(spans), options)


def _insert(db: sqlite3.Connection, span: Span, place: str) -> bool:
    """Add a span, and return whether it is new. Of two copies, keep the fuller: one may be unfinished."""
    start, body = span.start and span.start.timestamp(), span.to_json()
    row = (span.trace_id, span.id, start, place, body)
    if db.execute("INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?, ?)", row).rowcount:
        return True
    db.execute(
        "UPDATE spans SET body = ? WHERE trace = ? AND id = ? AND length(body) < ?",
        (body, span.trace_id, span.id, len(body)),
    )
    return False


def _lacks_pages(pages: set[Page]) -> bool:
    numbers = {page.number for page in pages if page.number}
    return bool(pages) and (not any(page.is_last for page in pages) or len(numbers) < max(numbers, default=0))


def _traces(db: sqlite3.Connection) -> Iterator[tuple[str, list[Span]]]:
    """Yield each trace's place and spans, the earliest trace first."""
    rows = db.execute(
        "SELECT trace, place, body FROM (SELECT trace, min(start) AS began FROM spans GROUP BY trace "
        "ORDER BY began, trace) JOIN spans USING (trace) ORDER BY began, trace, spans.rowid"
    )
    for trace_id, group in groupby(rows, lambda row: row[0]):
        _, places, bodies = zip(*group, strict=True)
        yield f"{places[0]}, trace {trace_id[:64]}", [Span.from_json(body) for body in bodies]


def _with_family(found: ParsedSpan, options: Options) -> Span:
    if options.family_from:
        with suppress(Invalid):
            found.span.labels[_CHOSEN_FAMILY] = replace(options, family=None).family_of(*found.fields)
    return found.span


def _records(place: str, trace: ReconstructedTrace, options: Options) -> Iterator[Record]:
    if trace.incomplete:
        yield Record(place, LeftOut(f"parts of traces, because {trace.incomplete}"))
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
