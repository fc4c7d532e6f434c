import shutil
import zipfile
from pathlib import Path

import pytest
from django.conf import settings
from django.db import connection

from memoryreview import tasks
from memoryreview.erasure import leftovers
from memoryreview.ops import backups
from tests.erasure.test_erasing import MARKER, erase, plant, tables_holding
from tests.world import World, work

pytestmark = pytest.mark.django_db(transaction=True)


def unpacked(path):
    if path.suffix != ".zip":
        return path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def files_holding(text):
    files = (path for path in Path(settings.HOME).rglob("*") if path.is_file())
    return [path.name for path in files if text.encode() in unpacked(path).lower()]


@pytest.fixture
def planted():
    world = World()
    plant(world, MARKER)
    for n in range(30):
        # Rows that grow and split pages, which is what leaves stale copies behind.
        episode = world.episode(subject=MARKER if n % 2 else None, task=f"{MARKER if n % 2 else n} " * 40)
        world.agent.post(f"/episodes/{episode['id']}/feedback", {"feedback": "more " * 30})
    backups.make_automatic()
    yield world
    shutil.rmtree(settings.HOME / "backups", ignore_errors=True)
    assert world.fault() is None


def test_no_byte_of_the_data_folder_keeps_it(planted):
    (old,) = backups.automatic()
    assert old.name in files_holding(MARKER)
    assert (len(files_holding(MARKER)) >= 2) == (connection.vendor == "sqlite")
    preview = planted.browser("admin").post("/p/default/settings/erasure", {"subject": MARKER})
    assert "replaced by a fresh one" in preview.text
    counts = erase(planted, subject=MARKER)
    assert (counts["backups"], counts["files_pending"]) == (1, False)
    assert files_holding(MARKER) == [] and tables_holding(MARKER) == []
    assert len(backups.automatic()) == 1 and not old.exists()


def test_the_sweep_finishes_what_a_crash_left_undone(planted, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("memoryreview.erasure.leftovers.scrub_files", lambda: None)
        assert erase(planted, subject=MARKER)["files_pending"]
    tasks.run_sweeps()
    work()
    assert files_holding(MARKER) == [] and not erase(planted, subject=MARKER)["files_pending"]


def test_a_second_scrub_leaves_the_first_to_finish(planted, monkeypatch):
    make, calls = backups.make_automatic, []

    def overtaken():
        calls.append(leftovers.scrub_pending())
        leftovers.scrub_files()
        make()

    monkeypatch.setattr(backups, "replace_automatic", overtaken)
    assert not erase(planted, subject=MARKER)["files_pending"] and calls == [True]
