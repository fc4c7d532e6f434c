"""A file that cannot be read rightly is refused, with what it looks like and what would work."""

import base64
import gzip
import io
import json
import re
import shlex
import sqlite3
import tarfile
import zipfile
from contextlib import closing

import pytest

from memoryreview.client.upload import FOLDER_COMMENT
from memoryreview.ingest import uploads
from memoryreview.ingest.producers import _producers
from memoryreview.models import Episode
from tests.fuzz.test_importers import CODEX, as_lines
from tests.ingest.tables.reader import Result, read
from tests.ingest.test_uploads import zipped

CHAT = as_lines({"model": "m", "messages": [{"role": "user", "content": "Refund order 88"}]})
INDEX = json.dumps({"version": 3, "runs": 1})
PROMPTS = as_lines({"session_id": "s", "ts": 1772357400, "text": "Refund order 88"})
NO_MESSAGE = as_lines({"type": "summary", "summary": "Refunds", "leafUuid": "1"})


def database(path, *statements):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(";".join(statements))
    return path


def tarred():
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("runs.jsonl"))
    return packed.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("runs.parquet", b"PAR1\x15\x04\x00\x00\xfe\x81PAR1", "read_parquet"),
        ("runs.tar.gz", gzip.compress(tarred()), "a tar archive. Unpack it"),
        ("runs.xlsx", zipped({"xl/workbook.xml": "<a/>"}), "Save the sheet as CSV"),
        ("rules.docx", zipped({"word/document.xml": "<a/>"}), "save it as Markdown"),
        ("runs.jsonl", "version https://git-lfs.github.com/spec/v1\nsize 9\n", "git lfs pull"),
        ("tests.yaml", "tests:\n  - vars:\n      question: Why?\n", "promptfoo's tests"),
        ("style.md", "Keep views short.\n", "pass --format markdown."),
        ("out.json", '{"evalId": "e", "results": {}}', "a promptfoo run"),
        ("out.jsonl", '{"type": "thread.started", "thread_id": "t"}', "~/.codex/sessions"),
        ("out.jsonl", '{"type": "init", "timestamp": 1, "session_id": "s", "model": "m"}', "~/.gemini/tmp"),
        ("out.jsonl", '{"type": "step_start", "sessionID": "ses_4f"}', "opencode export"),
        ("history.jsonl", PROMPTS, "Codex's list of past prompts"),
        ("history.jsonl", '{"display": "Refund it", "pastedContents": {}}', "the projects folder"),
        ("logs.json", '[{"sessionId": "s", "messageId": 0, "message": "Refund it"}]', "the chats folder"),
        ("out.json", '{"colour": "red"}', "Its fields are: colour. Write each run as a line of JSON"),
    ],
)
def test_a_refusal_says_what_the_file_is_and_what_would_work(tmp_path, name, content, advice):
    error = read(tmp_path / name, content).error
    assert advice in error and error.count("--format") <= 1


def test_every_signature_is_well_formed():
    for each in _producers():
        assert [re.compile(pattern) for pattern in each.bytes] or each.fields or each.names


def test_a_database_is_told_by_its_tables(tmp_path):
    assert "sqlite3 -header -csv" in Result(database(tmp_path / "a.db", "CREATE TABLE runs (task)")).error
    assert "LangGraph" in Result(database(tmp_path / "b.db", "CREATE TABLE writes (checkpoint_ns)")).error


def test_the_suggested_query_gives_a_file_that_imports(tmp_path):
    path = database(
        tmp_path / "sessions.db",
        "CREATE TABLE agent_messages (id INTEGER PRIMARY KEY, session_id, message_data)",
        """INSERT INTO agent_messages VALUES (1, 's', '{"role": "user", "content": "Refund order 88"}')""",
    )
    with closing(sqlite3.connect(path)) as db:
        lines = [line for (line,) in db.execute(re.search(r'FILE "(.*)"', Result(path).error)[1])]
    (episode,) = read(tmp_path / "sessions.jsonl", "\n".join(lines)).sound
    assert (episode.session, episode.stated_task) == ("s", "Refund order 88")


def test_the_suggested_flags_read_the_file(tmp_path):
    content = as_lines({"frage": "Wo ist es?"}, {"frage": "Wann kommt es?"})
    flags = re.search(r"pass (.*) instead", read(tmp_path / "quiz.jsonl", content).error)[1]
    assert shlex.split(flags) == ["--format", "cases", "--column", "task=frage"]
    assert len(Result(tmp_path / "quiz.jsonl", "cases", columns={"task": "frage"}).sound) == 2


@pytest.mark.parametrize(
    ("name", "content", "error"),
    [
        ("runs.jsonl", "\n", "This file is empty."),
        ("runs.json", "[]", "holds nothing to import"),
        ("runs.csv", "task,outcome\n", "Read as a table, this holds nothing to import."),
        ("session.jsonl", NO_MESSAGE, "Read as a Claude Code transcript, this holds nothing to import."),
        ("AGENTS.md", "# Rules\n", "holds nothing to import"),
        ("runs.zip", zipped({"session.jsonl": NO_MESSAGE}), "holds nothing to import"),
        ("runs.zip", zipped({"logo.svg": "<svg/>"}), "This archive holds no file to import."),
    ],
)
def test_a_file_that_gives_nothing_is_an_error(tmp_path, name, content, error):
    assert error in read(tmp_path / name, content).error


def test_in_a_folder_it_is_only_counted(tmp_path):
    result = read(tmp_path / "runs.zip", zipped({"a.jsonl": NO_MESSAGE, "b.jsonl": CHAT}))
    assert len(result.sound) == 1 and result.left_out["files that are empty"] == 1


@pytest.mark.parametrize("name", ["run.bundle", "run.zip"])
def test_an_unknown_programs_archive_is_not_half_read(tmp_path, name):
    content = zipped({"index.json": INDEX, "runs/1.json": CHAT})
    assert "This archive is in no known format." in read(tmp_path / name, content).error


def test_an_unknown_file_may_lie_beside_a_known_producers_or_in_an_uploaded_folder(tmp_path):
    assert read(tmp_path / "a.zip", zipped({"index.json": INDEX, "1.jsonl": CODEX})).sound
    (path := tmp_path / "b.zip").write_bytes(zipped({"index.json": INDEX, "1.json": CHAT}))
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = FOLDER_COMMENT
    assert Result(path).sound


def test_an_agents_other_lines_do_not_stop_its_folder_but_faulty_records_do(tmp_path):
    result = read(tmp_path / "a.zip", zipped({"history.jsonl": PROMPTS, "sessions/1.jsonl": CODEX}))
    assert len(result.sound) == 1 and result.left_out["files that are in no known format"] == 1
    for faulty in ('{"task": "Refund', as_lines({"key": "a", "tsak": "Refund"})):
        assert (
            "runs.jsonl, line 1"
            in read(tmp_path / "b.zip", zipped({"runs.jsonl": faulty, "1.jsonl": CODEX})).error
        )


def test_a_table_of_unclear_encoding_in_a_folder_is_not_passed_over(tmp_path):
    files = {"a.jsonl": CHAT, "b.csv": "task\ndeğil\n".encode("cp1254"), "c.py": "değil".encode("cp1254")}
    assert read(tmp_path / "runs.zip", zipped(files)).error.startswith("runs.zip/b.csv: This is not UTF-8")


def upload(world, name, content, **options):
    files = [{"name": name, "content": base64.b64encode(content).decode()}]
    job = world.agent.post("/imports", {"files": files, "family": "refunds", **options}, status=202)
    uploads.run_queued(job["id"])
    return world.agent.get(f"/imports/{job['id']}")


def test_an_upload_that_gives_nothing_fails_and_retires_nothing(world):
    assert upload(world, "AGENTS.md", b"- Refund web orders as a voucher.\n")["proposals"] == 1
    job = upload(world, "AGENTS.md", b"# Rules\n")
    assert (job["state"], job["withdrawn"]) == ("error", 0) and "nothing to import" in job["errors"][0]
    assert len(world.viewer.get("/proposals")["items"]) == 1


def test_an_upload_can_name_its_encoding(world):
    upload(world, "runs.csv", "task\ndeğil\n".encode("cp1254"), encoding="cp1254")
    assert Episode.objects.get().task == "değil"
