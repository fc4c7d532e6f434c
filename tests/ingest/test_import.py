import gzip
import json

import pytest
from django.db import OperationalError

from memoryreview.core.episodes import recorder
from memoryreview.ingest import import_records
from memoryreview.models import Episode, Event, Project, Proposal


def episode(number, **fields):
    return {"key": f"run-{number}", "family": "refunds", "task": f"Refund order {number}"} | fields


def proposal(text, *sources, **fields):
    return {"type": "proposal", "family": "refunds", "text": text, "sources": list(sources)} | fields


def summary(**counts):
    return {"episodes": 0, "proposals": 0, "cases": 0, "skipped": 0, "errors": []} | counts


SAMPLE = [episode(1), proposal("Use a voucher.", "run-1"), episode(2, type="episode")]


@pytest.fixture
def write(tmp_path):
    def write(records, name="runs.jsonl"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return path

    return write


@pytest.fixture
def load(cli):
    return lambda *arguments, status=0: json.loads(cli("import", "--json", *arguments, status=status).stdout)


def test_the_result_goes_to_stdout_and_progress_to_stderr(cli, world, write):
    result = cli("import", write(SAMPLE, "[red]runs.jsonl"))
    assert result.stdout == "Added 2 episodes and 1 proposal.\n"
    assert "Checking [red]runs.jsonl" in result.stderr
    assert "Saving" in result.stderr
    (filed,) = world.reviewer.get("/proposals")["items"]
    assert (filed["text"], filed["state"]) == ("Use a voucher.", "pending")
    assert world.served() == []


def test_a_missing_project_is_made_and_shares_nothing(load, write):
    for name in ("default", "shop"):
        assert load(write(SAMPLE), "--project", name) == summary(episodes=2, proposals=1)
        assert Episode.objects.filter(project__name=name).count() == 2


def test_a_dry_run_counts_as_the_real_one_does_and_leaves_nothing(load, write):
    keyless = episode(3, key=None)
    path = write([*SAMPLE, episode(1), keyless, keyless, proposal("use a  VOUCHER.", "run-2")])
    counts = summary(episodes=3, proposals=1, skipped=3)
    assert load(path, "--dry-run") == counts
    assert not Project.objects.exists()
    assert load(path) == counts
    assert load(path, "--dry-run") == summary(skipped=7)


def test_family_serves_only_records_that_name_none(load, write):
    load(write([episode(1), {"key": "run-2", "task": "Where is it?"}]), "--family", "delivery")
    assert dict(Episode.objects.values_list("key", "family__name")) == {
        "run-1": "refunds",
        "run-2": "delivery",
    }


@pytest.mark.parametrize("keyed", [True, False])
def test_a_second_import_adds_nothing_even_after_review(load, world, write, keyed):
    texts = ["Approve", "Edit", "Downgrade", "Reject", "Wait"]
    ready = {"applies_when": "Always.", "confidence": 0.5}
    lessons = [proposal(text, "run-1", key=text if keyed else None, **ready) for text in texts]
    path = write([episode(1), episode(2, key=None), *lessons])
    load(path)
    filed = {each["text"]: each for each in world.reviewer.get("/proposals")["items"]}
    world.decide(filed["Approve"])
    world.decide(filed["Edit"], edits={"text": "Other words."})
    world.decide(filed["Downgrade"], "downgrade", to="episodes")
    world.decide(filed["Reject"], "reject", reason="No.")
    seq = world.seq
    assert load(path) == summary(skipped=7)
    assert world.seq == seq


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (episode(9, outcome="won"), "outcome"),
        (episode(1, task="Other content"), "key"),
        (proposal("Cites what comes later.", "run-later"), "sources.0"),
        (proposal("New.", "run-1", op="update", targets=[{"memory": "gone", "version": 1}]), "targets.0"),
    ],
)
def test_one_bad_record_stops_the_whole_file(cli, write, monkeypatch, bad, cause):
    monkeypatch.setattr("memoryreview.lib.limits.BATCH_ITEMS", 2)
    path = write([*map(episode, range(150)), bad, episode("later")])
    result = cli("import", path, status=1)
    assert f"{path}, line 151: {cause}" in result.stderr
    assert result.stderr.endswith("Nothing was imported.\n")
    assert result.stdout == ""
    assert not Project.objects.exists()


def test_a_stored_key_with_other_content_stops_every_file(load, write):
    load(write([episode(1)]))
    answer = load(write([episode(2)], "good.jsonl"), write([episode(1, task="New")], "bad.jsonl"), status=1)
    (error,) = answer["errors"]
    assert "bad.jsonl, line 1: key" in error
    assert answer == summary(errors=[error])
    assert Episode.objects.count() == 1


def test_a_file_of_faults_gives_a_bounded_list(load, write):
    assert len(load(write([{"key": "k"}] * 350), status=1)["errors"]) == import_records.MAX_ERRORS


@pytest.mark.parametrize("interruption", [KeyboardInterrupt(), OperationalError("The disk is full.")])
def test_an_interrupted_import_says_what_it_saved_and_resumes(load, world, write, monkeypatch, interruption):
    path = write([*map(episode, range(1001)), proposal("Use a voucher.", "run-1000")])
    real_save = recorder.insert_many

    def save_one_batch(rows):
        if Episode.objects.exists():
            real_save(rows)
            raise interruption
        real_save(rows)

    with monkeypatch.context() as patch:
        patch.setattr(recorder, "insert_many", save_one_batch)
        answer = load(path, status=1)
    assert answer["episodes"] == Episode.objects.count() == 1000
    assert "Run the same command again" in answer["errors"][0]
    assert load(path) == summary(episodes=1, proposals=1, skipped=1000)
    assert Event.objects.filter(action="episode.recorded").count() == 1001


def test_a_folder_is_read_in_order_and_says_what_it_ignored(cli, write, tmp_path):
    write([episode(1)], "a.JSONL")
    write([episode(2)], "b/deeper.ndjson")
    write([proposal("Use a voucher.", "run-1", "run-2")], "c.json")
    others = [
        write([episode(3)], ".hidden.jsonl"),
        write([{"name": "app"}], "package.json"),
        write([7], "a.txt"),
        write([7, 8], "prices.csv"),
    ]
    (tmp_path / "loop").symlink_to(tmp_path)
    result = cli("import", tmp_path)
    assert (Episode.objects.count(), Proposal.objects.count()) == (2, 1)
    for path in [*others, tmp_path / "loop"]:
        assert f"Ignored {path}: " in result.stderr


@pytest.mark.parametrize(
    ("encoding", "name", "task"),
    [
        ("cp1250", "Windows-1250", "Zwróć pieniądze za zamówienie"),
        ("cp1252", "Windows-1252", "Rückerstattung über 20 € für Müller"),
        ("cp1254", "Windows-1254", "Teslimat adresini değiştirin lütfen"),
        ("gbk", "GB18030", "请退还我的订单"),
        ("utf-16", "UTF-16", "Größe der Schuhe ändern"),
        ("utf-16-le", "utf-16-le", "Größe der Schuhe ändern"),
    ],
)
def test_the_summary_names_a_detected_encoding(cli, tmp_path, encoding, name, task):
    (path := tmp_path / "runs.csv").write_bytes(f"task;outcome\r\n{task};success\r\n".encode(encoding))
    result = cli("import", path, "--family", "refunds")
    assert f"Read 1 file as a table, in {name}." in result.stderr
    assert Episode.objects.get().task == task


def test_a_folder_with_nothing_to_import_fails(load, tmp_path):
    assert load(tmp_path, status=1)["errors"] == [f"{tmp_path}: This folder holds no file to import."]


def test_a_gzip_file_is_unpacked(load, write, tmp_path):
    (tmp_path / "runs.jsonl.gz").write_bytes(gzip.compress(write(SAMPLE).read_bytes()))
    assert load(tmp_path / "runs.jsonl.gz") == summary(episodes=2, proposals=1)


def test_an_empty_file_is_pointed_out(cli, write):
    assert "runs.jsonl: This file is empty." in cli("import", write([]), status=1).stderr
