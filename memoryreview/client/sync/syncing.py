"""One sync: propose what an agent changed, and only then put the approved text back."""

from dataclasses import dataclass, field
from pathlib import Path

from memoryreview import client as api
from memoryreview.client import Client, File, Proposal
from memoryreview.client.memory_folder import INDEX, is_index, same_name
from memoryreview.client.sync import changes, disk
from memoryreview.client.sync import manifest as manifests
from memoryreview.client.sync.changes import Files
from memoryreview.client.sync.manifest import Change, Manifest
from memoryreview.client.sync.publishing import publish
from memoryreview.lib.errors import Conflict
from memoryreview.lib.text.cleaning import clean, clean_name


@dataclass
class Report:
    # How many memories the folder holds, or None while it waits to be taken over.
    memories: int | None = None
    awaited: int = 0
    changed: bool = False
    backup: Path | None = None
    proposed: list[tuple[Change, Proposal]] = field(default_factory=list)
    # With the server's reason, and where the file's text was saved.
    refused: list[tuple[Change, str, Path | None]] = field(default_factory=list)
    unsent: int = 0
    # Memory files that sync did not write and may not touch.
    left: list[str] = field(default_factory=list)


def sync(
    client: Client, path: Path, family: str, *, subject: str | None = None, adopt: bool = False
) -> Report:
    family, subject = clean_name(family), subject and clean_name(subject)
    if not path.exists():
        # So that no folder is made if the server is down, or refuses.
        client.files(family, subject=subject)
        path.mkdir(parents=True, exist_ok=True)
    with disk.locked(path) as folder:
        return _Sync(client, folder, manifests.load(folder, family, subject)).run(adopt)


class _Sync:
    def __init__(self, client: Client, folder: disk.Folder, manifest: Manifest) -> None:
        self._client, self._folder, self._manifest = client, folder, manifest
        self._report = Report()

    def run(self, adopt: bool) -> Report:
        manifest, found = self._manifest, self._read()
        manifest.settle(found)
        self._require_index(found, adopt)
        approved = self._approved()
        if adopt and not manifest.adopted:
            self._adopt(found)
        elif manifests.NAME not in self._folder.names():
            # The keys of proposals come from it, and a retry after a crash must make the same ones.
            manifests.save(self._folder, manifest)
        was_adopting = manifest.awaited is not None
        self._propose(found, approved)
        if not self._awaits_review():
            # A review may have come since the list was fetched, by policy if by no one else.
            self._publish(found, self._approved() if self._report.proposed or was_adopting else approved)
        manifests.save(self._folder, manifest)
        return self._report

    def _read(self) -> Files:
        names = (name for name in self._folder.names() if name.endswith(".md") and name == clean(name))
        return {name: data for name in names if (data := self._folder.read(name)) is not None}

    def _approved(self) -> list[File]:
        return self._client.files(self._manifest.family, subject=self._manifest.subject)

    def _require_index(self, found: Files, adopt: bool) -> None:
        for name in self._folder.names():
            if not is_index(name) and same_name(name) != same_name(INDEX):
                continue
            where = self._folder.path / name
            if name not in found:
                raise Conflict(
                    f"{where} is not a plain Markdown file, and sync follows no link. Move it away."
                )
            if self._is_in_the_way(name) and not (adopt or self._manifest.adopted):
                raise Conflict(
                    f"{where} was not written by sync. Pass --adopt to back the folder up, propose its "
                    "contents, and take it over once they are reviewed."
                )

    def _is_in_the_way(self, name: str) -> bool:
        written = self._manifest.written
        return name not in written and (is_index(name) or INDEX not in written)

    def _adopt(self, found: Files) -> None:
        manifest = self._manifest
        manifest.adopted = True
        if changes.theirs(manifest, found):
            self._report.backup = self._folder.back_up()
            # A folder that is in use already must not wait: a revert has to reach it.
            manifest.awaited = None if manifest.written else []
        manifests.save(self._folder, manifest)

    def _propose(self, found: Files, approved: list[File]) -> None:
        manifest = self._manifest
        new = changes.find(manifest, found, {file.memory for file in approved})
        waiting, manifest.unsent = [each for each in manifest.unsent if each not in new] + new, []
        for change in waiting:
            self._send(change, found.get(change.name) if change in new else change.fields.get("text"))
        theirs = changes.theirs(manifest, found)
        manifest.proposed = {name: changes.record_of(name, found[name]) for name in theirs}
        manifest.recent = [change.name for change in new if not is_index(change.name)] or manifest.recent
        self._report.unsent = len(manifest.unsent)
        self._report.left = [] if manifest.adopted else theirs

    def _send(self, change: Change, original: bytes | str | None) -> None:
        call = self._client.propose if change.call == "propose" else self._client.write_file
        try:
            proposal = call(self._manifest.family, **change.fields)
        except api.TooMany:
            self._manifest.unsent.append(change)
        except (api.Invalid, api.Forbidden, api.Conflict) as error:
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
        except api.NotFound:
            return False

    def _publish(self, found: Files, approved: list[File]) -> None:
        manifest = self._manifest
        given_up = manifest.proposed.keys() if manifest.adopted else set()
        self._report.changed = publish(self._folder, manifest, found, approved, set(given_up))
        self._report.memories = len(approved)
        manifest.settle(self._read() if self._report.changed else found)
        if self._report.changed:
            manifest.next_round()
