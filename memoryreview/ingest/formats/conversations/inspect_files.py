"""Opens Inspect's logs: a JSON file, an .eval file, which is a zip, or the folder that one unpacks to."""

import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from io import FileIO
from typing import IO, Any

from memoryreview.ingest.formats.conversations.build_episodes import head_has_keys, read_records
from memoryreview.ingest.formats.values import Json, as_list, as_object, dig, without
from memoryreview.ingest.source import ImportSource
from memoryreview.ingest.text_files import parse_or_refusal
from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid, Refusal, TooLarge

# Inspect packs with Zstandard.
if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

# A run that never ended has only the second.
_HEADERS = ("header.json", "_journal/start.json")
_MAX_SAMPLE_SIZE = 200 * limits.MB
_MAX_UNPACKED_SIZE = 4096 * limits.MB
_STRING_OR_NOT_FINITE = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|NaN|-?Infinity')
_DAMAGE = (zipfile.BadZipFile, ZstdError, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)

Samples = Iterator[tuple[str, Any]]
Files = Mapping[str, Callable[[], IO[bytes]]]


def recognises(source: ImportSource) -> bool:
    if source.looks_like_json:
        sampled = any(_is_header(record) or _is_sample(record) for record in source.sample)
        return sampled or head_has_keys(source, "eval", "run_id", "task_id")
    with suppress(Refusal, OSError):
        if _is_packed(source):
            with _opened(source) as files:
                return _is_header(_header(files))
    return False


def runs_in(source: ImportSource) -> Iterator[tuple[Json, Samples]]:
    """Yield each run's header, and its samples with their locations."""
    if _is_packed(source):
        with _opened(source) as files:
            names = (name for name in files if name.startswith("samples/") and name.endswith(".json"))
            yield _header(files), ((f"{source.name}/{name}", _load(files, name)) for name in names)
        return
    for place, log in _logs(source):
        if not isinstance(log, dict) or not _is_header(log):
            yield {}, iter([(place, log)])
        else:
            samples = enumerate(as_list(log.get("samples")), 1)
            yield without(log, "samples"), ((f"{place}, sample {at}", each) for at, each in samples)


def _logs(source: ImportSource) -> Samples:
    for position, (place, log) in enumerate(read_records(source)):
        if position == 0 and isinstance(log, Invalid):
            whole = _parse(source.without_progress().whole_text())
            yield place, whole if isinstance(whole, dict) else log
        else:
            yield place, log


def _is_header(record: Json) -> bool:
    return bool(dig(record, "eval", "task")) and "version" in record


def _is_sample(record: Json) -> bool:
    return record.keys() >= {"id", "epoch", "input", "target"}


def _is_packed(source: ImportSource) -> bool:
    if source.path.is_dir():
        return any((source.path / name).is_file() for name in _HEADERS)
    return bool(zipfile.is_zipfile(source.path))


@contextmanager
def _opened(source: ImportSource) -> Iterator[Files]:
    """Map each file's name to a function that opens it. Of two with one name, Inspect means the later."""
    if source.path.is_dir():
        paths = (*(source.path / name for name in _HEADERS), *sorted(source.path.glob("samples/**/*.json")))
        yield {
            path.relative_to(source.path).as_posix(): partial(FileIO, path)
            for path in paths
            if path.is_file()
        }
        return
    try:
        archive = zipfile.ZipFile(source.path)
    except _DAMAGE as error:
        raise Invalid(f"This log is damaged: {error}") from error
    with archive:
        # zipfile never reads more of a file than its declared size.
        if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_SIZE:
            raise TooLarge(f"This log unpacks to more than {_MAX_UNPACKED_SIZE // limits.MB:,} MB.")
        yield {name: partial(archive.open, name) for name in archive.namelist()}


def _header(files: Files) -> Json:
    return next((as_object(_load(files, name)) for name in _HEADERS if name in files), {})


def _load(files: Files, name: str) -> Any:
    """Return a file's JSON, or a Refusal."""
    try:
        with files[name]() as file:
            packed = file.read(_MAX_SAMPLE_SIZE + 1)
    except (*_DAMAGE, OSError) as error:
        return Invalid(f"This part of the log is damaged: {error}")
    return _parse(packed.decode("utf-8-sig", "surrogateescape"))


def _parse(text: str) -> Any:
    """Inspect writes NaN, which is not JSON, for a score or a metric that has no value. Read it as null."""
    if "NaN" in text or "Infinity" in text:
        text = _STRING_OR_NOT_FINITE.sub(lambda found: found[1] or "null", text)
    return parse_or_refusal(text, 1, _MAX_SAMPLE_SIZE)
