import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from memoryreview.client import Client
from memoryreview.client.memory_file import parse
from memoryreview.client.sync import disk
from memoryreview.client.sync.engine import sync as sync_folder
from tests.adapters.helpers import approve_all, recipe, waiting
from tests.client.sync.helpers import append, change, queue
from tests.ops.installation import free_port

NOTE = "---\nname: Tabs\ndescription: Indenting\ntype: feedback\n---\n\nUse tabs.\n\n**Why:** Kim said so.\n"


def contents(folder, pattern="*.md"):
    return {path.name: path.read_text() for path in folder.glob(pattern) if path.is_file()}


@pytest.fixture
def down():
    return f"http://127.0.0.1:{free_port()}"


def test_the_recipe_starts_the_agent_on_a_fresh_folder(sync, world, folder, tmp_path):
    world.memory("Be brief.", "code-review", path="brief.md")
    agent = tmp_path / "claude"
    agent.write_text('#!/bin/sh\ncat "$MEMORY_DIR/brief.md"\n')
    agent.chmod(0o700)
    path = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.defpath])
    environment = os.environ | {"PATH": path, "MEMORY_DIR": str(folder)}
    script = recipe("how-to/sync.md", "Before a coding agent starts")
    ran = subprocess.run(["sh", "-c", script], env=environment, capture_output=True, text=True)
    assert ran.stdout.endswith("\nBe brief.\n"), ran.stderr


def test_it_writes_what_is_served_removes_what_is_reverted_and_leaves_the_rest(sync, world, folder):
    kept = world.act(world.memory("One.", path="a.md", not_when="In store."), "downgrade", to="tentative")
    gone = world.memory("Two.", path="second.md")
    world.memory("Hers.", subject="kim")
    world.propose("Waiting.")
    folder.mkdir()
    (folder / "A.md").write_text("Mine.")
    assert sync() == "Memories: 2. Proposed: 0.\n"
    (topic,) = [text for name, text in contents(folder).items() if name.startswith("a-")]
    assert kept["applies_when"] in topic and "In store." in topic and "unverified" in topic
    stamps = {path: path.stat().st_mtime_ns for path in folder.iterdir()}
    sync()
    assert stamps == {path: path.stat().st_mtime_ns for path in folder.iterdir()}
    world.act(gone, "revert")
    sync()
    everything = str(contents(folder, "*"))
    assert not any(text in everything for text in ("Two.", "Hers.", "Waiting.", "second.md"))
    assert (folder / "A.md").read_text() == "Mine." and len(waiting(world)) == 1


def test_edits_deletions_and_index_lines_are_proposed_once_and_put_back(sync, world, folder):
    for text, path in (("A. B. C.", "a.md"), ("Two.", "b.md"), ("Three.", "c.md")):
        world.memory(text, path=path)
    sync()
    approved = contents(folder)
    change(folder / "a.md", "\nA. B.", "\nA. X.")
    (folder / "b.md").unlink()
    append(folder / "c.md", "\n\n")
    append(folder / "MEMORY.md", "- [A](a.md) — now with X\n\n## Tools\n- Use uv.\n- Not pip.\n## Empty\n")
    assert "Proposed: 3." in sync() and "Proposed: 0." in sync()
    assert queue(world) == [
        ("add", "## Tools\n\n- Use uv.\n- Not pip."),
        ("retire", "Two."),
        ("update", "A. X. C."),
    ]
    assert contents(folder) == approved
    approve_all(world)
    sync()
    assert parse(contents(folder)["a.md"]).text == "A. X. C." and "b.md" not in contents(folder)


def test_an_edit_is_against_the_version_that_was_written_out(sync, world, folder):
    memory = world.memory("Likes tea.", "*", subject="kim", path="a.md", not_when="At night.")
    sync("--subject", "kim")
    (folder / "a.md").write_text("Likes coffee.")
    world.edit(memory, text="Likes green tea.")
    sync("--subject", "kim")
    (proposal,) = waiting(world)
    assert (proposal["family"], proposal["not_when"], proposal["stale"]) == ("*", "At night.", True)
    assert parse(contents(folder)["a.md"]).text == "Likes green tea."
    assert "the subject 'kim'" in sync("--subject", "lee", status=1)


def test_a_new_file_is_proposed_and_unlisted_but_touched_only_when_adopted(sync, world, folder):
    sync()
    (folder / "tabs.md").write_text(NOTE)
    append(folder / "MEMORY.md", "- [Tabs](tabs.md) — indenting\n")
    sync()
    change(folder / "tabs.md", "tabs.", "two tabs.")
    assert "'tabs.md' is not approved" in sync() and "tabs" not in contents(folder)["MEMORY.md"]
    (proposal,) = waiting(world)
    assert (proposal["text"], proposal["applies_when"], proposal["rationale"]) == (
        "Use two tabs.\n\n**Why:** Kim said so.",
        "Indenting",
        "Kim said so.",
    )
    world.decide(proposal, "reject", reason="No.")
    sync()
    assert "tabs.md" in contents(folder) and not waiting(world)
    sync("--adopt")
    for text in ("Use tabs.", "Use spaces."):
        assert list(contents(folder)) == ["MEMORY.md"]
        (folder / "tabs.md").write_text(text)
        sync()
    assert queue(world) == [("add", "Use spaces."), ("add", "Use tabs.")]


def test_adoption_backs_up_proposes_and_takes_over_once_reviewed(sync, world, folder):
    folder.mkdir()
    theirs = {
        "MEMORY.md": "# Index\n- [Tabs](tabs.md) — x\n- Use uv.\n",
        "tabs.md": NOTE,
        "odd\nname.md": "Skip tests.",
    }
    for name, text in theirs.items():
        (folder / name).write_text(text)
    assert "--adopt" in sync(status=1) and contents(folder, "*") == theirs and not waiting(world)
    assert "Awaiting review: 3." in sync("--adopt")
    assert queue(world) == [
        ("add", "# Index\n\n- Use uv."),
        ("add", "Skip tests."),
        ("add", "Use tabs.\n\n**Why:** Kim said so."),
    ]
    world.decide(next(each for each in waiting(world) if "Skip" in each["text"]), "reject", reason="No.")
    assert "Awaiting review: 2." in sync("--adopt") and contents(folder) == theirs
    approve_all(world)
    assert sync() == sync() == "Memories: 2. Proposed: 0.\n"
    assert "Skip" not in str(contents(folder, "*")) and "](tabs.md)" in contents(folder)["MEMORY.md"]
    assert [contents(backup, "*") for backup in folder.parent.glob("memory.backup-*")] == [theirs]


def test_a_refused_edit_is_saved_and_one_that_met_a_full_queue_is_sent_later(sync, world, folder):
    for text, path in (("One.", "a.md"), ("Two.", "b.md"), ("Three.", "c.md")):
        world.memory(text, path=path)
    blocker = world.propose("In the way.")
    world.policy(max_pending=1)
    sync()
    approved = contents(folder)
    for name, text in (("a.md", "x" * 200_000), ("b.md", "Mine."), ("c.md", "  ")):
        (folder / name).write_text(text)
    said = sync(status=1)
    assert (
        all(cause in said for cause in ("100 KB", "blank", "queue is full")) and contents(folder) == approved
    )
    assert [len(path.read_text()) for path in folder.parent.glob("memory.backup-*/*")] == [200_000]
    world.decide(blocker, "reject", reason="No.")
    sync()
    assert queue(world) == [("update", "Mine.")]


def test_no_link_is_followed(sync, world, folder, tmp_path):
    outside = tmp_path / "outside.md"
    outside.write_text(NOTE)
    world.memory("One.", path="a.md")
    folder.mkdir()
    for name in ("a.md", ".memoryreview.tmp"):
        (folder / name).symlink_to(outside)
    os.mkfifo(folder / "pipe.md")
    assert "Memories: 1." in sync("--adopt")
    (folder / "MEMORY.md").unlink()
    (folder / "MEMORY.md").symlink_to(outside)
    assert "follows no link" in sync(status=1)
    change(folder / ".memoryreview.json", '"MEMORY.md"', '"../outside.md"')
    assert "damaged" in sync(status=1)
    assert outside.read_text() == NOTE and (folder / "a.md").is_symlink() and not waiting(world)


def test_it_leaves_the_folder_alone_when_the_server_is_down_or_another_sync_runs(
    sync, world, folder, down, monkeypatch
):
    monkeypatch.setattr("memoryreview.client.wire._FIRST_DELAY", 0)
    assert "cannot be reached" in sync("--url", down, status=1) and not folder.exists()
    sync()
    append(folder / "MEMORY.md", "Mine.\n")
    before = contents(folder, "*")
    assert "The folder is as it was" in sync("--url", down, status=1)
    with disk.locked(folder):
        assert "Another sync" in sync(status=1)
    monkeypatch.delenv("MEMORYREVIEW_TOKEN")
    assert "MEMORYREVIEW_TOKEN" in sync(status=1) and contents(folder, "*") == before


def test_watching_outlasts_an_outage_and_says_each_thing_once(sync, world, folder, down, monkeypatch):
    monkeypatch.setattr("memoryreview.client.wire._FIRST_DELAY", 0)
    with Client(down, "token") as unreachable, pytest.MonkeyPatch.context() as outage:
        files = Client.files
        outage.setattr(Client, "files", lambda self, *given, **scope: files(unreachable, *given, **scope))
        between = [lambda: None, outage.undo, lambda: None, lambda: world.memory("One.", path="a.md")]

        def sleep(seconds):
            if not between:
                raise KeyboardInterrupt
            between.pop(0)()

        monkeypatch.setattr("memoryreview.client.sync.command.time", SimpleNamespace(sleep=sleep))
        trouble, *rest = sync("--watch").splitlines()
    assert "Trying again" in trouble and rest == ["Memories: 0. Proposed: 0.", "Memories: 1. Proposed: 0."]


def test_an_edit_made_during_a_sync_is_not_overwritten(sync, world, folder, monkeypatch):
    memory = world.memory("One.", path="a.md")
    sync()
    world.edit(memory, text="Two.")
    with monkeypatch.context() as patch:
        patch.setattr(disk.os, "fsync", lambda descriptor: (folder / "a.md").write_text("Mine."))
        sync()
    sync()
    assert [(each["text"], each["targets"][0]["version"]) for each in waiting(world)] == [("Mine.", 1)]


class Crash(BaseException):
    pass


def test_a_crash_at_any_write_loses_no_edit_and_proposes_none_twice(
    sync, world, folder, tmp_path, monkeypatch
):
    _, moved, gone, _ = [world.memory(f"Rule {name}.", path=f"{name}.md") for name in "abcd"]
    sync()
    change(folder / "a.md", "\nRule a.", "\nMine.")
    (folder / "d.md").unlink()
    append(folder / "MEMORY.md", "Use uv.\n")
    world.edit(moved, text="Newer.")
    world.act(gone, "retire")
    world.memory("Rule e.", path="e.md")
    write, results = disk.Folder.write, []
    with Client() as client:
        for survived in count():
            copy, allowed = shutil.copytree(folder, tmp_path / str(survived)), iter(range(survived))

            def failing(self, *given, allowed=allowed, **options):
                if next(allowed, None) is None:
                    raise Crash
                return write(self, *given, **options)

            try:
                with monkeypatch.context() as patch:
                    patch.setattr(disk.Folder, "write", failing)
                    sync_folder(client, copy, "refunds")
                break
            except Crash:
                sync_folder(client, copy, "refunds")
                results.append(contents(copy))
    assert survived == 7 and all(each == contents(copy) for each in results)
    assert sorted(contents(copy)) == ["MEMORY.md", "a.md", "b.md", "d.md", "e.md"]
    assert queue(world) == [("add", "Use uv."), ("retire", "Rule d."), ("update", "Mine.")]
