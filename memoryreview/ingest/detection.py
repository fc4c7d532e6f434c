"""Chooses a file's format. The choice never depends on the order of the registry."""

from collections.abc import Iterable
from itertools import groupby

from memoryreview.ingest.source import Format, ImportSource
from memoryreview.lib.errors import Invalid

# Most formats go by a mark that only their producer writes. These go by a shape that other files have too, so
# each row yields to the formats with a mark, and to the rows above it.
GENERIC = (
    ("markdown",),  # The file's name.
    ("ace", "awm", "cheatsheet", "clin", "observe"),  # Patterns in prose.
    ("native",),
    ("records",),
    ("anthropic",),  # A list of messages, with one of Anthropic's fields.
    ("openai",),  # Any list of messages.
    ("cases",),  # A table with expected answers.
    ("csv",),  # Any table.
)
# These read a file without knowing what wrote it.
ANY_PRODUCER = frozenset({"records", "anthropic", "openai", "cases", "csv"})


def detect(source: ImportSource, formats: Iterable[Format]) -> Format | None:
    """Return the most particular format that recognises the file. Raise Invalid if two are equally so."""
    for _, equals in groupby(sorted(formats, key=lambda each: (_row(each), each.name)), key=_row):
        claims = [each for each in equals if each.recognises(source)]
        if len(claims) > 1:
            titles = " and like ".join(each.title for each in claims)
            flags = " or ".join(f"--format {each.name}" for each in claims)
            raise Invalid(f"This looks like {titles}. Split it if it holds both, or else pass {flags}.")
        if claims:
            return claims[0]
    return None


def _row(format: Format) -> int:
    return next((number for number, names in enumerate(GENERIC, 1) if format.name in names), 0)
