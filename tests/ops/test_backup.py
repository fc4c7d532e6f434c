import json
import zipfile
from datetime import date

import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import connection

from memoryreview.ingest import uploads
from memoryreview.models import Family, Project, Receipt, Spend, Vector
from memoryreview.ops import archive, backups
from tests.evidence.replay.agents import follows_the_rule
from tests.world import World

pytestmark = pytest.mark.django_db(transaction=True)


def tables():
    models = apps.get_app_config("memoryreview").get_models(include_auto_created=True)
    return {model.__name__: list(model.objects.order_by("pk").values()) for model in models}


def wipe():
    call_command("flush", interactive=False)


def rewritten(path, changes):
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(path.with_name("changed.zip"), "w") as new:
        for name in old.namelist():
            if change := changes.get(name, lambda data: data):
                new.writestr(name, change(old.read(name)))
    return new.filename


@pytest.fixture
def backed_up(cli, tmp_path):
    World().memory()
    cli("backup", path := tmp_path / "backup.zip")
    return path


def test_every_row_comes_back_and_work_goes_on(cli, tmp_path):
    world = World()
    world.episode(task="Zoë 周末", score=0.1, metadata={"z": 1.0, "a": [None, 1e-7]})
    world.admin.post("/erasures", {"episode": world.episode()["id"]})
    world.replayable(10)
    proposal = world.propose()
    world.play(follows_the_rule)
    world.decide(proposal)
    world.episode(receipt=world.recall()["receipt"])
    Vector.objects.create(owner="ver_1", project=world.project, embedder="e", numbers=bytes(range(256)))
    uploads.receive([("a.bin", bytes(range(256)))], {}, actor=world.reviewer.actor)
    Spend.objects.create(family=Family.objects.get(), day=date(2026, 1, 2))
    before = tables()
    cli("backup", tmp_path / "backup.zip")
    wipe()
    assert "default: OK." in cli("restore", tmp_path / "backup.zip").stdout
    assert tables() == before
    world.memory("Ask for the receipt.")
    assert len(world.served()) == 2 and World("other").fault() is world.fault() is None


def test_a_backup_without_its_links_gets_them_back_from_the_receipts(cli, tmp_path, settings):
    """As the first release wrote them."""
    world = World()
    world.memory()
    world.episode(subject="kim", receipt=world.recall()["receipt"])
    world.admin.post("/erasures", {"subject": "kim"})
    world.memory("Ask for the receipt.")
    episode = world.episode(receipt=world.recall()["receipt"])["id"]
    cli("backup", path := tmp_path / "backup.zip")
    wipe()
    settings.SECRET_KEY = "Another machine's."
    old = rewritten(path, {"receipt_versions.jsonl": None, "trace_episodes.jsonl": None})
    assert "default: OK." in cli("restore", old).stdout
    assert Receipt.objects.get(episodes=episode).versions.count() == 2
    Receipt.versions.through.objects.all().delete()
    assert "has lost its versions" in world.fault()


def test_nothing_is_overwritten(cli, backed_up, tmp_path):
    before = tables()
    assert "in use" in cli("restore", backed_up, status=1).stderr and tables() == before
    (other := tmp_path / "notes.txt").write_text("Mine.")
    assert "left alone" in cli("backup", other, status=1).stderr and other.read_text() == "Mine."
    cli("backup", backed_up)


def test_a_bad_file_is_named_and_loads_nothing(cli, backed_up, tmp_path):
    wipe()
    (cut := tmp_path / "cut.zip").write_bytes(backed_up.read_bytes()[:-100])
    assert "not a whole file" in cli("restore", cut, status=1).stderr
    assert "No such file" in cli("restore", tmp_path / "missing", status=1).stderr
    damaged = rewritten(backed_up, {"version.jsonl": lambda data: data[:-9]})
    assert "damaged" in cli("restore", damaged, status=1).stderr
    newer = json.dumps({"format": 1, "migration": "9999_later"})
    later = rewritten(backed_up, {"memoryreview-backup.json": lambda data: newer})
    assert "newer release" in cli("restore", later, status=1).stderr
    assert not Project.objects.exists()


def test_a_backup_that_was_edited_fails_its_verification(cli, backed_up):
    wipe()
    edited = rewritten(backed_up, {"version.jsonl": lambda data: data.replace(b"voucher", b"coupon")})
    assert "FAILED" in cli("restore", edited, status=1).stdout


@pytest.mark.postgres
def test_the_copy_before_a_migration_can_be_restored(settings, tmp_path):
    settings.HOME = tmp_path
    World().memory()
    before = tables()
    backups.make_automatic()
    wipe()
    archive.restore(*backups.automatic())
    assert tables() == before


def test_an_upgrade_that_keeps_failing_keeps_the_copy_from_before_it(settings, tmp_path, monkeypatch):
    settings.HOME = tmp_path
    for migration in ["0001_initial", *["0002_episode_search"] * 4]:
        monkeypatch.setattr(archive, "last_migration", lambda: migration)  # noqa: B023
        monkeypatch.setattr(archive, "write_to", lambda file: 0)
        backups.make_automatic()
    assert [path.stem[-4:] for path in backups.automatic()] == ["0001", "0002"]


@pytest.mark.postgres
def test_the_search_index_is_made_with_an_extension_that_lives_in_another_schema():
    call_command("migrate", "memoryreview", "0001", verbosity=0)
    connection.cursor().execute("CREATE SCHEMA elsewhere; ALTER EXTENSION pg_trgm SET SCHEMA elsewhere")
    try:
        call_command("migrate", verbosity=0)
        indexes = connection.introspection.get_constraints(connection.cursor(), "memoryreview_episode")
    finally:
        connection.cursor().execute("ALTER EXTENSION pg_trgm SET SCHEMA public; DROP SCHEMA elsewhere")
    assert "memoryreview_episode_trigrams" in indexes
