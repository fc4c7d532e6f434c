"""All of sync's file access. It follows no symbolic link, and never leaves a file half written."""

import codecs
import fcntl
import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

from ..errors import Error

_TEMPORARY = ".memoryreview.tmp"


class FolderError(Error):
    """The file or folder cannot be synced in its current state."""


class Busy(FolderError):
    """Another sync holds the folder's lock, or a file is being edited."""


def fingerprint(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Say which file an error is about."""
    try:
        yield
    except FolderError as error:
        raise type(error)(f"{path}: {error}") from error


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

    def walk(self) -> Iterator[str]:
        """Yield the relative path of everything in the folder and its subfolders."""
        for parent, folders, files, _ in os.fwalk(dir_fd=self._descriptor):
            folders.sort()
            yield from (PurePosixPath(parent, name).as_posix() for name in (*folders, *sorted(files)))

    def can_hold(self, path: str) -> bool:
        """Return whether each folder above this relative path is a real one, or missing."""
        modes = (self._mode(str(parent)) for parent in reversed(PurePosixPath(path).parents))
        return all(not mode or stat.S_ISDIR(mode) for mode in modes)

    @contextmanager
    def holding(self, path: str) -> Iterator[tuple["Folder", str]]:
        """Yield the subfolder for a relative path, which is made if it is missing, and the name in it."""
        *parents, name = path.split("/")
        with ExitStack() as stack:
            descriptor = self._descriptor
            for parent in parents:
                with suppress(FileExistsError):
                    os.mkdir(parent, dir_fd=descriptor)
                descriptor = os.open(parent, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=descriptor)
                stack.callback(os.close, descriptor)
            yield Folder(self.path.joinpath(*parents), descriptor), name

    def permissions(self, name: str) -> int | None:
        mode = self._mode(name)
        return stat.S_IMODE(mode) if mode else None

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

    def write(self, name: str, data: bytes, *, expected: bytes | None, private: bool = True) -> bool:
        """Write the file if it still holds `expected`, and return whether it did.

        A file that was edited in the meantime is kept, because its edit has not been proposed yet. A file
        that is not `private` keeps its permissions, or gets the usual ones.
        """
        with suppress(FileNotFoundError):
            os.unlink(_TEMPORARY, dir_fd=self._descriptor)
        flags, mode = os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if private else 0o666
        with os.fdopen(os.open(_TEMPORARY, flags, mode, dir_fd=self._descriptor), "wb") as file:
            if not private and (old := self.permissions(name)) is not None:
                os.fchmod(file.fileno(), old)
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
        return _save(self._new_backup() / name, data)

    def back_up_beside(self, name: str, data: bytes) -> Path:
        """Save a copy in this folder, under a name that no agent loads."""
        return _save(self.path / f"{name}.backup-{datetime.now(UTC):%Y%m%dT%H%M%S%f}", data)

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


def _save(copy: Path, data: bytes) -> Path:
    copy.parent.mkdir(parents=True, exist_ok=True)
    with copy.open("xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    return copy


class TextFile:
    """A file that people edit too. It keeps its byte order mark, its line ends and its permissions."""

    def __init__(self, folder: Folder, path: str, data: bytes | None) -> None:
        self._folder, self._path, self.data = folder, path, data
        try:
            self.text = (data or b"").decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise FolderError("This is not UTF-8 text. Save it as UTF-8, and sync again.") from error
        if "\0" in self.text:
            raise FolderError("This holds NUL bytes. Save it as UTF-8 text, and sync again.")

    @classmethod
    def read(cls, folder: Folder, path: str) -> "TextFile":
        data = folder.read(path)
        if data is None and folder.permissions(path) is not None:
            raise FolderError("This is not a plain file.")
        return cls(folder, path, data)

    def native(self, text: str) -> str:
        """Give new text the line ends that most of the file has."""
        return text.replace("\n", "\r\n") if 2 * self.text.count("\r\n") > self.text.count("\n") else text

    def replace(self, text: str) -> None:
        mark = codecs.BOM_UTF8 if (self.data or b"").startswith(codecs.BOM_UTF8) else b""
        with self._folder.holding(self._path) as (folder, name):
            if not folder.write(name, mark + text.encode(), expected=self.data, private=False):
                raise Busy("It was edited during the sync, and is left as it is.")

    def remove(self) -> None:
        """Remove the file, and its subfolder if that is then empty."""
        with self._folder.holding(self._path) as (folder, name):
            if not folder.remove(name, expected=self.data or b""):
                raise Busy("It was edited during the sync, and is left as it is.")
        if "/" in self._path:
            with suppress(OSError):
                folder.path.rmdir()
