"""All of sync's file access. It follows no symbolic link, and never leaves a file half written."""

import fcntl
import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from ..errors import Error

_TEMPORARY = ".memoryreview.tmp"


class FolderError(Error):
    """The folder cannot be synced in its current state."""


class Busy(FolderError):
    """Another sync holds the folder's lock."""


def fingerprint(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@contextmanager
def locked(path: Path) -> Iterator["Folder"]:
    """Lock the directory itself, so that no lock file is left behind and the lock ends with the process."""
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise Busy(f"Another sync is at work in {path}.") from error
        yield Folder(path.resolve(), descriptor)
    finally:
        os.close(descriptor)


class Folder:
    def __init__(self, path: Path, descriptor: int) -> None:
        self.path, self._descriptor = path, descriptor

    def names(self) -> list[str]:
        return sorted(os.listdir(self._descriptor))  # noqa: PTH208

    def read(self, name: str) -> bytes | None:
        """Return the file's bytes, or None if it is missing or is not a regular file."""
        if not stat.S_ISREG(self._mode(name)):
            return None
        # These flags guard against a link or a pipe that replaced the file after the check.
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with (
            suppress(FileNotFoundError),
            os.fdopen(os.open(name, flags, dir_fd=self._descriptor), "rb") as file,
        ):
            return file.read()
        return None

    def write(self, name: str, data: bytes, *, expected: bytes | None) -> bool:
        """Write the file if it still holds `expected`, and return whether it did.

        A file that was edited in the meantime is kept, because its edit has not been proposed yet.
        """
        with suppress(FileNotFoundError):
            os.unlink(_TEMPORARY, dir_fd=self._descriptor)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with os.fdopen(os.open(_TEMPORARY, flags, 0o600, dir_fd=self._descriptor), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if not self._holds(name, expected):
            os.unlink(_TEMPORARY, dir_fd=self._descriptor)
            return False
        os.replace(_TEMPORARY, name, src_dir_fd=self._descriptor, dst_dir_fd=self._descriptor)
        os.fsync(self._descriptor)
        return True

    def remove(self, name: str, *, expected: bytes) -> bool:
        if unchanged := self._holds(name, expected):
            os.unlink(name, dir_fd=self._descriptor)
        return unchanged

    def back_up(self) -> Path:
        backup = self._new_backup()
        shutil.copytree(self.path, backup, symlinks=True, dirs_exist_ok=True)
        return backup

    def back_up_one(self, name: str, data: bytes) -> Path:
        copy = self._new_backup() / name
        with copy.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        return copy

    def _new_backup(self) -> Path:
        """Create a backup directory beside the folder, because an agent reads whatever is inside it."""
        prefix = f"{self.path.name}.backup-{datetime.now(UTC):%Y%m%dT%H%M%S}-"
        return Path(tempfile.mkdtemp(prefix=prefix, dir=self.path.parent))

    def _holds(self, name: str, data: bytes | None) -> bool:
        return not self._mode(name) if data is None else self.read(name) == data

    def _mode(self, name: str) -> int:
        try:
            return os.lstat(name, dir_fd=self._descriptor).st_mode
        except FileNotFoundError:
            return 0
