"""Recognises a memory folder that git has put into another approved state than the manifest knows."""

import re
from collections.abc import Mapping

from .. import front_matter
from ..memory_folder import INDEX, PREAMBLE, is_index
from ..results import File
from .changes import Files, decode, linked_files, record_of, wording_of
from .manifest import Manifest, Record
from .stamps import Stamp, owner_of, short_hash, wording_hash

_FIELD = "memoryreview"
# The id in the stamp of a file that holds an episode.
_NO_MEMORY = "-"
_PREAMBLE_LINE = re.compile(rf"^{re.escape(PREAMBLE)}(?: <!-- (\w+)\.\w+ -->)?(?=\r?$)", re.MULTILINE)
_STAMP_LINE = re.compile(rf"^{_FIELD}: \S+\n", re.MULTILINE)
_OWN_LINE = re.compile(r"# Memory|- \[[^][]*\]\([^()]+\.md\)(?: — (?:when: .*|this index goes on there))?")


def stamped(manifest: Manifest, texts: Mapping[str, str], sources: Mapping[str, File]) -> dict[str, str]:
    """Return the folder's files, each with a stamp. That of the index changes whenever the index does."""
    state = short_hash([text for name, text in texts.items() if is_index(name)], 8)
    result = {}
    for name, text in texts.items():
        owner = owner_of(manifest.family, manifest.subject, name)
        if is_index(name):
            result[name] = text.replace(PREAMBLE, f"{PREAMBLE} <!-- {owner}.{state} -->", 1)
            continue
        file = sources[name]
        memory = file.memory if file.state != "example" else None
        stamp = Stamp(memory or _NO_MEMORY, file.version or 0, owner, wording_hash(wording_of(text)))
        result[name] = text.replace("\n---\n", f"\n{_FIELD}: {stamp}\n---\n", 1)
    return result


def unstamped(data: bytes) -> str:
    """Return what the file says, whichever release wrote it and whichever line ends git gave it."""
    text = decode(data).replace("\r\n", "\n")
    return _PREAMBLE_LINE.sub(PREAMBLE, _STAMP_LINE.sub("", text, 1), 1)


def recognise(manifest: Manifest, files: Files, approved: list[File]) -> None:
    """Make the manifest say what the files' stamps do, so that only edits to that state are proposed."""
    served = {file.memory: file for file in approved}
    for name, data in files.items():
        if not is_index(name) and (record := _topic_record(manifest, name, data, served)):
            manifest.written[name] = record
            manifest.proposed.pop(name, None)
    indexes = {
        name: record
        for name in filter(is_index, files)
        if (record := _index_record(manifest, name, files[name]))
    }
    manifest.written |= indexes
    # A commit from before the folder's first sync has none of its files.
    if INDEX in indexes or not manifest.written.keys() & files.keys():
        listed = linked_files(files)
        manifest.written = {
            name: record for name, record in manifest.written.items() if name in files or name in listed
        }


def _topic_record(
    manifest: Manifest, name: str, data: bytes, served: Mapping[str | None, File]
) -> Record | None:
    """Return a record of the file as it was stamped, unless the manifest has that one."""
    stamp, known = Stamp.parse(front_matter.parse(decode(data)).text(_FIELD)), manifest.written.get(name)
    if stamp is None or stamp.owner != owner_of(manifest.family, manifest.subject, name):
        return None
    if stamp.memory == _NO_MEMORY:
        return record_of(name, data) if wording_hash(wording_of(decode(data))) == stamp.wording else None
    if known and (known.memory, known.version) == (stamp.memory, stamp.version):
        return None
    home = served.get(stamp.memory) or manifest
    return Record(
        fingerprint="",
        memory=stamp.memory,
        version=stamp.version,
        family=home.family,
        subject=home.subject,
        wording=stamp.wording,
    )


def _index_record(manifest: Manifest, name: str, data: bytes) -> Record | None:
    """Return a record of the lines that sync wrote, if it wrote them for another state."""
    text, known = decode(data), manifest.written.get(name)
    preamble = _PREAMBLE_LINE.search(text)
    if preamble is None or (known and set(record_of(name, preamble[0].encode()).lines) <= set(known.lines)):
        return None
    # Release 0.2.0 wrote no stamp.
    if preamble[1] != owner_of(manifest.family, manifest.subject, name) and (preamble[1] or not known):
        return None
    own = [preamble[0], *filter(_OWN_LINE.fullmatch, text.splitlines())]
    return record_of(name, "\n".join(own).encode())
