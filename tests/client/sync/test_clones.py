"""A memory folder that is kept in git."""

import json
import shutil

import pytest

from memoryreview.client.sync.changes import record_of
from memoryreview.client.sync.clones import unstamped
from memoryreview.client.sync.disk import fingerprint
from tests.adapters.helpers import waiting
from tests.client.sync.helpers import append, change, check_out, queue, snapshot

MANIFEST = ".memoryreview.json"


def pages(folder):
    return {name: data for name, data in snapshot(folder).items() if name != MANIFEST}


@pytest.mark.parametrize("ignored", [[], [MANIFEST]], ids=["committed", "ignored"])
def test_another_approved_state_is_only_out_of_date(sync, world, folder, ignored):
    moved, gone, _ = [world.memory(f"Rule {name}.", path=f"{name}.md") for name in "abc"]
    sync()
    old = snapshot(folder)
    world.edit(moved, text="Newer.")
    world.act(gone, "revert")
    world.memory("Rule d.", path="d.md")
    sync()
    new = pages(folder)
    for is_fresh_clone in (False, True):
        if is_fresh_clone:
            shutil.rmtree(folder)
        check_out(folder, old, ignored=ignored)
        before = snapshot(folder)
        assert "'a.md' is out of date" in sync("--check", status=1) and snapshot(folder) == before
        sync()
        assert pages(folder) == new and not waiting(world)
    check_out(folder, {}, ignored=ignored)
    sync()
    assert "Up to date" in sync("--check") and not waiting(world)
    check_out(folder, old, ignored=ignored)
    change(folder / "c.md", "\nRule c.", "\nMine.")
    append(folder / "MEMORY.md", "Use uv.\n")
    sync()
    assert queue(world) == [("add", "Use uv."), ("update", "Mine.")]


def test_a_teammates_newer_state_proposes_nothing(sync, world, folder, tmp_path):
    memory = world.memory("One.", path="a.md")
    sync()
    memory = world.edit(memory, text="Two.")
    world.memory("Three.", path="b.md")
    sync(to=tmp_path / "theirs")
    world.edit(memory, text="Four.")
    check_out(folder, snapshot(tmp_path / "theirs"), ignored=[MANIFEST])
    assert sync() == "Memories: 2. Proposed: 0.\n" and b"Four." in pages(folder)["a.md"]


def test_a_folder_with_no_stamps_goes_by_its_manifest(sync, world, folder):
    """As release 0.2.0 wrote it."""
    world.memory("One.", path="a.md"), world.memory("Two.", path="b.md")
    assert "is missing" in sync("--check", status=1) and not folder.exists()
    sync()
    manifest = json.loads((folder / MANIFEST).read_text())
    for name, stamped in pages(folder).items():
        (folder / name).write_bytes(data := unstamped(stamped).encode())
        assert data != stamped
        manifest["written"][name] |= {"fingerprint": fingerprint(data), "lines": record_of(name, data).lines}
    (folder / MANIFEST).write_text(json.dumps(manifest))
    assert "Up to date" in sync("--check")
    change(folder / "a.md", "\nOne.", "\nMine.")
    (folder / "b.md").unlink()
    sync()
    assert queue(world) == [("retire", "Two."), ("update", "Mine.")]
