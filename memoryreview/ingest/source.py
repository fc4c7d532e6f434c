"""A file or folder to import, and the choices that go with it."""

import io
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, Any

from memoryreview.ingest.records import Record
from memoryreview.ingest.text_files import encoding_of, json_values, parsed
from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid, Refusal, TooLarge
from memoryreview.lib.text.cleaning import cleaned
from memoryreview.lib.text.conversation import as_text
from memoryreview.schemas.episodes import EpisodeIn

_JSON_START = re.compile(r"(?:\s*+(?:#|//).*+\n){0,5}\s*(?:\{|\[\s*(?:[\[{\]]|\Z))")
_SPACE = re.compile(r"[\s\ufeff\x1a]*")
_HEAD_CHARACTERS = 64 * limits.KB
_SAMPLED = 20
_LARGEST_WHOLE = 200 * limits.MB


@dataclass
class Source:
    path: Path
    # As messages name it: the path that was given, or "traces.zip/a.json".
    name: str
    # The user's choice. Without one it is detected.
    encoding: str | None = None
    # Wraps the open file, to show progress. Recognising a format reads it unwrapped.
    watch: Callable[[IO[bytes]], IO[bytes]] = lambda file: file

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """Whatever its encoding and line ends. Pass what is read through `files.require_decoded`."""
        encoding = self.detect_encoding()
        with self.path.open("rb") as file:
            try:
                yield io.TextIOWrapper(self.watch(file), encoding, "surrogateescape")
            except UnicodeError as error:
                raise Invalid(f"This is not whole {encoding} text. Save the file as UTF-8.") from error

    def detect_encoding(self) -> str:
        self.encoding = self.encoding or encoding_of(self.path)
        return self.encoding

    def unwatched(self) -> "Source":
        """For a reading of its own, which shows no progress."""
        return Source(self.path, self.name, self.detect_encoding())

    def whole_text(self) -> str:
        with self.text() as text:
            whole = text.read(_LARGEST_WHOLE + 1)
        if len(whole) > _LARGEST_WHOLE:
            raise TooLarge(
                f"This format is read whole, and the file is over {_LARGEST_WHOLE // limits.MB} MB."
            )
        return whole

    def objects(self) -> Iterator[tuple[str, Any]]:
        """Streams each JSON object with its place, from lines, indented objects or an array of them.

        One that cannot be read is yielded as a Refusal.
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
        """Each top-level JSON value whole, for formats in which an array is one thing. Not streamed."""
        whole, position, line, decoder = self.whole_text(), 0, 1, json.JSONDecoder()
        while (start := _after_space(whole, position)) < len(whole):
            line += whole.count("\n", position, start)
            try:
                position = decoder.raw_decode(whole, start)[1]
            except (ValueError, RecursionError):
                position = len(whole)
            yield f"{self.name}, line {line}", parsed(whole[start:position], line, _LARGEST_WHOLE)
            line += whole.count("\n", start, position)

    @cached_property
    def head(self) -> str:
        """The start of the text, for recognising it. Empty for a folder, or what is not text."""
        with suppress(Refusal, IsADirectoryError), self.unwatched().text() as text:
            return text.read(_HEAD_CHARACTERS)
        return ""

    @cached_property
    def sample(self) -> list[dict[str, Any]]:
        """The first few of `objects`, for recognising it. Empty if it is not JSON."""
        first = islice(self.unwatched().objects(), _SAMPLED) if self.looks_like_json else ()
        return [value for _, value in first if isinstance(value, dict)]

    @property
    def looks_like_json(self) -> bool:
        return _JSON_START.match(self.head) is not None


def _after_space(text: str, position: int) -> int:
    return _SPACE.match(text, position).end()  # type: ignore[union-attr]


@dataclass(frozen=True)
class Options:
    family: str | None = None
    # A field of the record. Dots lead into objects: "metadata.team".
    family_from: str | None = None
    # For tables: our field's name, to the file's header.
    columns: Mapping[str, str] = field(default_factory=dict)
    # For tables: whether 01/02/2024 is "dmy" or "mdy", where the file does not show it.
    date_order: str | None = None
    encoding: str | None = None
    # For a memory store that names no subject.
    subject: str | None = None

    def family_of(self, *records: Mapping[str, Any], named: Any = None) -> str:
        """`family_from` in the first record that has it, then the record's own `named`, then `family`."""
        found = (_lookup(record, self.family_from) for record in records if self.family_from)
        family = next((value for value in (*found, named, self.family) if value not in (None, "")), None)
        if family is None and self.family_from:
            raise Invalid(
                f"This record has no {self.family_from!r}. Pass --family for such records.", field="family"
            )
        if family is None:
            raise Invalid(
                "This record names none. Choose a family (--family, or --family-from FIELD).", field="family"
            )
        if isinstance(family, dict | list):
            raise Invalid(
                f"{self.family_from or 'family'!r} must hold a name, not a list or an object.", field="family"
            )
        return as_text(family)

    def episode(self, place: str, raw: Mapping[str, Any], **fields: Any) -> Record:
        """An episode from another system's record. `fields` are those of POST /episodes."""
        try:
            metadata = fields.get("metadata") or {}
            family = self.family_of(raw, metadata, {"metadata": metadata}, named=fields.pop("family", None))
            return Record(place, EpisodeIn.read(cleaned(fields | {"family": family})), foreign_key=True)
        except Refusal as refusal:
            return Record(place, refusal)


def _lookup(record: Any, name: str) -> Any:
    """A key may itself hold dots, as a span's attributes do."""
    if not isinstance(record, Mapping):
        return None
    if name in record:
        return record[name]
    heads = (key for key in record if name.startswith(f"{key}."))
    return next(
        (found for key in heads if (found := _lookup(record[key], name[len(key) + 1 :])) is not None), None
    )


@dataclass(frozen=True)
class Format:
    # For --format.
    name: str
    title: str
    # Must be quick, and never raise. The first format in the registry that says yes reads the file.
    recognises: Callable[[Source], bool]
    # A fault in one record is yielded. One that spoils the whole file is raised, as a Refusal.
    read: Callable[[Source, Options], Iterator[Record]]
    # It is offered whole folders too.
    takes_folders: bool = False
