"""Tells what a table holds, from its name, its headers and its first rows."""

from collections.abc import Callable, Mapping
from itertools import islice

from memoryreview.ingest.formats.tables import cells, columns, dates
from memoryreview.ingest.formats.tables.grid import Grid
from memoryreview.ingest.source import Source
from memoryreview.lib.errors import Refusal

SUFFIXES = (".csv", ".tsv", ".tab")
_ROWS_LOOKED_AT = 200


def may_be_a_table(source: Source) -> bool:
    """Excel saves "Unicode text" as .txt, and a pipe has no suffix."""
    suffix = source.path.suffix.lower()
    return suffix in (*SUFFIXES, ".txt", "") and bool(source.head.strip()) and not source.looks_like_json


def tells_of_runs(grid: Grid, chosen: Mapping[str, str]) -> bool:
    found = columns.match(grid.headers, columns.EPISODE, chosen) | by_content(grid, chosen)
    return "outcome" in found or "score" in found


def by_content(grid: Grid, chosen: Mapping[str, str]) -> dict[str, str]:
    """Fields under vague headers: a "result" may be an outcome or an answer, and a "time" a duration."""
    taken = columns.match(grid.headers, columns.EPISODE, chosen)
    free = [header for header in grid.headers if header not in taken.values()]
    return {
        name: header
        for name, (vague, fits) in _VAGUE.items()
        if name not in taken and name not in chosen
        for header in (columns.find(free, [each]) for each in reversed(vague))
        if header and any(map(fits, islice(grid.column(header), _ROWS_LOOKED_AT)))
    }


def _is_a_date(text: str) -> bool:
    try:
        return not text.replace(".", "").isdigit() and bool(dates.read_time(text, lambda: "dmy"))
    except Refusal:
        return False


_VAGUE: dict[str, tuple[tuple[str, ...], Callable[[str], bool]]] = {
    "outcome": (("result", "verdict", "status", "grade", "label"), cells.is_verdict),
    "occurred_at": (("time", "when", "created", "started"), _is_a_date),
}
