"""Turns paths into records: walks folders and archives, and finds each file's format."""

import gzip
import lzma
import shutil
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO

from memoryreview.ingest.formats import FORMATS, native
from memoryreview.ingest.formats.tables.episodes import names_its_tasks
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Format, Options, Source
from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid, Refusal, TooLarge
from memoryreview.lib.text.cleaning import clean

_ZIP_MARKS, _GZIP_MARK = (b"PK\x03\x04", b"PK\x05\x06"), b"\x1f\x8b"
_DAMAGE = (
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    NotImplementedError,
    ValueError,
)
_DEEPEST = 50

_JSON_LINES = (".jsonl", ".ndjson")
_FORMATS_HINT = f"To have it read as one, name the format: {', '.join(FORMATS)}."


@dataclass
class Allowance:
    """What all the archives of one import may unpack to. Bytes are counted as they come, not as declared."""

    megabytes: int = 4096
    files: int = 50_000
    used_bytes: int = 0
    used_files: int = 0

    def copy(self, packed: IO[bytes] | gzip.GzipFile, target: Path) -> None:
        self.used_files += 1
        if self.used_files > self.files:
            raise TooLarge(f"This holds more than {self.files:,} files. Import it in parts.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("xb") as file:
            while chunk := packed.read(limits.MB):
                self.used_bytes += len(chunk)
                if self.used_bytes > self.megabytes * limits.MB:
                    raise TooLarge(
                        f"This unpacks to more than {self.megabytes:,} MB. Unpack it, and import the folder."
                    )
                file.write(chunk)


def is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4).startswith((*_ZIP_MARKS, _GZIP_MARK))


def unpack(path: Path, folder: Path, allowance: Allowance) -> Path:
    """The folder for a zip, and the one file for a gzip."""
    try:
        if not zipfile.is_zipfile(path):
            with gzip.open(path) as packed:
                allowance.copy(packed, target := folder / (path.stem or "unpacked"))
            return target
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                _unpack_member(archive, member, folder, allowance)
    except _DAMAGE as error:
        raise Invalid(f"This archive is damaged, or packed in a way that cannot be read: {error}") from error
    return folder


def _unpack_member(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, folder: Path, allowance: Allowance
) -> None:
    name = PurePosixPath(member.filename.replace("\\", "/"))
    if member.is_dir() or name.parts[:1] == ("__MACOSX",):
        return
    if (
        name.is_absolute()
        or ".." in name.parts
        or not 0 < len(name.parts) <= _DEEPEST
        or stat.S_ISLNK(member.external_attr >> 16)
    ):
        raise Invalid(f"This zip holds {member.filename!r}, which is a link or lies outside its folder.")
    if member.flag_bits & 1:
        raise Invalid("This zip has a password. Unpack it, and import the folder.")
    try:
        with archive.open(member) as packed:
            allowance.copy(packed, folder / name)
    except (FileExistsError, NotADirectoryError) as error:
        raise Invalid(f"This zip holds {member.filename!r} twice.") from error


@dataclass
class Reading:
    options: Options
    scratch: Path
    # None has each file recognised by itself.
    format: Format | None = None
    allowance: Allowance = field(default_factory=Allowance)
    # Called for each file that is read. What it returns wraps the open file.
    watch: Callable[[Source], Callable[[IO[bytes]], IO[bytes]]] = lambda source: lambda file: file
    # What became of each file: its format's title, or why it was passed over.
    read: list[tuple[str, str]] = field(default_factory=list)
    passed_over: list[tuple[str, str]] = field(default_factory=list)

    def records(self, path: Path, name: str | None = None) -> Iterator[Record]:
        """Of a path that was named, so a file that cannot be read is an error."""
        name, before = clean(name or str(path)), len(self.read)
        try:
            source = self._unpacked(Source(self._seekable(path), name, self.options.encoding))
            if not source.path.is_dir():
                source.detect_encoding()
                yield from self._read(source, self.format or _recognise(source) or _last_resort(source))
                return
            yield from self._walk(source)
            if len(self.read) == before:
                raise Invalid("This folder holds no file to import.")
        except OSError as error:
            yield Record(name, Invalid(f"This cannot be read: {error.strerror}."))
        except Refusal as refusal:
            yield Record(name, refusal)

    def _seekable(self, path: Path) -> Path:
        """A pipe can be read only once, and recognising a format takes a look first."""
        if path.is_dir() or path.is_file():
            return path
        with path.open("rb") as pipe, (copy := self._new_folder() / path.name).open("wb") as file:
            shutil.copyfileobj(pipe, file)
        return copy

    def _unpacked(self, source: Source) -> Source:
        if source.path.is_dir() or not is_archive(source.path):
            return source
        if source.path.suffix.lower() in (".xlsx", ".ods", ".numbers"):
            raise Invalid("This is a spreadsheet's own file. Save the sheet as CSV.")
        return Source(
            unpack(source.path, self._new_folder(), self.allowance),
            source.name,
            self.options.encoding,
        )

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def _walk(self, folder: Source) -> Iterator[Record]:
        whole = [each for each in ([self.format] if self.format else FORMATS.values()) if each.takes_folders]
        if found := next((each for each in whole if self.format or each.recognises(folder)), None):
            yield from self._read(folder, found)
            return
        for path in sorted(folder.path.iterdir()):
            source = Source(path, f"{folder.name.rstrip('/')}/{clean(path.name)}", self.options.encoding)
            if why := _not_to_open(path):
                yield self._pass_over(source, why)
            elif path.is_dir():
                yield from self._walk(source)
            else:
                yield from self._read_found(source)

    def _read_found(self, source: Source) -> Iterator[Record]:
        """Folders hold all sorts, so only JSON that is broken is an error."""
        if source.path.suffix.lower() == ".gz":
            source = self._unpacked(source)
        suffix = source.path.suffix.lower()
        found = _recognise(source)
        if found is FORMATS["csv"] and not (self.options.columns or self.format or names_its_tasks(source)):
            found = None
        if found or suffix in _JSON_LINES or (suffix == ".json" and not _is_sound_json(source)):
            yield from self._read(source, self.format or found or native.FORMAT)
        elif self.format and suffix in (".json", ".csv", ".tsv", ".txt", ".md"):
            yield from self._read(source, self.format)
        else:
            yield self._pass_over(source, "in no known format")

    def _pass_over(self, source: Source, why: str) -> Record:
        self.passed_over.append((source.name, why))
        return Record(source.name, LeftOut(f"files that are {why}"))

    def _read(self, source: Source, found: Format) -> Iterator[Record]:
        unusual = source.encoding and not source.encoding.lower().startswith("utf-8")
        self.read.append((source.name, f"{found.title}, in {source.encoding}" if unusual else found.title))
        source.watch, empty = self.watch(source), True
        try:
            for record in found.read(source, self.options):
                empty = False
                yield record
                # Every record after it would get the same answer.
                if (
                    isinstance(record.body, Refusal)
                    and record.body.field == "family"
                    and not self._names_families(found)
                ):
                    return
        except Refusal as refusal:
            yield Record(source.name, refusal)
        except RecursionError:
            yield Record(source.name, Invalid(f"This is nested too deeply to be read as {found.title}."))
        else:
            yield from [self._pass_over(source, "empty")] if empty else []

    def _names_families(self, found: Format) -> bool:
        return found is native.FORMAT or bool(self.options.family_from)


def _recognise(source: Source) -> Format | None:
    return next((each for each in FORMATS.values() if each.recognises(source)), None)


def _last_resort(source: Source) -> Format:
    """The native reader says best what is wrong with JSON, and with what is not text at all."""
    if source.sample and not any(
        {"family", "task", "messages", "key"} & each.keys() for each in source.sample
    ):
        fields = ", ".join(list(source.sample[0])[:8]) or "none"
        raise Invalid(f"This JSON is in no known format. Its fields are: {fields}. {_FORMATS_HINT}")
    if (
        source.looks_like_json
        or not source.head.strip()
        or source.path.suffix.lower() in (*_JSON_LINES, ".json")
    ):
        return native.FORMAT
    raise Invalid(f"This is in no known format. {_FORMATS_HINT}")


def _is_sound_json(source: Source) -> bool:
    return not any(isinstance(value, Refusal) for _, value in source.documents())


def _not_to_open(path: Path) -> str | None:
    if path.name.startswith("."):
        return "hidden"
    if path.is_dir():
        return "links to folders" if path.is_symlink() else None
    return None if path.is_file() else "pipes, devices or broken links"
