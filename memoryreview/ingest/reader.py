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

from memoryreview.ingest.detection import detect
from memoryreview.ingest.formats import FORMATS, native
from memoryreview.ingest.formats.tables.episodes import has_task_column
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Format, ImportSource, Options
from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid, Refusal, TooLarge
from memoryreview.lib.text.cleaning import clean

_ZIP_MAGIC, _GZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06"), b"\x1f\x8b"
_ARCHIVE_ERRORS = (
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    NotImplementedError,
    ValueError,
)
_MAX_DEPTH = 50

_JSON_LINES = (".jsonl", ".ndjson")
_FORMATS_HINT = f"To choose one, pass --format with one of: {', '.join(FORMATS)}."


@dataclass
class UnpackBudget:
    """Limits what one import's archives may unpack to. It counts real bytes, not the declared sizes."""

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
        return file.read(4).startswith((*_ZIP_MAGIC, _GZIP_MAGIC))


def unpack(path: Path, folder: Path, budget: UnpackBudget) -> Path:
    """Unpack an archive into `folder`. Return the folder for a zip, or the single file for a gzip."""
    try:
        if not zipfile.is_zipfile(path):
            with gzip.open(path) as packed:
                budget.copy(packed, target := folder / (path.stem or "unpacked"))
            return target
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                _unpack_member(archive, member, folder, budget)
    except _ARCHIVE_ERRORS as error:
        raise Invalid(f"This archive is damaged, or packed in a way that cannot be read: {error}") from error
    return folder


def _unpack_member(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, folder: Path, budget: UnpackBudget
) -> None:
    name = PurePosixPath(member.filename.replace("\\", "/"))
    if member.is_dir() or name.parts[:1] == ("__MACOSX",):
        return
    if (
        name.is_absolute()
        or ".." in name.parts
        or not 0 < len(name.parts) <= _MAX_DEPTH
        or stat.S_ISLNK(member.external_attr >> 16)
    ):
        raise Invalid(f"This zip holds {member.filename!r}, which is a link or lies outside its folder.")
    if member.flag_bits & 1:
        raise Invalid("This zip has a password. Unpack it, and import the folder.")
    try:
        with archive.open(member) as packed:
            budget.copy(packed, folder / name)
    except (FileExistsError, NotADirectoryError) as error:
        raise Invalid(f"This zip holds {member.filename!r} twice.") from error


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

    def records(self, path: Path, name: str | None = None) -> Iterator[Record]:
        """Yield the records in a file, folder or archive that the user named.

        A named file in no known format is an error, while one found inside a folder is only ignored.
        """
        name, before = clean(name or str(path)), len(self.files_read)
        try:
            source = self._unpacked(ImportSource(self._seekable(path), name, self.options.encoding))
            if not source.path.is_dir():
                source.detect_encoding()
                yield from self._read(
                    source, self.format or detect(source, FORMATS.values()) or _fallback_format(source)
                )
                return
            yield from self._walk(source)
            if len(self.files_read) == before:
                raise Invalid("This folder holds no file to import.")
        except OSError as error:
            yield Record(name, Invalid(f"This cannot be read: {error.strerror}."))
        except Refusal as refusal:
            yield Record(name, refusal)

    def _seekable(self, path: Path) -> Path:
        """Copy a pipe to a file, because detecting the format reads the input more than once."""
        if path.is_dir() or path.is_file():
            return path
        with path.open("rb") as pipe, (copy := self._new_folder() / path.name).open("wb") as file:
            shutil.copyfileobj(pipe, file)
        return copy

    def _unpacked(self, source: ImportSource) -> ImportSource:
        if source.path.is_dir() or not is_archive(source.path):
            return source
        if source.path.suffix.lower() in (".xlsx", ".ods", ".numbers"):
            raise Invalid("Spreadsheet files cannot be imported. Save the sheet as CSV.")
        return ImportSource(
            unpack(source.path, self._new_folder(), self.budget),
            source.name,
            self.options.encoding,
        )

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def _walk(self, folder: ImportSource) -> Iterator[Record]:
        folder_formats = [
            each for each in ([self.format] if self.format else FORMATS.values()) if each.takes_folders
        ]
        if found := next(iter(folder_formats), None) if self.format else detect(folder, folder_formats):
            yield from self._read(folder, found)
            return
        for path in sorted(folder.path.iterdir()):
            source = ImportSource(
                path, f"{folder.name.rstrip('/')}/{clean(path.name)}", self.options.encoding
            )
            if reason := _reason_to_ignore(path):
                yield self._ignore(source, reason)
            elif path.is_dir():
                yield from self._walk(source)
            else:
                yield from self._read_in_folder(source)

    def _read_in_folder(self, source: ImportSource) -> Iterator[Record]:
        """Read a file found in a folder. An unknown format is ignored, but broken JSON is an error."""
        if source.path.suffix.lower() == ".gz":
            source = self._unpacked(source)
        suffix = source.path.suffix.lower()
        found = detect(source, FORMATS.values())
        if found is FORMATS["csv"] and not (self.options.columns or self.format or has_task_column(source)):
            found = None
        if found or suffix in _JSON_LINES or (suffix == ".json" and not _is_valid_json(source)):
            yield from self._read(source, self.format or found or native.RECORDS)
        elif self.format and suffix in (".json", ".csv", ".tsv", ".txt", ".md"):
            yield from self._read(source, self.format)
        else:
            yield self._ignore(source, "in no known format")

    def _ignore(self, source: ImportSource, reason: str) -> Record:
        self.files_ignored.append((source.name, reason))
        return Record(source.name, LeftOut(f"files that are {reason}"))

    def _read(self, source: ImportSource, found: Format) -> Iterator[Record]:
        unusual = source.encoding and not source.encoding.lower().startswith("utf-8")
        self.files_read.append(
            (source.name, f"{found.title}, in {source.encoding}" if unusual else found.title)
        )
        source.watch, empty = self.watch(source), True
        try:
            for record in found.read(source, self.options):
                empty = False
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
        except RecursionError:
            yield Record(source.name, Invalid(f"This is nested too deeply to be read as {found.title}."))
        else:
            yield from [self._ignore(source, "empty")] if empty else []

    def _family_varies(self, found: Format) -> bool:
        return found in native.FORMATS or bool(self.options.family_from)


def _fallback_format(source: ImportSource) -> Format:
    """Return the native format for JSON or empty files, as its errors are the clearest. Otherwise raise."""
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
        return native.RECORDS
    raise Invalid(f"This is in no known format. {_FORMATS_HINT}")


def _is_valid_json(source: ImportSource) -> bool:
    return not any(isinstance(value, Refusal) for _, value in source.documents())


def _reason_to_ignore(path: Path) -> str | None:
    if path.name.startswith("."):
        return "hidden"
    if path.is_dir():
        return "links to folders" if path.is_symlink() else None
    return None if path.is_file() else "pipes, devices or broken links"
