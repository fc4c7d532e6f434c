"""Turns paths into records: walks folders and archives, and reads each file in its format."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import IO

from memoryreview.client.hidden_files import is_hidden
from memoryreview.ingest import producers
from memoryreview.ingest.archives import UnpackBudget, holds_a_users_folder, is_gzip, is_zip, unpack
from memoryreview.ingest.detection import ANY_PRODUCER, detect
from memoryreview.ingest.formats import FORMATS, native
from memoryreview.ingest.formats.tables.episodes import has_task_column
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Format, ImportSource, Options
from memoryreview.ingest.text_files import NotText, UnsureEncoding
from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.lib.text.cleaning import clean

_JSON_LINES = (".jsonl", ".ndjson")
_JSON = (".json", *_JSON_LINES)
_UNKNOWN = "in no known format"


@dataclass
class _Tally:
    """Notes whether any record was more than a count of what was left out."""

    gave: bool = False
    left_out: Counter[str] = field(default_factory=Counter)

    def count(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            if isinstance(record.body, LeftOut):
                self.left_out[record.body.what] += record.body.count
            else:
                self.gave = True
            yield record


@dataclass
class FileReader:
    options: Options
    scratch: Path
    # If None, each file's format is detected.
    format: Format | None = None
    budget: UnpackBudget = field(default_factory=UnpackBudget)
    # Called for each file that is read. It returns a wrapper for the open file, to show progress.
    watch: Callable[[ImportSource], Callable[[IO[bytes]], IO[bytes]]] = lambda source: lambda file: file
    # Each file's name, with its format's title or the reason why it was ignored.
    files_read: list[tuple[str, str]] = field(default_factory=list)
    files_ignored: list[tuple[str, str]] = field(default_factory=list)
    # The names of the formats that the current path has been read in.
    _used: set[str] = field(default_factory=set)
    # The files of each format that `joins_files`, which wait to be read together.
    _held: dict[Format, list[ImportSource]] = field(default_factory=dict)
    # The first named path that has given nothing but such files.
    _only_held: ImportSource | None = None

    def records(self, path: Path, name: str | None = None) -> Iterator[Record]:
        return self.records_of([(path, name)])

    def records_of(self, paths: Iterable[tuple[Path, str | None]]) -> Iterator[Record]:
        """Yield the records in the files, folders or archives that the user named.

        It is an error if one gives nothing. A file inside a folder that gives nothing is only ignored.
        """
        for path, name in paths:
            yield from self._read_path(path, clean(name or str(path)))
        yield from self._read_held()

    def _read_path(self, path: Path, name: str) -> Iterator[Record]:
        self._used, tally = set(), _Tally()
        try:
            source = self._without_gzip(self._source(self._seekable(path), name))
            yield from tally.count(self._walk(source) if source.path.is_dir() else self._read_named(source))
            if tally.gave:
                return
            if not any(found.name in self._used for found in self._held):
                raise _gave_nothing(source, self._used, tally.left_out)
            self._only_held = self._only_held or source
        except OSError as error:
            yield Record(name, _unreadable(error))
        except Refusal as refusal:
            yield Record(name, refusal)

    def _read_held(self) -> Iterator[Record]:
        held, named, tally = self._held, self._only_held, _Tally()
        self._held, self._only_held = {}, None
        for found, files in held.items():
            yield from tally.count(self._read_now(replace(files[0], parts=map(self._watched, files)), found))
        if named and not tally.gave:
            yield Record(named.name, _gave_nothing(named, {found.name for found in held}, tally.left_out))

    def _source(self, path: Path, name: str) -> ImportSource:
        return ImportSource(path, name, self.options.encoding)

    def _seekable(self, path: Path) -> Path:
        """Copy a pipe to a file, because detecting the format reads the input more than once."""
        if path.is_dir() or path.is_file():
            return path
        with path.open("rb") as pipe, (copy := self._new_folder() / path.name).open("wb") as file:
            shutil.copyfileobj(pipe, file)
        return copy

    def _without_gzip(self, source: ImportSource) -> ImportSource:
        return self._unpacked(source) if source.path.is_file() and is_gzip(source.path) else source

    def _unpacked(self, source: ImportSource) -> ImportSource:
        return self._source(unpack(source.path, self._new_folder(), self.budget), source.name)

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def _read_named(self, source: ImportSource) -> Iterator[Record]:
        if is_zip(source.path):
            return self._read_zip(source)
        try:
            source.detect_encoding()
        except NotText as error:
            raise producers.name_producer(source) or error from None
        return self._read(source, self.format or detect(source, FORMATS.values()) or _fallback_format(source))

    def _read_zip(self, source: ImportSource) -> Iterator[Record]:
        """Read a zip as one format's own file, or else as a folder, unless it is an unknown program's."""
        if (found := detect(source, FORMATS.values())) and self.format in (None, found):
            yield from self._read(source, found)
            return
        if refusal := producers.name_producer(source):
            raise refusal
        folder, before = self._unpacked(source), len(self.files_ignored)
        if source.path.suffix.lower() not in (".zip", "") and not self._folder_format(folder):
            raise _unknown_archive(f"It is a zip, named {source.path.suffix} by the program that wrote it.")
        yield from self._walk(folder)
        # An unknown program's logs may pass for plain messages or tables, while its index is not understood.
        indexes = [
            path.name
            for path in (PurePosixPath(name) for name, why in self.files_ignored[before:] if why == _UNKNOWN)
            if path.parent == PurePosixPath(folder.name) and path.suffix.lower() in _JSON
        ]
        if indexes and self._used and self._used <= ANY_PRODUCER and not holds_a_users_folder(source.path):
            raise _unknown_archive(f"Its {indexes[0]} is not understood, so the rest might be misread.")

    def _folder_format(self, folder: ImportSource) -> Format | None:
        if self.format:
            return self.format if self.format.takes_folders else None
        return detect(folder, (each for each in FORMATS.values() if each.takes_folders))

    def _walk(self, folder: ImportSource) -> Iterator[Record]:
        if found := self._folder_format(folder):
            yield from self._read(folder, found)
            return
        root = folder.root or folder.path
        for path in sorted(folder.path.iterdir()):
            source = replace(self._source(path, f"{folder.name.rstrip('/')}/{clean(path.name)}"), root=root)
            try:
                if reason := _reason_to_ignore(path, root):
                    yield self._ignore(source, reason)
                elif path.is_dir():
                    yield from self._walk(source)
                else:
                    yield from self._read_in_folder(source)
            except Invalid as refusal:
                yield Record(source.name, refusal)

    def _read_in_folder(self, source: ImportSource) -> Iterator[Record]:
        if source.path.suffix.lower() == ".gz":
            source = self._without_gzip(source)
        if not (found := self._format_in_folder(source)):
            yield self._ignore(source, _UNKNOWN)
            return
        gave = False
        for record in self._read(source, self.format or found):
            gave = gave or not isinstance(record.body, LeftOut)
            yield record
        if not gave and not (self.format or found).joins_files:
            yield self._ignore(source, "empty")

    def _format_in_folder(self, source: ImportSource) -> Format | None:
        """Return None for a file to ignore. Broken JSON is not ignored, so that its errors are reported."""
        try:
            source.detect_encoding()
        except UnsureEncoding:
            # Reading it will ask for the encoding. Any code page will do to tell whether it is wanted.
            source = replace(source, encoding="latin-1")
        except NotText:
            pass
        suffix, found = source.path.suffix.lower(), detect(source, FORMATS.values())
        if found is FORMATS["csv"] and not (self.options.columns or self.format or has_task_column(source)):
            return None
        is_records = suffix in _JSON_LINES and (self.format or not _has_other_fields(source))
        if found or is_records or (suffix == ".json" and not _is_valid_json(source)):
            return found or native.RECORDS
        return self.format if suffix in (".json", ".csv", ".tsv", ".txt", ".md") else None

    def _ignore(self, source: ImportSource, reason: str) -> Record:
        self.files_ignored.append((source.name, reason))
        return Record(source.name, LeftOut(f"files that are {reason}"))

    def _read(self, source: ImportSource, found: Format) -> Iterator[Record]:
        unusual = source.encoding and not source.encoding.lower().startswith("utf-8")
        self.files_read.append(
            (source.name, f"{found.title}, in {source.encoding}" if unusual else found.title)
        )
        self._used.add(found.name)
        if found.joins_files:
            # A copy does not keep the sample that was cached to detect the format.
            self._held.setdefault(found, []).append(replace(source))
            return
        if found in native.FORMATS:
            # Its proposals may cite the episodes of earlier files.
            yield from self._read_held()
        yield from self._read_now(self._watched(source), found)

    def _watched(self, source: ImportSource) -> ImportSource:
        source.watch = self.watch(source)
        return source

    def _read_now(self, source: ImportSource, found: Format) -> Iterator[Record]:
        try:
            for record in found.read(source, self.options):
                yield record
                # Stop here, because every later record would get the same error.
                if (
                    isinstance(record.body, Refusal)
                    and record.body.field == "family"
                    and not self._family_varies(found)
                ):
                    return
        except Refusal as refusal:
            yield Record(source.name, refusal)
        except OSError as error:
            yield Record(source.name, _unreadable(error))
        except RecursionError:
            yield Record(source.name, Invalid(f"This is nested too deeply to be read as {found.title}."))

    def _family_varies(self, found: Format) -> bool:
        return found in native.FORMATS or bool(self.options.family_from)


def _gave_nothing(source: ImportSource, formats: set[str], left_out: Counter[str]) -> Invalid:
    if not formats:
        return Invalid(f"This {'folder' if source.path.is_dir() else 'archive'} holds no file to import.")
    if not left_out and not source.path.is_dir() and not source.head.strip():
        return Invalid("This file is empty.")
    titles = " and ".join(sorted(FORMATS[name].title for name in formats))
    reasons = "".join(f" Left out {what}: {number:,}." for what, number in left_out.items() if number)
    return Invalid(f"Read as {titles}, this holds nothing to import.{reasons}")


def _unreadable(error: OSError) -> Invalid:
    return Invalid(f"This cannot be read: {error.strerror}.")


def _unknown_archive(sign: str) -> Invalid:
    return Invalid(f"This archive is {_UNKNOWN}. {sign} Unpack it, and import the files that you want.")


def _fallback_format(source: ImportSource) -> Format:
    """Refuse a file that no format recognises, unless reading it as records will name the faulty line."""
    if refusal := producers.name_producer(source):
        raise refusal
    if _has_other_fields(source):
        raise producers.unknown_json(source)
    if source.looks_like_json or not source.head.strip() or source.path.suffix.lower() in _JSON:
        return native.RECORDS
    raise producers.unknown_text()


def _has_other_fields(source: ImportSource) -> bool:
    """Return whether this is JSON that was plainly not meant as records to import."""
    ours = {"family", "task", "messages", "key"}
    return bool(source.sample) and not any(ours & each.keys() for each in source.sample)


def _is_valid_json(source: ImportSource) -> bool:
    return not any(isinstance(value, Refusal) for _, value in source.documents())


def _reason_to_ignore(path: Path, root: Path) -> str | None:
    if is_hidden(path, root):
        return "hidden"
    if path.is_dir():
        return "links to folders" if path.is_symlink() else None
    return None if path.is_file() else "pipes, devices or broken links"
