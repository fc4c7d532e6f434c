"""Syncs a Claude Code memory folder: proposes what an agent changed, and then writes the approved memory."""

from collections.abc import Set
from pathlib import Path

from .. import errors
from ..clients import Client
from ..memory_folder import INDEX, FolderEntry, is_index, name_files, render, same_name
from ..results import File
from ..text import clean, clean_name
from . import clones
from .changes import Files, find_changes, foreign_files, record_of
from .disk import Folder, FolderError, locked
from .manifest import MANIFEST_NAME, Change, Manifest, Record, load_manifest, save_manifest
from .report import EDITED, MISSING, OUT_OF_DATE, Report


def sync(
    client: Client,
    path: Path,
    family: str,
    *,
    subject: str | None = None,
    adopt: bool = False,
    check: bool = False,
) -> Report:
    family, subject = clean_name(family), subject and clean_name(subject)
    if not path.exists():
        # Call the server first, so that no folder is created if it is down or refuses.
        approved = client.files(family, subject=subject)
        if check:
            return Report(memories=len(approved), drift={path.name: MISSING})
        path.mkdir(parents=True, exist_ok=True)
    with locked(path) as folder:
        one = _Sync(client, folder, load_manifest(folder, family, subject))
        return one.check(adopt) if check else one.run(adopt)


class _Sync:
    def __init__(self, client: Client, folder: Folder, manifest: Manifest) -> None:
        self._client, self._folder, self._manifest = client, folder, manifest
        self._report = Report()

    def run(self, adopt: bool) -> Report:
        manifest, (found, approved) = self._manifest, self._survey(adopt)
        if adopt and not manifest.adopted:
            self._adopt(found)
        elif MANIFEST_NAME not in self._folder.names():
            # Idempotency keys come from the manifest, and a retry after a crash must use the same keys.
            save_manifest(self._folder, manifest)
        was_adopting = manifest.awaited is not None
        self._propose(found, approved)
        if not self._awaits_review():
            # Fetch again after proposing: a reviewer or the policy may have approved something already.
            self._publish(found, self._approved() if self._report.proposed or was_adopting else approved)
        save_manifest(self._folder, manifest)
        return self._report

    def check(self, adopt: bool) -> Report:
        """Report how the folder differs from approved memory. The manifest changes only in this process."""
        manifest, (found, approved) = self._manifest, self._survey(adopt)
        manifest.adopted |= adopt
        foreign = foreign_files(manifest, found)
        ours = (manifest.written.keys() | set(foreign if manifest.adopted else ())) & found.keys()
        texts, _ = _plan(manifest, approved, taken=set(self._folder.names()) - ours)
        drift = dict.fromkeys(sorted(ours - texts.keys()), OUT_OF_DATE)
        for name, data in texts.items():
            if name not in found or clones.unstamped(found[name]) != clones.unstamped(data):
                drift[name] = OUT_OF_DATE if name in found else MISSING
        changes = find_changes(manifest, found, {file.memory for file in approved})
        drift |= {change.name: EDITED for change in changes if change.name in found}
        return Report(memories=len(approved), drift=drift | dict.fromkeys(foreign, "is not approved memory"))

    def _survey(self, adopt: bool) -> tuple[Files, list[File]]:
        """Read the folder and the approved memory, and bring the manifest up to date with the files."""
        found, approved = self._read(), self._approved()
        self._manifest.reconcile(found)
        clones.recognise(self._manifest, found, approved)
        self._check_index_files(found, adopt)
        return found, approved

    def _read(self) -> Files:
        names = (name for name in self._folder.names() if name.endswith(".md") and name == clean(name))
        return {name: data for name in names if (data := self._folder.read(name)) is not None}

    def _approved(self) -> list[File]:
        return self._client.files(self._manifest.family, subject=self._manifest.subject)

    def _check_index_files(self, found: Files, adopt: bool) -> None:
        for name in self._folder.names():
            if not is_index(name) and same_name(name) != same_name(INDEX):
                continue
            where = self._folder.path / name
            if name not in found:
                raise FolderError(
                    f"{where} is not a plain Markdown file, and sync follows no link. Move it away."
                )
            if self._is_foreign_index(name) and not (adopt or self._manifest.adopted):
                raise FolderError(
                    f"{where} was not written by sync. Pass --adopt to back the folder up, propose its "
                    "contents, and take it over once they are reviewed."
                )

    def _is_foreign_index(self, name: str) -> bool:
        written = self._manifest.written
        return name not in written and (is_index(name) or INDEX not in written)

    def _adopt(self, found: Files) -> None:
        manifest = self._manifest
        manifest.adopted = True
        if foreign_files(manifest, found):
            self._report.backup = self._folder.back_up()
            # A folder that sync already writes to must not wait for review, or it would miss reverts.
            manifest.awaited = None if manifest.written else []
        save_manifest(self._folder, manifest)

    def _propose(self, found: Files, approved: list[File]) -> None:
        manifest = self._manifest
        new = find_changes(manifest, found, {file.memory for file in approved})
        waiting, manifest.unsent = [each for each in manifest.unsent if each not in new] + new, []
        for change in waiting:
            self._send(change, found.get(change.name) if change in new else change.fields.get("text"))
        foreign = foreign_files(manifest, found)
        manifest.proposed = {name: record_of(name, found[name]) for name in foreign}
        manifest.recent = [change.name for change in new if not is_index(change.name)] or manifest.recent
        self._report.unsent = len(manifest.unsent)
        self._report.left = [] if manifest.adopted else foreign

    def _send(self, change: Change, original: bytes | str | None) -> None:
        call = self._client.propose if change.call == "propose" else self._client.write_file
        try:
            proposal = call(self._manifest.family, **change.fields)
        except errors.TooMany:
            self._manifest.unsent.append(change)
        except (errors.Invalid, errors.Forbidden, errors.Conflict) as error:
            data = original.encode() if isinstance(original, str) else original
            copy = self._folder.back_up_one(change.name, data) if data and data.strip() else None
            self._report.refused.append((change, str(error), copy))
        else:
            if proposal:
                self._report.proposed.append((change, proposal))

    def _awaits_review(self) -> bool:
        manifest = self._manifest
        if manifest.awaited is None:
            return False
        made = [proposal.id for _, proposal in self._report.proposed]
        waiting = list(filter(self._is_pending, dict.fromkeys(manifest.awaited + made)))
        self._report.awaited = len(waiting) + len(manifest.unsent)
        manifest.awaited = waiting if self._report.awaited else None
        return manifest.awaited is not None

    def _is_pending(self, proposal_id: str) -> bool:
        try:
            return self._client.proposal(proposal_id).state == "pending"
        except errors.NotFound:
            return False

    def _publish(self, found: Files, approved: list[File]) -> None:
        manifest = self._manifest
        removable = manifest.proposed.keys() if manifest.adopted else set()
        self._report.changed = _write_approved(self._folder, manifest, found, approved, set(removable))
        self._report.memories = len(approved)
        manifest.reconcile(self._read() if self._report.changed else found)
        if self._report.changed:
            manifest.next_round()


def _write_approved(
    folder: Folder, manifest: Manifest, found: Files, approved: list[File], removable: Set[str]
) -> bool:
    """Make the folder hold the approved memory, and return whether anything changed.

    A file is touched only if it still holds what was `found`. `removable` names files that sync did not
    write, but may remove.
    """
    ours = (manifest.written.keys() | removable) & found.keys()
    texts, planned = _plan(manifest, approved, taken=set(folder.names()) - ours)
    writes = {name: data for name, data in texts.items() if found.get(name) != data}
    removals = sorted(ours - texts.keys())
    manifest.planned = planned
    if writes or removals:
        save_manifest(folder, manifest)
    # Remove first: on a case-insensitive file system, an old name may equal a new one.
    for name in removals:
        folder.remove(name, expected=found[name])
    for name, data in writes.items():
        folder.write(name, data, expected=found.get(name) if name in ours else None)
    return bool(writes or removals)


def _plan(
    manifest: Manifest, approved: list[File], *, taken: Set[str]
) -> tuple[dict[str, bytes], dict[str, Record]]:
    files = {_entry_id(file): file for file in sorted(approved, key=_importance)}
    entries = list(map(_entry, files.values()))
    sources = {name: files[entry.id] for name, entry in name_files(entries, taken=taken).items()}
    stamped = clones.stamped(manifest, render(entries, taken=taken), sources)
    texts = {name: text.encode() for name, text in stamped.items()}
    return texts, {name: _record(name, data, sources.get(name)) for name, data in texts.items()}


def _importance(file: File) -> tuple[bool, bool, bool, float, str]:
    """Return the sort key that decides what the index lists first."""
    return (
        file.state == "example",
        file.status != "active",
        not file.subject,
        -(file.confidence or 0),
        file.path,
    )


def _entry_id(file: File) -> str:
    return file.path if file.state == "example" else file.memory or file.path


def _entry(file: File) -> FolderEntry:
    return FolderEntry(
        id=_entry_id(file),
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
