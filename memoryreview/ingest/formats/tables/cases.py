"""Cases from CSV, TSV, JSON or JSON Lines."""

from collections import Counter
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from memoryreview.ingest.formats.tables import cells, columns, csv_files
from memoryreview.ingest.formats.tables.csv_files import Grid
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Format, Options, Source
from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.lib.text.cleaning import cleaned, squash
from memoryreview.lib.text.conversation import as_text
from memoryreview.schemas.replays import CaseIn

# In JSON these mark a log of what a model did as often as they mark the right answer.
_NO_SURE_SIGN = ("output", "response")


def recognises(source: Source) -> bool:
    if source.looks_like_json:
        first = [record for each in source.sample[:1] for record in _unwrapped(each)][:1]
        return any(_is_a_case(record) for record in first)
    if not csv_files.may_be_a_table(source):
        return False
    grid = Grid.of(source)
    return _has_answers(grid.headers) and not csv_files.tells_of_runs(grid, {})


def _is_a_case(record: Mapping[str, Any]) -> bool:
    of_a_run = columns.match(record, columns.EPISODE, {}).keys() & {"outcome", "score"}
    return _has_answers(list(record)) and not of_a_run


def _has_answers(headers: list[str]) -> bool:
    found = columns.match(headers, columns.CASE, {})
    return columns.has_tasks(found) and columns.folded(found.get("expected", "output")) not in _NO_SURE_SIGN


def read(source: Source, options: Options) -> Iterator[Record]:
    unread: Counter[str] = Counter()
    is_json = source.looks_like_json or source.path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    for place, row, headers in _objects(source, options) if is_json else _rows(source, options):
        if not isinstance(row, dict):
            yield Record(place, row)
            continue
        used = {*headers.values(), columns.find(row, [options.family_from or ""])}
        unread.update(header.lower() for header in row if header not in used and row[header] is not None)
        try:
            _refuse_misspelt([header for header in row if header not in used], headers, options)
            yield Record(place, _case(row, headers, options))
        except Refusal as refusal:
            yield Record(place, refusal)
    for header, count in unread.items():
        yield Record(source.name, LeftOut(f"values of {header[:60]!r}, which is no field of a case", count))


def _refuse_misspelt(unread: list[str], headers: Mapping[str, str], options: Options) -> None:
    """A case that lost its expected answer to a slip would be scored by a judge, or not at all."""
    missing = [name for name in CaseIn.model_fields if name not in headers and name not in options.columns]
    for header in unread:
        for meant in get_close_matches(columns.folded(header), missing, n=1, cutoff=0.85):
            raise Invalid(f"A case has no field {header[:60]!r}. Did you mean {meant!r}?")


Found = Iterator[tuple[str, dict[str, Any] | LeftOut | Refusal, Mapping[str, str]]]


def _rows(source: Source, options: Options) -> Found:
    grid = Grid.of(source, options.columns.values())
    if grid.has_text():
        headers = columns.require(grid.headers, columns.CASE, options.columns)
        yield from ((place, row, headers) for place, row in grid.rows())


def _objects(source: Source, options: Options) -> Found:
    """The first record stands for the file, as a header does. Later ones may lack some of its fields."""
    matched = lru_cache(maxsize=64)(lambda names: columns.match(names, columns.CASE, options.columns))
    checked = False
    for place, record in _records(source, options):
        if not isinstance(record, dict):
            yield place, record, {}
            continue
        if not checked:
            checked = bool(columns.require(record, columns.CASE, options.columns))
        yield place, record, matched(tuple(record))


def _records(source: Source, options: Options) -> Iterator[tuple[str, dict[str, Any] | LeftOut | Refusal]]:
    for place, value in source.objects():
        if not isinstance(value, dict):
            yield (
                place,
                value if isinstance(value, Refusal) else Invalid("Each record must be a JSON object."),
            )
            continue
        records = _unwrapped(value, options.columns)
        for position, record in enumerate(records, 1):
            yield place if record is value else f"{place}, item {position}", _untyped(record)


def _untyped(record: dict[str, Any]) -> dict[str, Any] | LeftOut:
    """Any other `type` is some data set's own."""
    kind = squash(str(record.get("type")))
    if kind in ("episode", "proposal"):
        return LeftOut(f"{kind}s in a file of cases")
    return {name: value for name, value in record.items() if (name, kind) != ("type", "case")}


def _unwrapped(value: dict[str, Any], chosen: Mapping[str, str] | None = None) -> list[dict[str, Any]]:
    """The records of {"cases": [...]} and the like, or else the value itself."""
    for name in ("cases", "items", "examples", "tests", "data", "rows", "records", "questions"):
        inner = value.get(name)
        if isinstance(inner, list) and inner and all(isinstance(each, dict) for each in inner):
            return [value] if columns.has_tasks(columns.match(value, columns.CASE, chosen or {})) else inner
    return [value]


def _case(row: dict[str, Any], headers: Mapping[str, str], options: Options) -> CaseIn:
    fields = {name: row[header] for name, header in headers.items() if row.get(header) not in (None, "")}
    for name, holder in (("task", "inputs"), ("expected", "outputs")):
        # LangSmith wraps each in an object: {"inputs": {"question": ...}}.
        if headers.get(name) == holder and isinstance(inner := fields.get(name), dict) and len(inner) == 1:
            (fields[name],) = inner.values()
    if isinstance(fields.get("messages"), str):
        fields["messages"] = cells.structure(fields["messages"])
    if "messages" not in fields and cells.is_conversation(fields.get("task")):
        fields["messages"] = fields.pop("task")
    fields |= {name: as_text(fields[name]) for name in ("key", "subject", "task") if name in fields}
    family = columns.with_family_header(options, row).family_of(row, named=fields.get("family"))
    guard, tags = cells.flag(fields.get("guard")), cells.tags(fields.get("tags"))
    return CaseIn.read(cleaned(fields | {"family": family, "guard": guard, "tags": tags}))


FORMAT = Format("cases", "a table of cases", recognises, read)
