"""Defines what a format's reader works with: the input file, the user's options and the `Format` itself."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, Any

from memoryreview.ingest.records import Record
from memoryreview.ingest.text_files import encoding_of, json_values, parse_or_refusal
from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid, Refusal, TooLarge
from memoryreview.lib.text.cleaning import cleaned
from memoryreview.lib.text.conversation import as_text
from memoryreview.schemas.episodes import EpisodeIn

_JSON_START = re.compile(r"(?:\s*+(?:#|//).*+\n){0,5}\s*(?:\{|\[\s*(?:[\[{\]]|\Z))")
_SPACE = re.compile(r"[\s\ufeff\x1a]*")
_HEAD_CHARACTERS = 64 * limits.KB
_SAMPLE_SIZE = 20
_MAX_DOCUMENT_SIZE = 200 * limits.MB


@dataclass
class ImportSource:
    """A file or folder to import."""

    path: Path
    # The name in error messages: the path that was given, or "traces.zip/a.json".
    name: str
    # If None, the encoding is detected.
    encoding: str | None = None
    # Wraps the open file, to show progress.
    watch: Callable[[IO[bytes]], IO[bytes]] = lambda file: file
    # For a format that `joins_files`: all the files to read, this one included.
    parts: "Iterable[ImportSource] | None" = None
    # The folder or unpacked archive that the user named, if this was found inside one.
    root: Path | None = None

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """Open the file as text. Undecodable bytes become surrogates, which `require_decoded` reports."""
        encoding = self.detect_encoding()
        with self.path.open("rb") as file:
            try:
                yield io.TextIOWrapper(self.watch(file), encoding, "surrogateescape")
            except UnicodeError as error:
                raise Invalid(f"This is not valid {encoding} text. Save the file as UTF-8.") from error

    def detect_encoding(self) -> str:
        self.encoding = self.encoding or encoding_of(self.path)
        return self.encoding

    def without_progress(self) -> "ImportSource":
        """Return a copy that can be read without moving the progress bar."""
        return ImportSource(self.path, self.name, self.detect_encoding())

    def whole_text(self) -> str:
        with self.text() as text:
            whole = text.read(_MAX_DOCUMENT_SIZE + 1)
        if len(whole) > _MAX_DOCUMENT_SIZE:
            raise TooLarge(
                f"This format is read whole, and the file is over {_MAX_DOCUMENT_SIZE // limits.MB} MB."
            )
        return whole

    def objects(self) -> Iterator[tuple[str, Any]]:
        """Stream each JSON object with its location, from JSON Lines, indented objects or an array.

        An object that cannot be parsed is yielded as a Refusal.
        """
        previous_line = 0
        with self.text() as text:
            for position, (line, value) in enumerate(json_values(text), 1):
                # An array is often written on a single line, whose number is then no help.
                yield (
                    f"{self.name}, line {line}" + (f", record {position}" if line == previous_line else ""),
                    value,
                )
                previous_line = line

    def documents(self) -> Iterator[tuple[str, Any]]:
        """Yield each top-level JSON value, keeping arrays whole. This loads the entire file."""
        whole, position, line, decoder = self.whole_text(), 0, 1, json.JSONDecoder()
        while (start := _after_space(whole, position)) < len(whole):
            line += whole.count("\n", position, start)
            try:
                position = decoder.raw_decode(whole, start)[1]
            except (ValueError, RecursionError):
                position = len(whole)
            yield (
                f"{self.name}, line {line}",
                parse_or_refusal(whole[start:position], line, _MAX_DOCUMENT_SIZE),
            )
            line += whole.count("\n", start, position)

    @cached_property
    def head(self) -> str:
        """The start of the text, for detecting the format. Empty for a folder or a binary file."""
        with suppress(Refusal, IsADirectoryError), self.without_progress().text() as text:
            return text.read(_HEAD_CHARACTERS)
        return ""

    @cached_property
    def sample(self) -> list[dict[str, Any]]:
        """The first few JSON objects, for detecting the format. Empty if the file is not JSON."""
        first = islice(self.without_progress().objects(), _SAMPLE_SIZE) if self.looks_like_json else ()
        return [value for _, value in first if isinstance(value, dict)]

    @property
    def looks_like_json(self) -> bool:
        return _JSON_START.match(self.head) is not None


def _after_space(text: str, position: int) -> int:
    return _SPACE.match(text, position).end()  # type: ignore[union-attr]


@dataclass(frozen=True)
class Options:
    family: str | None = None
    # The field that holds each record's family. It may be a dotted path, such as "metadata.team".
    family_from: str | None = None
    # For tables: maps our field names to the file's headers.
    columns: Mapping[str, str] = field(default_factory=dict)
    # For tables: whether 01/02/2024 is "dmy" or "mdy", where the file does not show it.
    date_order: str | None = None
    encoding: str | None = None
    # The subject for store entries that name none.
    subject: str | None = None
    # The user vouches that each store's copy has all of its entries.
    whole: bool = False

    def family_of(self, *records: Mapping[str, Any], named: Any = None) -> str:
        """Return a record's family: its `family_from` field, or else `named`, or else the `family` option."""
        found = (_lookup(record, self.family_from) for record in records if self.family_from)
        family = next((value for value in (*found, named, self.family) if value not in (None, "")), None)
        if family is None and self.family_from:
            raise Invalid(
                f"This record has no {self.family_from!r}. Pass --family for such records.", field="family"
            )
        if family is None:
            raise Invalid(
                "This record has none. Choose a family (--family, or --family-from FIELD).", field="family"
            )
        if isinstance(family, dict | list):
            raise Invalid(
                f"{self.family_from or 'family'!r} must hold a name, not a list or an object.", field="family"
            )
        return as_text(family)

    def episode(self, place: str, raw: Mapping[str, Any], **fields: Any) -> Record:
        """Build an episode from another system's record. `fields` are those of POST /episodes."""
        try:
            metadata = fields.get("metadata") or {}
            family = self.family_of(raw, metadata, {"metadata": metadata}, named=fields.pop("family", None))
            return Record(place, EpisodeIn.read(cleaned(fields | {"family": family})), external_key=True)
        except Refusal as refusal:
            return Record(place, refusal)


def _lookup(record: Any, name: str) -> Any:
    """Follow a dotted path. A key may itself contain dots, as span attributes do."""
    if not isinstance(record, Mapping):
        return None
    if name in record:
        return record[name]
    prefixes = (key for key in record if name.startswith(f"{key}."))
    return next(
        (found for key in prefixes if (found := _lookup(record[key], name[len(key) + 1 :])) is not None), None
    )


@dataclass(frozen=True)
class Format:
    # The value of --format.
    name: str
    title: str
    # Must be quick and never raise. It goes by what only this format has, or else is in detection.GENERIC.
    recognises: Callable[[ImportSource], bool]
    # Yields a Refusal for a bad record, and raises one if the whole file is unreadable.
    read: Callable[[ImportSource, Options], Iterator[Record]]
    # Whether `recognises` and `read` also accept a folder.
    takes_folders: bool = False
    # Whether one episode can be spread over several files. `read` is then called once, with `source.parts`.
    joins_files: bool = False
