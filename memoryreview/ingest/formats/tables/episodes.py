"""A CSV or TSV of tasks and outcomes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar

from memoryreview.ingest.formats.tables import cases, cells, columns, csv_files, dates
from memoryreview.ingest.formats.tables.csv_files import Grid, Row
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Format, Options, Source
from memoryreview.lib.errors import Invalid, Refusal

T = TypeVar("T")


def recognises(source: Source) -> bool:
    if not csv_files.may_be_a_table(source):
        return False
    # With headers of its own it may still be read, by --column, and `read` says how.
    if source.path.suffix.lower() in csv_files.SUFFIXES:
        return True
    found = columns.match(Grid.of(source).headers, columns.EPISODE, {})
    return columns.has_tasks(found) and len(found) > 1


def names_its_tasks(source: Source) -> bool:
    return columns.has_tasks(columns.match(Grid.of(source).headers, columns.EPISODE, {}))


def read(source: Source, options: Options) -> Iterator[Record]:
    grid = Grid.of(source, options.columns.values())
    if not grid.has_text():
        return
    # Recognising a file cannot see --column, which may be all that marks it as cases.
    if options.columns.get("expected") and not csv_files.tells_of_runs(grid, options.columns):
        yield from cases.read(source, options)
        return
    headers = columns.require(grid.headers, columns.EPISODE, options.columns)
    headers |= csv_files.by_content(grid, options.columns)
    table = _Table(grid, headers, columns.with_family_header(options, grid.headers))
    for place, row in grid.rows():
        yield from table.records(place, row) if isinstance(row, dict) else [Record(place, row)]


@dataclass
class _Table:
    grid: Grid
    headers: dict[str, str]
    options: Options

    def records(self, place: str, row: Row) -> Iterator[Record]:
        fields: dict[str, Any] = {name: row[header] for name, header in self.headers.items() if header in row}
        metadata = {header.lower(): cell for header, cell in row.items() if header not in self._read}
        try:
            if not (outcome := self._cell(fields, "outcome", cells.outcome)):
                metadata[self.headers["outcome"].lower()] = fields["outcome"]
                yield Record(place, LeftOut("outcomes that say neither success nor failure"))
            fields |= {
                "outcome": outcome,
                "score": self._cell(fields, "score", self._score),
                "occurred_at": self._cell(fields, "occurred_at", self._time),
                "metadata": _own_metadata(fields.get("metadata")) | metadata,
            }
        except Refusal as refusal:
            yield Record(place, refusal)
        else:
            yield self.options.episode(place, row, **_with_messages(fields))

    def _cell(self, fields: dict[str, Any], name: str, reader: Callable[[str], T]) -> T | None:
        try:
            return reader(fields.get(name, ""))
        except dates.Ambiguous as doubt:
            raise Invalid(doubt.message, field=name) from doubt
        except Invalid as fault:
            way_out = f"To keep the column {self.headers[name]!r} as metadata instead, pass --column {name}="
            raise Invalid(f"{fault} {way_out}", field=name) from fault

    def _time(self, text: str) -> datetime | None:
        return None if cells.is_missing(text) else dates.read_time(text, lambda: self._date_order)

    def _score(self, text: str) -> float | None:
        return None if cells.is_missing(text) else cells.read_number(text, lambda: self._mark(text))

    def _mark(self, text: str) -> str | None:
        if self._marks:
            return next(iter(self._marks)) if len(self._marks) == 1 else None
        # Semicolons come from the countries that group thousands with a point.
        return "." if "." in text and self.grid.delimiter != ";" else None

    @cached_property
    def _read(self) -> set[str]:
        return set(self.headers.values())

    @cached_property
    def _marks(self) -> set[str]:
        return cells.mark_shown(self.grid.column(self.headers["score"]))

    @cached_property
    def _date_order(self) -> str | None:
        return self.options.date_order or dates.order_shown(self.grid.column(self.headers["occurred_at"]))


def _own_metadata(cell: str | None) -> dict[str, Any]:
    value = cells.structure(cell) if cell else {}
    return value if isinstance(value, dict) else {"metadata": value}


def _with_messages(fields: dict[str, Any]) -> dict[str, Any]:
    task, output = fields.pop("task", None), fields.pop("output", None)
    messages = _messages(fields.pop("messages", None), "transcript" if task else "user")
    if not messages and task and cells.is_conversation(asked := cells.structure(task)):
        task, messages = None, asked
    if output and task and not messages:
        messages = [{"role": "user", "content": task}]
    if output and messages and messages[-1].get("content") != output:
        messages.append({"role": "assistant", "content": output})
    return fields | {"task": task, "messages": messages}


def _messages(cell: str | None, role: str) -> list[dict[str, Any]]:
    """A transcript in prose stays one message, so that no turns are made up."""
    value = cells.structure(cell) if cell else []
    is_listed = isinstance(value, list) and all(isinstance(each, dict) for each in value)
    return value if is_listed else [{"role": role, "content": cell}]


FORMAT = Format("csv", "a table", recognises, read)
