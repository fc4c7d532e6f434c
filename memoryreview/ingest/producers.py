"""Words the refusal of a file that no format reads: what it probably is, and what would work."""

import re
import shlex
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files

from memoryreview.ingest.source import ImportSource
from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid

_REWRITE = 'Write each run as a line of JSON with "task" or "messages", and import those.'
_FIELDS_SHOWN = 8


@dataclass(frozen=True)
class Producer:
    """An entry of producers.toml, which explains the fields."""

    what: str
    advice: str = _REWRITE
    bytes: Sequence[str] = ()
    fields: Sequence[str] = ()
    names: Sequence[str] = ()

    def fits(self, source: ImportSource, start: str) -> bool:
        return (
            (not self.names or any(fnmatchcase(source.path.name.lower(), name) for name in self.names))
            and all(re.search(pattern, start, re.DOTALL) for pattern in self.bytes)
            and (not self.fields or any(record.keys() >= set(self.fields) for record in source.sample))
        )


@cache
def _producers() -> list[Producer]:
    listed = tomllib.loads(files(__package__).joinpath("producers.toml").read_text(encoding="utf-8"))
    return [Producer(**each) for each in listed["producer"]]


def name_producer(source: ImportSource) -> Invalid | None:
    """Return a refusal that says what the file looks like, if that can be told."""
    with source.path.open("rb") as file:
        start = file.read(64 * limits.KB).decode("latin-1")
    for each in _producers():
        if each.fits(source, start):
            return Invalid(f"This is in no known format. It looks like {each.what}. {each.advice}")
    return None


def unknown_json(source: ImportSource) -> Invalid:
    first = source.sample[0]
    fields = ", ".join(name[:60] for name in list(first)[:_FIELDS_SHOWN]) or "none"
    message = f"This JSON is in no known format. Its fields are: {fields}. {_REWRITE}"
    texts = {name: value for name, value in first.items() if isinstance(value, str) and " " in value}
    if texts and len(source.sample) > 1:
        column = shlex.quote(f"task={max(texts, key=lambda name: len(texts[name]))[:60]}")
        message += f" If the records are test questions, pass --format cases --column {column} instead."
    return Invalid(message)


def unknown_text() -> Invalid:
    return Invalid(
        "This is in no known format. If it holds instructions for an agent, pass --format markdown. "
        "If it is a table with a header, pass --format csv."
    )
