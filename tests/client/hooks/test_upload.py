import json

import pytest

from memoryreview.client import upload
from memoryreview.models import UploadedFile
from tests.client.hooks.transcripts import append, reply, user
from tests.ops.fixtures import cli  # noqa: F401
from tests.world import work

KEY = "ghp_" + "aB3dE6gH9" * 4


@pytest.fixture
def server(connected, monkeypatch):
    """The worker runs while the command waits."""
    monkeypatch.setattr(upload, "time", type("Clock", (), {"sleep": lambda seconds: work()}))
    return connected


def tasks(world):
    return sorted(each["task"] for each in world.viewer.get("/episodes")["items"])


def test_a_folder_goes_in_parts_masked_and_once(server, repository, command, monkeypatch):
    monkeypatch.setattr(upload, "_PART_FILES", 2)
    (folder := repository / ".claude").mkdir()
    for number in range(3):
        lines = [user(f"Task {number}\n{KEY}"), reply("Done.")]
        append(folder / f"{number}.jsonl", *(line | {"sessionId": f"s-{number}"} for line in lines))
    (folder / ".hidden.json").write_text("{")
    assert "Would add 3 episodes" in command("upload", folder, "--family", "f", "--dry-run").stdout
    assert tasks(server) == []
    assert "Added 3 episodes" in command("upload", folder, "--family", "f").stdout
    assert tasks(server) == [f"Task {number}\n[removed]" for number in range(3)]
    again = json.loads(command("upload", folder, "--family", "f", "--json").stdout)
    assert again == {"episodes": 0, "proposals": 0, "cases": 0, "skipped": 3, "errors": []}
    assert not UploadedFile.objects.exists()


def test_other_encodings_and_memory_files(server, repository, command):
    (repository / "runs.csv").write_text("task;outcome\r\nRéparer l'été;success\r\n", "utf-16")
    (repository / "AGENTS.md").write_text("# Rules\n\n- Run the linter before every commit.\n")
    assert "1 proposal" in command("upload", "runs.csv", "AGENTS.md", "--family", "f").stdout
    assert "Réparer l'été" in tasks(server)
    assert server.served("f") == []


def test_a_bad_record_is_named_and_nothing_is_added(server, repository, command):
    append(
        repository / "a.jsonl",
        {"family": "f", "task": "Fine"},
        {"family": "f", "task": "x", "outcome": "meh"},
    )
    assert "a.jsonl, line 2" in command("upload", "a.jsonl", status=1).stderr
    append(
        repository / "b.jsonl", {"family": "f", "task": "Fine"}, {"type": "case", "family": "f", "task": "x"}
    )
    assert "role reviewer" in command("upload", "b.jsonl", status=1).stderr
    assert "no such format" in command("upload", "b.jsonl", "--format", "x", status=1).stderr
    assert tasks(server) == []


def test_an_import_is_its_tokens_own(world):
    body = {"files": [{"name": "a.jsonl", "content": "e30="}]}
    jobs = [world.agent.post("/imports", body, 202) for _ in range(5)]
    world.agent.post("/imports", body, 429)
    world.caller("agent").get(f"/imports/{jobs[0]['id']}", 404)


def test_import_on_a_machine_with_no_data_names_upload(repository, cli, monkeypatch):  # noqa: F811
    for name in ("MEMORYREVIEW_HOME", "MEMORYREVIEW_DATABASE_URL", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("MEMORYREVIEW_TOKEN", "mr_any")
    assert "memoryreview upload" in cli("import", "a.jsonl", status=1).stderr


def test_an_agents_copy_of_a_file_withdraws_only_its_own_proposals(server, repository, command, cli):  # noqa: F811
    def write(*rules):
        (repository / "AGENTS.md").write_text(
            "".join(f"- Always {rule} first.\n" for rule in ("lint", *rules))
        )

    write("build")
    cli("import", "AGENTS.md", "--family", "f")
    for rule in ("build", "deploy", None):
        write(*filter(None, [rule]))
        command("upload", "AGENTS.md", "--family", "f")
    withdrawn = server.viewer.get("/proposals", state="withdrawn")["items"]
    assert {each["id"] for each in withdrawn} < set(server.agent.ids("/proposals"))
    assert "Always deploy first." in [each["text"] for each in withdrawn]
