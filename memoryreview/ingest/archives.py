"""Unpacks zip and gzip files into a scratch folder, within a budget."""

import gzip
import lzma
import stat
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from memoryreview.client.upload import FOLDER_COMMENT
from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid, TooLarge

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


def is_zip(path: Path) -> bool:
    return _start(path).startswith(_ZIP_MAGIC)


def is_gzip(path: Path) -> bool:
    return _start(path).startswith(_GZIP_MAGIC)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def holds_a_users_folder(path: Path) -> bool:
    """Return whether `memoryreview upload` made this zip, which has been unpacked without error."""
    with zipfile.ZipFile(path) as archive:
        return archive.comment == FOLDER_COMMENT


def unpack(path: Path, folder: Path, budget: UnpackBudget) -> Path:
    """Unpack an archive into `folder`. Return the folder for a zip, or the single file for a gzip."""
    try:
        if is_gzip(path):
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
