"""Cases from CSV, TSV, JSON or JSON Lines."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from rapidfuzz import fuzz, process

from memoryreview.ingest.formats.tables import cells, choices, columns, csv_files, promptfoo
from memoryreview.ingest.formats.tables.csv_files import CsvFile
from memoryreview.ingest.formats.values import any_of, as_object, without
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Format, ImportSource, Options
from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.lib.text.cleaning import cleaned, squash
from memoryreview.lib.text.conversation import as_text
from memoryreview.schemas.replays import CaseIn

# These names hold a model's actual output as often as the expected answer.
_AMBIGUOUS_HEADERS = ("output", "response")
_PHRASES = 'the word "contains" of assertions (choose the contains grader in the family\'s policy)'


def recognises(source: ImportSource) -> bool:
    if source.looks_like_json:
        first = [record for each in source.sample[:1] for record in _unwrapped(each)][:1]
        return any(_is_a_case(record) for record in first)
    if not csv_files.may_be_a_table(source):
        return False
    table = CsvFile.detect(source)
    return promptfoo.is_table(table.headers) or (
        _has_answers(table.headers) and not csv_files.has_outcomes(table, {})
    )


def _is_a_case(record: Mapping[str, Any]) -> bool:
    run_fields = columns.match(record, columns.EPISODE, {}).keys() & {"outcome", "score"}
    return promptfoo.is_test(record) or (_has_answers(list(record)) and not run_fields)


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
    settled = {*headers, *options.columns, "choices", "metadata"}
    missing = [name for name in columns.CASE if name not in settled]
    for header in unused:
        name = columns.normalise(header)
        for meant, _, _ in process.extract(name, missing, scorer=fuzz.ratio, limit=1, score_cutoff=85):
            raise Invalid(f"A case has no field {header[:60]!r}. Did you mean {meant!r}?")


Rows = Iterator[tuple[str, dict[str, Any] | LeftOut | Refusal, Mapping[str, str]]]


def _rows(source: ImportSource, options: Options) -> Rows:
    table = CsvFile.detect(source, options.columns.values())
    if promptfoo.is_table(table.headers):
        for place, row in table.rows():
            yield from _test(place, row, {}, options) if isinstance(row, dict) else [(place, row, {})]
    elif table.has_text():
        headers = columns.require(table.headers, columns.CASE, options.columns)
        yield from ((place, row, headers) for place, row in table.rows())


def _objects(source: ImportSource, options: Options) -> Rows:
    """Yield JSON records as rows. Only the first must have the required fields, like a header."""
    matched = lru_cache(maxsize=64)(lambda names: columns.match(names, columns.CASE, options.columns))
    checked = False
    config = None
    for place, record, holder in _records(source, options):
        if not isinstance(record, dict):
            yield place, record, {}
            continue
        if promptfoo.is_test(record):
            if holder is not config:
                config = holder
                yield from ((place, each, {}) for each in promptfoo.unread(config) if each.count)
            yield from _test(place, record, holder, options)
            continue
        if not checked:
            checked = bool(columns.require(record, columns.CASE, options.columns))
        yield place, record, matched(tuple(record))


def _test(place: str, record: dict[str, Any], config: dict[str, Any], options: Options) -> Rows:
    """Yield one of promptfoo's tests as a row. The variables that are not its task become metadata."""
    try:
        test = promptfoo.parse(record, config)
        chosen = dict.fromkeys(("expected", "choices", "metadata"), "") | dict(options.columns)
        if len(test.variables) == 1 and not columns.has_tasks(
            columns.match(test.variables, columns.CASE, chosen)
        ):
            chosen.setdefault("task", *test.variables)
        headers = columns.require(test.variables, columns.CASE, chosen)
        row = {header: test.variables[header] for header in headers.values()}
        if elsewhere := [header for header, value in row.items() if as_text(value).startswith("file://")]:
            raise Invalid("This is in another file. Put its text here instead.", field=elsewhere[0])
        if isinstance(tasks := row.get(headers.get("task", "")), list) and not cells.is_conversation(tasks):
            raise Invalid(
                "promptfoo runs a test for each item of a list. Write them as separate tests.",
                field=headers["task"],
            )
        row["__metadata"] = without(test.variables, *row) | test.metadata
        if "expected" not in options.columns:
            row[promptfoo.EXPECTED], headers["expected"] = promptfoo.expected(test), promptfoo.EXPECTED
            if promptfoo.wants_phrases(test) and "rubric" not in as_object(row[promptfoo.EXPECTED]):
                yield place, LeftOut(_PHRASES), {}
        yield place, row, headers | {"metadata": "__metadata"}
    except Refusal as refusal:
        yield place, refusal, {}


def _records(
    source: ImportSource, options: Options
) -> Iterator[tuple[str, dict[str, Any] | LeftOut | Refusal, dict[str, Any]]]:
    """Yield each record with its location, and the object that holds it."""
    for place, value in source.objects():
        if not isinstance(value, dict):
            yield (
                place,
                value if isinstance(value, Refusal) else Invalid("Each record must be a JSON object."),
                {},
            )
            continue
        records = _unwrapped(value, options.columns)
        for position, record in enumerate(records, 1):
            yield place if record is value else f"{place}, item {position}", _without_type(record), value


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
    asked = cells.parse_literal(task) if isinstance(task := fields.get("task"), str) else task
    if "messages" not in fields and cells.is_conversation(asked):
        fields = without(fields, "task") | {"messages": asked}
    fields |= {name: as_text(fields[name]) for name in ("key", "subject", "task") if name in fields}
    if offered := fields.pop("choices", None):
        fields = choices.with_choices(fields, offered)
    elif headers.get("expected") == "target":
        fields["expected"] = any_of(fields.get("expected"))
    fields["metadata"] = metadata = cells.parse_metadata(fields.get("metadata"))
    family = columns.with_family_header(options, row).family_of(row, metadata, named=fields.get("family"))
    guard, tags = cells.parse_flag(fields.get("guard")), cells.parse_tags(fields.get("tags"))
    return CaseIn.read(cleaned(fields | {"family": family, "guard": guard, "tags": tags}))


FORMAT = Format("cases", "a table of cases", recognises, read)
