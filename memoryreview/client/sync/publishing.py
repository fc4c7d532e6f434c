"""Makes the folder hold the approved memory."""

from collections.abc import Set

from memoryreview.client import File
from memoryreview.client.memory_folder import FolderEntry, name_files, render
from memoryreview.client.sync import manifest as manifests
from memoryreview.client.sync.changes import Files, record_of
from memoryreview.client.sync.disk import Folder
from memoryreview.client.sync.manifest import Manifest, Record


def publish(
    folder: Folder, manifest: Manifest, found: Files, approved: list[File], given_up: Set[str]
) -> bool:
    """Returns whether anything changed. Only files that still hold what was `found` are touched.

    `given_up` are files that sync did not write, and may remove.
    """
    ours = (manifest.written.keys() | given_up) & found.keys()
    texts, planned = _plan(approved, taken=set(folder.names()) - ours)
    writes = {name: data for name, data in texts.items() if found.get(name) != data}
    removals = sorted(ours - texts.keys())
    manifest.planned = planned
    if writes or removals:
        manifests.save(folder, manifest)
    # Removals come first: where case is ignored, an old name may be a new one's.
    for name in removals:
        folder.remove(name, over=found[name])
    for name, data in writes.items():
        folder.write(name, data, over=found.get(name) if name in ours else None)
    return bool(writes or removals)


def _plan(approved: list[File], *, taken: Set[str]) -> tuple[dict[str, bytes], dict[str, Record]]:
    files = {_id(file): file for file in sorted(approved, key=_importance)}
    entries = list(map(_entry, files.values()))
    texts = {name: text.encode() for name, text in render(entries, taken=taken).items()}
    sources = {name: files[entry.id] for name, entry in name_files(entries, taken=taken).items()}
    return texts, {name: _record(name, data, sources.get(name)) for name, data in texts.items()}


def _importance(file: File) -> tuple[bool, bool, bool, float, str]:
    """What the index lists first, when it cannot list everything."""
    return (
        file.state == "example",
        file.status != "active",
        not file.subject,
        -(file.confidence or 0),
        file.path,
    )


def _id(file: File) -> str:
    return file.path if file.state == "example" else file.memory or file.path


def _entry(file: File) -> FolderEntry:
    return FolderEntry(
        id=_id(file),
        text=file.text,
        kind=file.kind,
        applies_when=file.applies_when,
        not_when=file.not_when,
        invalid_if=file.invalid_if,
        unverified=file.status == "tentative",
        path=file.path,
        title="A past episode" if file.state == "example" else None,
    )


def _record(name: str, data: bytes, file: File | None) -> Record:
    if file is None or file.state == "example":
        return record_of(name, data)
    return record_of(
        name, data, memory=file.memory, version=file.version, family=file.family, subject=file.subject
    )
