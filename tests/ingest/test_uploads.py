import io
import json
import zipfile
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from memoryreview.ingest import import_records, uploads
from memoryreview.ingest.archives import UnpackBudget
from memoryreview.ingest.reader import FileReader
from memoryreview.ingest.source import Options
from memoryreview.models import Episode, Upload, UploadedFile
from tests.erasure.test_erasing import MARKER, tables_holding


def lines(*tasks, **fields):
    return "".join(json.dumps({"task": task} | fields) + "\n" for task in tasks).encode()


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


class Page:
    def __init__(self, world, files, **fields):
        self.browser = world.browser("reviewer")
        sent = [SimpleUploadedFile(name, content) for name, content in files.items()]
        self.url = self.browser.post("/p/default/import", {"files": sent} | fields).url

    def work(self):
        uploads.run_queued(self.url.rpartition("/")[2])
        return self.browser.get(self.url).text

    def press(self, action, **fields):
        self.browser.post(self.url, {"action": action} | fields)
        return self


def test_files_are_previewed_then_imported_and_not_kept(world):
    page = Page(
        world,
        {"a.jsonl": lines("One"), "b.zip": zipped({"x/b.jsonl": lines("Two"), "x/logo.png": b"\x89PNG\0"})},
    )
    assert "Choose a family" in page.work()
    assert "Ready to import" in page.press("import", family="shop").work() and not Episode.objects.exists()
    preview = page.press("import", family="other").work()
    assert "b.zip/x/logo.png" in preview and "Two" in preview and not Episode.objects.exists()
    assert "Imported" in page.press("import", family="other").work()
    assert {(each.task, each.family.name, each.actor) for each in Episode.objects.all()} == {
        (task, "other", "user:default-reviewer") for task in ("One", "Two")
    }
    assert not UploadedFile.objects.exists() and world.browser("admin").get(page.url).status_code == 404


def test_a_lost_job_is_started_again_and_an_old_upload_is_deleted(world):
    page = Page(world, {"a.jsonl": lines("One")}, family="shop")
    Upload.objects.update(state="running", touched_at=timezone.now() - timedelta(minutes=5))
    uploads.sweep()
    assert "Ready to import" in page.work()
    Upload.objects.update(touched_at=timezone.now() - uploads.RETENTION)
    uploads.sweep()
    assert not UploadedFile.objects.exists()


def test_an_erasure_deletes_uploads_and_a_job_in_flight_writes_nothing_back(world, monkeypatch):
    page = Page(world, {"a.jsonl": lines(MARKER, subject="kim")}, family="shop")
    page.work()
    commit = import_records.commit

    def erase_first(*arguments, **options):
        assert world.admin.post("/erasures", {"subject": "kim"})["uploads"] == 1
        commit(*arguments, **options)

    monkeypatch.setattr(import_records, "commit", erase_first)
    assert "no such upload" in page.press("import", family="shop").work() and tables_holding(MARKER) == []


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"../out.jsonl": "{}"}, "outside its folder"),
        ({"/out.jsonl": "{}"}, "outside its folder"),
        ({"..\\out.jsonl": "{}"}, "outside its folder"),
        ({"a": "{}", "a/b": "{}"}, "twice"),
        ({"big.jsonl": " " * 3_000_000}, "more than 2 MB"),
        ({f"{n}.jsonl": "{}" for n in range(4)}, "more than 3 files"),
    ],
)
def test_a_zip_is_bounded_and_stays_in_its_folder(tmp_path, members, cause):
    (scratch := tmp_path / "scratch").mkdir()
    (path := tmp_path / "a.zip").write_bytes(zipped(members))
    (record,) = FileReader(Options("shop"), scratch, budget=UnpackBudget(2, 3)).records(path)
    assert cause in str(record.body) and not list(tmp_path.rglob("out.jsonl"))


def test_a_damaged_zip_is_named(tmp_path):
    (path := tmp_path / "a.zip").write_bytes(zipped({"a.jsonl": lines("One")})[:-30])
    (record,) = FileReader(Options("shop"), tmp_path).records(path)
    assert "damaged" in str(record.body)


def test_damage_inside_an_lzma_member_is_named(tmp_path):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("a.jsonl", lines(*map(str, range(300))))
    (path := tmp_path / "a.zip").write_bytes(data.getvalue()[:60] + b"\xff" * 20 + data.getvalue()[80:])
    (record,) = FileReader(Options("shop"), tmp_path).records(path)
    assert "damaged" in str(record.body)


@pytest.mark.parametrize("key", [None, "p-1"])
def test_a_file_that_the_command_imported_adds_nothing_from_the_page(world, cli, tmp_path, key):
    proposal = {"type": "proposal", "key": key, "family": "shop", "text": "Ask first.", "sources": ["run"]}
    data = lines("One", key="run", family="shop") + json.dumps(proposal).encode()
    (path := tmp_path / "a.jsonl").write_bytes(data)
    cli("import", path)
    page = Page(world, {"a.jsonl": data})
    page.work()
    page.press("import").work()
    assert (Upload.objects.get().report["skipped"], len(world.viewer.ids("/proposals"))) == (2, 1)
