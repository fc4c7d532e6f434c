"""Cases from CSV, TSV, JSON or JSON Lines."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from rapidfuzz import fuzz, process

from memoryreview.ingest.formats.tables import cells, columns, csv_files
from memoryreview.ingest.formats.tables.csv_files import CsvFile
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Format, ImportSource, Options
from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.lib.text.cleaning import cleaned, squash
from memoryreview.lib.text.conversation import as_text
from memoryreview.schemas.replays import CaseIn

# These names hold a model's actual output as often as the expected answer.
_AMBIGUOUS_HEADERS = ("output", "response")


def recognises(source: ImportSource) -> bool:
    if source.looks_like_json:
        first = [record for each in source.sample[:1] for record in _unwrapped(each)][:1]
        return any(_is_a_case(record) for record in first)
    if not csv_files.may_be_a_table(source):
        return False
    table = CsvFile.detect(source)
    return _has_answers(table.headers) and not csv_files.has_outcomes(table, {})


def _is_a_case(record: Mapping[str, Any]) -> bool:
    run_fields = columns.match(record, columns.EPISODE, {}).keys() & {"outcome", "score"}
    return _has_answers(list(record)) and not run_fields


def _has_answers(headers: list[str]) -> bool:
    found = columns.match(headers, columns.CASE, {})
    return (
        columns.has_tasks(found)
        and columns.normalise(found.get("expected", "output")) not in _AMBIGUOUS_HEADERS
    )


def read(source: ImportSource, options: Options) -> Iterator[Record]:
    unused: Counter[str] = Counter()
    is_json = source.looks_like_json or source.path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    for place, row, headers in _objects(source, options) if is_json else _rows(source, options):
        if not isinstance(row, dict):
            yield Record(place, row)
            continue
        used = {*headers.values(), columns.find(row, [options.family_from or ""])}
        unused.update(header.lower() for header in row if header not in used and row[header] is not None)
        try:
            _refuse_misspelt([header for header in row if header not in used], headers, options)
            yield Record(place, _case(row, headers, options))
        except Refusal as refusal:
            yield Record(place, refusal)
    for header, count in unused.items():
        yield Record(
            source.name, LeftOut(f"values of {header[:60]!r}, which is not a field of a case", count)
        )


def _refuse_misspelt(unused: list[str], headers: Mapping[str, str], options: Options) -> None:
    """Refuse a header that looks like a misspelt field, so that a typo cannot drop the expected answer."""
    missing = [name for name in columns.CASE if name not in headers and name not in options.columns]
    for header in unused:
        name = columns.normalise(header)
        for meant, _, _ in process.extract(name, missing, scorer=fuzz.ratio, limit=1, score_cutoff=85):
            raise Invalid(f"A case has no field {header[:60]!r}. Did you mean {meant!r}?")


Rows = Iterator[tuple[str, dict[str, Any] | LeftOut | Refusal, Mapping[str, str]]]


def _rows(source: ImportSource, options: Options) -> Rows:
    table = CsvFile.detect(source, options.columns.values())
    if table.has_text():
        headers = columns.require(table.headers, columns.CASE, options.columns)
        yield from ((place, row, headers) for place, row in table.rows())


def _objects(source: ImportSource, options: Options) -> Rows:
    """Yield JSON records as rows. Only the first must have the required fields, like a header."""
    matched = lru_cache(maxsize=64)(lambda names: columns.match(names, columns.CASE, options.columns))
    checked = False
    for place, record in _records(source, options):
        if not isinstance(record, dict):
            yield place, record, {}
            continue
        if not checked:
            checked = bool(columns.require(record, columns.CASE, options.columns))
        yield place, record, matched(tuple(record))


def _records(
    source: ImportSource, options: Options
) -> Iterator[tuple[str, dict[str, Any] | LeftOut | Refusal]]:
    for place, value in source.objects():
        if not isinstance(value, dict):
            yield (
                place,
                value if isinstance(value, Refusal) else Invalid("Each record must be a JSON object."),
            )
            continue
        records = _unwrapped(value, options.columns)
        for position, record in enumerate(records, 1):
            yield place if record is value else f"{place}, item {position}", _without_type(record)


def _without_type(record: dict[str, Any]) -> dict[str, Any] | LeftOut:
    """Leave out episodes and proposals, and drop `"type": "case"`. Any other type is the file's own data."""
    kind = squash(str(record.get("type")))
    if kind in ("episode", "proposal"):
        return LeftOut(f"{kind}s in a file of cases")
    return {name: value for name, value in record.items() if (name, kind) != ("type", "case")}


def _unwrapped(value: dict[str, Any], chosen: Mapping[str, str] | None = None) -> list[dict[str, Any]]:
    """Return the records inside a wrapper such as {"cases": [...]}, or else the value itself."""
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
        fields["messages"] = cells.parse_literal(fields["messages"])
    if "messages" not in fields and cells.is_conversation(fields.get("task")):
        fields["messages"] = fields.pop("task")
    fields |= {name: as_text(fields[name]) for name in ("key", "subject", "task") if name in fields}
    family = columns.with_family_header(options, row).family_of(row, named=fields.get("family"))
    guard, tags = cells.parse_flag(fields.get("guard")), cells.parse_tags(fields.get("tags"))
    return CaseIn.read(cleaned(fields | {"family": family, "guard": guard, "tags": tags}))


FORMAT = Format("cases", "a table of cases", recognises, read)
