"""Finds the delimiter and the header of a CSV or TSV file, and streams its rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Self

from memoryreview.ingest.formats import dates
from memoryreview.ingest.formats.tables import columns
from memoryreview.ingest.formats.tables.cells import is_verdict
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import ImportSource
from memoryreview.ingest.text_files import numbered_lines, require_decoded
from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid, Refusal

Row = dict[str, str]

# The first wins a tie. Tab comes first, so that a one-column table keeps the commas in its text.
_DELIMITERS = "\t;,|"
_SEP_LINE = re.compile(r'\A\s*"?sep=(.)"?[\t;,]*$', re.IGNORECASE | re.MULTILINE)
_FOOTER = re.compile(r"(?:grand |sub)?totals?:?|```", re.IGNORECASE)
_HEADER_SEARCH_ROWS = 50
_KNOWN_HEADERS = {
    columns.normalise(header)
    for synonyms in (columns.EPISODE, columns.CASE)
    for headers in synonyms.values()
    for header in headers
}
_TASK_HEADERS = {columns.normalise(header) for name in ("task", "messages") for header in columns.CASE[name]}

# This limit is process-wide. Its default of 128 KB is too small for a long transcript.
csv.field_size_limit(max(csv.field_size_limit(), limits.REQUEST_BYTES))

SUFFIXES = (".csv", ".tsv", ".tab")
_CONTENT_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class CsvFile:
    source: ImportSource
    delimiter: str
    header_line: int
    header_cells: list[str]

    @classmethod
    def detect(cls, source: ImportSource, wanted: Iterable[str] = ()) -> Self:
        """Detect the delimiter and the header row.

        `wanted` holds headers that the user named with --column.
        """
        declared, named = _SEP_LINE.match(source.head), {columns.normalise(each) for each in wanted if each}
        lines = list(numbered_lines(io.StringIO(source.head)))
        lines = lines[source.head.count("\n", 0, declared.end()) + 1 :] if declared else lines
        candidates = [
            (rank, delimiter, line, cells)
            for delimiter in (declared[1] if declared else _DELIMITERS)
            for rank, line, cells in _header_candidates(lines, delimiter, named)
        ]
        _, delimiter, line, cells = max(candidates, key=lambda each: each[0], default=((), ",", 0, []))
        return cls(source, delimiter, line, cells)

    @cached_property
    def headers(self) -> list[str]:
        """The column names, with empty and repeated ones made unique."""
        seen: Counter[str] = Counter()
        names = []
        for position, cell in enumerate(self.header_cells, 1):
            name = " ".join(cell.split()) or f"column {position}"
            seen[name.lower()] += 1
            names.append(name if seen[name.lower()] == 1 else f"{name} ({seen[name.lower()]})")
        return names

    def has_text(self) -> bool:
        """Return whether the file has any rows. Raise Invalid if it is not text."""
        with self.source.without_progress().text():
            return bool(self.headers)

    def rows(self) -> Iterator[tuple[str, Row | LeftOut | Refusal]]:
        """Yield each row's location, and its non-empty cells by header."""
        with self.source.text() as text:
            lines = ((number, require_decoded(line, number)) for number, line in numbered_lines(text))
            above = [line for _, line in islice(lines, max(self.header_line - 1, 0))]
            if titles := sum(_is_title(line) for line in above):
                yield self.source.name, LeftOut("lines above a table's header", titles)
            for number, cells in islice(_split(lines, self.delimiter), 1, None):
                yield f"{self.source.name}, line {number}", self._row(cells)

    def column(self, header: str) -> Iterator[str]:
        """Yield a column's non-empty cells, in a separate pass over the file."""
        rows = CsvFile(
            self.source.without_progress(), self.delimiter, self.header_line, self.header_cells
        ).rows()
        with suppress(Refusal):
            yield from (row[header] for _, row in rows if isinstance(row, dict) and header in row)

    def _row(self, cells: list[str] | Refusal) -> Row | LeftOut | Refusal:
        if isinstance(cells, Refusal):
            return cells
        if cells == self.header_cells:
            return LeftOut("repeats of a table's header")
        if _FOOTER.fullmatch(cells[0]) or (len(cells) == 1 < len(self.headers) and cells[0].startswith("#")):
            return LeftOut("totals and remarks among a table's rows")
        if any(cells[len(self.headers) :]):
            return Invalid(
                f"This row has {len(cells)} cells, and the header has {len(self.headers)}. "
                f"Put double quotes around a cell that holds {self.delimiter!r}."
            )
        return {header: cell for header, cell in zip(self.headers, cells, strict=False) if cell}


def _is_title(line: str) -> bool:
    return bool(line.strip(f'{_DELIMITERS} "\n')) and not _SEP_LINE.match(line)


def _header_candidates(
    lines: list[tuple[int, str]], delimiter: str, named: set[str]
) -> Iterator[tuple[tuple[int, ...], int, list[str]]]:
    """Rank each early row as a candidate for the header.

    The best has the most known names, including one for the task. Failing that, it is the first full row.
    """
    first = islice(_split(lines, delimiter), _HEADER_SEARCH_ROWS)
    rows = [(line, cells) for line, cells in first if isinstance(cells, list)]
    widths = Counter(len(cells) for _, cells in rows)
    for line, cells in rows:
        names = {columns.normalise(cell[:100]) for cell in cells if cell}
        known = len(names & (_KNOWN_HEADERS | named)) if names & (_TASK_HEADERS | named) else 0
        full = len(names) > 1 and len(names) >= len(cells) - 1
        yield (known, full, widths[len(cells)] if full else 0), line, cells


def _split(lines: Iterable[tuple[int, str]], delimiter: str) -> Iterator[tuple[int, list[str] | Refusal]]:
    """Yield each non-blank row with its first line number."""
    taken: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        for numbered in lines:
            taken.append(numbered)
            yield numbered[1]

    reader = csv.reader(feed(), delimiter=delimiter, skipinitialspace=delimiter != " ", strict=True)
    while True:
        taken.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if delimiter != "\t" or len(taken) > 1 or _is_too_large(error):
                yield taken[0][0], _quoting_error(error)
                continue
            # Many programs write TSV with no quoting at all, so a cell may just begin with a quotation.
            cells = taken[0][1].split(delimiter)
        if any(cells := [cell.strip() for cell in cells]):
            yield taken[0][0], cells


def _is_too_large(error: csv.Error) -> bool:
    return "field limit" in str(error)


def _quoting_error(error: csv.Error) -> Invalid:
    if _is_too_large(error):
        return Invalid(
            f"A cell is larger than {limits.REQUEST_BYTES // limits.MB} MB, or a quote is left open."
        )
    if "end of data" in str(error):
        return Invalid(
            "The file ends inside a quoted cell of this row. It is cut off, or a quote is left open."
        )
    return Invalid('A quoted cell goes on after its closing quote. Write each " inside a cell as "".')


def may_be_a_table(source: ImportSource) -> bool:
    """Also accept .txt, which Excel uses for "Unicode text", and no suffix, as with a pipe."""
    suffix = source.path.suffix.lower()
    return suffix in (*SUFFIXES, ".txt", "") and bool(source.head.strip()) and not source.looks_like_json


def has_outcomes(table: CsvFile, chosen: Mapping[str, str]) -> bool:
    found = columns.match(table.headers, columns.EPISODE, chosen) | match_by_content(table, chosen)
    return "outcome" in found or "score" in found


def match_by_content(table: CsvFile, chosen: Mapping[str, str]) -> dict[str, str]:
    """Match vague headers by their values: "result" may be an outcome or an answer, "time" a duration."""
    taken = columns.match(table.headers, columns.EPISODE, chosen)
    free = [header for header in table.headers if header not in taken.values()]
    return {
        name: header
        for name, (vague, fits) in _VAGUE_HEADERS.items()
        if name not in taken and name not in chosen
        for header in (columns.find(free, [each]) for each in reversed(vague))
        if header and any(map(fits, islice(table.column(header), _CONTENT_SAMPLE_ROWS)))
    }


def _is_a_date(text: str) -> bool:
    try:
        return not text.replace(".", "").isdigit() and bool(dates.read_time(text, lambda: "dmy"))
    except Refusal:
        return False


_VAGUE_HEADERS: dict[str, tuple[tuple[str, ...], Callable[[str], bool]]] = {
    "outcome": (("result", "verdict", "status", "grade", "label"), is_verdict),
    "occurred_at": (("time", "when", "created", "started"), _is_a_date),
}
