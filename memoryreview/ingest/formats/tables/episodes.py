"""A CSV or TSV of tasks and outcomes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar

from memoryreview.ingest.formats import dates
from memoryreview.ingest.formats.tables import cases, cells, columns, csv_files
from memoryreview.ingest.formats.tables.csv_files import CsvFile, Row
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Format, ImportSource, Options
from memoryreview.lib.errors import Invalid, Refusal

T = TypeVar("T")


def recognises(source: ImportSource) -> bool:
    if not csv_files.may_be_a_table(source):
        return False
    # Accept a .csv file with unknown headers too, so that `read` can suggest --column.
    if source.path.suffix.lower() in csv_files.SUFFIXES:
        return True
    found = columns.match(CsvFile.detect(source).headers, columns.EPISODE, {})
    return columns.has_tasks(found) and len(found) > 1


def has_task_column(source: ImportSource) -> bool:
    return columns.has_tasks(columns.match(CsvFile.detect(source).headers, columns.EPISODE, {}))


def read(source: ImportSource, options: Options) -> Iterator[Record]:
    table = CsvFile.detect(source, options.columns.values())
    if not table.has_text():
        return
    # Format detection cannot see --column, which may be the only sign that these are cases.
    if options.columns.get("expected") and not csv_files.has_outcomes(table, options.columns):
        yield from cases.read(source, options)
        return
    headers = columns.require(table.headers, columns.EPISODE, options.columns)
    headers |= csv_files.match_by_content(table, options.columns)
    parser = _RowParser(table, headers, columns.with_family_header(options, table.headers))
    for place, row in table.rows():
        yield from parser.records(place, row) if isinstance(row, dict) else [Record(place, row)]


@dataclass
class _RowParser:
    table: CsvFile
    headers: dict[str, str]
    options: Options

    def records(self, place: str, row: Row) -> Iterator[Record]:
        fields: dict[str, Any] = {name: row[header] for name, header in self.headers.items() if header in row}
        metadata = {header.lower(): cell for header, cell in row.items() if header not in self._used_headers}
        try:
            if not (outcome := self._cell(fields, "outcome", cells.parse_outcome)):
                metadata[self.headers["outcome"].lower()] = fields["outcome"]
                yield Record(place, LeftOut("outcomes that say neither success nor failure"))
            fields |= {
                "outcome": outcome,
                "score": self._cell(fields, "score", self._score),
                "occurred_at": self._cell(fields, "occurred_at", self._time),
                "metadata": cells.parse_metadata(fields.get("metadata")) | metadata,
            }
        except Refusal as refusal:
            yield Record(place, refusal)
        else:
            yield self.options.episode(place, row, **_with_messages(fields))

    def _cell(self, fields: dict[str, Any], name: str, reader: Callable[[str], T]) -> T | None:
        try:
            return reader(fields.get(name, ""))
        except dates.AmbiguousDate as error:
            raise Invalid(error.message, field=name) from error
        except Invalid as error:
            hint = f"To keep the column {self.headers[name]!r} as metadata instead, pass --column {name}="
            raise Invalid(f"{error} {hint}", field=name) from error

    def _time(self, text: str) -> datetime | None:
        return None if cells.is_missing(text) else dates.read_time(text, lambda: self._date_order)

    def _score(self, text: str) -> float | None:
        return None if cells.is_missing(text) else cells.parse_number(text, lambda: self._decimal_mark(text))

    def _decimal_mark(self, text: str) -> str | None:
        if self._decimal_marks:
            return next(iter(self._decimal_marks)) if len(self._decimal_marks) == 1 else None
        # Locales that separate cells with semicolons use a point to group thousands.
        return "." if "." in text and self.table.delimiter != ";" else None

    @cached_property
    def _used_headers(self) -> set[str]:
        return set(self.headers.values())

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return cells.decimal_marks_in(self.table.column(self.headers["score"]))

    @cached_property
    def _date_order(self) -> str | None:
        return self.options.date_order or dates.detect_order(self.table.column(self.headers["occurred_at"]))


def _with_messages(fields: dict[str, Any]) -> dict[str, Any]:
    task, output = fields.pop("task", None), fields.pop("output", None)
    messages = _messages(fields.pop("messages", None), "transcript" if task else "user")
    if not messages and task and cells.is_conversation(asked := cells.parse_literal(task)):
        task, messages = None, asked
    if output and task and not messages:
        messages = [{"role": "user", "content": task}]
    if output and messages and messages[-1].get("content") != output:
        messages.append({"role": "assistant", "content": output})
    return fields | {"task": task, "messages": messages}


def _messages(cell: str | None, role: str) -> list[dict[str, Any]]:
    """Parse a cell's messages. A transcript in prose stays one message, so that no turns are invented."""
    value = cells.parse_literal(cell) if cell else []
    is_message_list = isinstance(value, list) and all(isinstance(each, dict) for each in value)
    return value if is_message_list else [{"role": role, "content": cell}]


FORMAT = Format("csv", "a table", recognises, read)
