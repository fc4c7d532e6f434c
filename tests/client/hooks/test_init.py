import json
import subprocess
from pathlib import Path

import pytest

from memoryreview.client.hooks.tools import TOOLS
from tests.ops.installation import free_port

THEIRS = {"model": "大", "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]}}


def test_it_keeps_what_is_there_runs_twice_and_can_be_removed(connected, repository, command):
    connected.memory()
    (repository / ".claude").mkdir()
    (path := repository / ".claude/settings.json").write_text(
        before := json.dumps(THEIRS, indent=4, ensure_ascii=False) + "\n"
    )
    said = command("init", "claude-code").stdout
    assert "project default, family refunds" in said and "(1 so far)" in said
    once = path.read_text()
    command("init", "claude-code")
    assert path.read_text() == once
    assert json.loads(once)["hooks"]["Stop"][0] == THEIRS["hooks"]["Stop"][0]
    assert connected.agent.token not in once and str(repository.parent) not in once
    saved = Path.home() / ".local/state/memoryreview/connections.json"
    assert connected.agent.token in saved.read_text() and saved.stat().st_mode & 0o077 == 0
    command("init", "claude-code", "--remove")
    assert (path.read_text(), saved.read_text()) == (before, "[]")


def test_a_teammate_gets_the_committed_family_from_any_subfolder(connected, repository, command, monkeypatch):
    for name, tool in TOOLS.items():
        command("init", name, "--family", "it's ours")
        (repository / name).mkdir()
        monkeypatch.chdir(repository / name)
        assert "family it's ours" in command("init", name).stdout
        command("init", name, "--remove")
        assert not (repository / tool.settings_file).exists()


def test_bad_settings_tokens_and_servers_change_nothing(connected, repository, command, monkeypatch):
    (repository / ".codex").mkdir()
    for text, cause in (("{,}", "not plain JSON"), ('{"hooks": {"Stop": 1}}', "a list for each event")):
        (path := repository / ".codex/hooks.json").write_text(text)
        assert cause in command("init", "codex", status=1).stderr
        assert path.read_text() == text
    for name, value, cause in (
        ("TOKEN", connected.reviewer.token, "Use an agent's"),
        ("TOKEN", connected.caller("agent", families=["other"]).token, "not for the family"),
        ("TOKEN", "", "Set MEMORYREVIEW_URL and MEMORYREVIEW_TOKEN"),
        ("URL", f"http://127.0.0.1:{free_port()}", "cannot be reached"),
    ):
        with monkeypatch.context() as changed:
            changed.setenv(f"MEMORYREVIEW_{name}", value)
            assert cause in command("init", "claude-code", status=1).stderr
    assert not (repository / ".claude").exists()


@pytest.mark.process
def test_the_written_command_needs_no_variables_and_is_silent_for_a_teammate(connected, repository, command):
    connected.memory(family="a $(b)")
    command("init", "cursor", "--family", "a $(b)")
    (entry,) = json.loads((repository / ".cursor/hooks.json").read_text())["hooks"]["sessionStart"]
    event = json.dumps(
        {"hook_event_name": "sessionStart", "conversation_id": "c", "workspace_roots": [str(repository)]}
    )

    def run(home):
        return subprocess.run(
            entry["command"],
            shell=True,
            env={"HOME": str(home)},
            input=event,
            capture_output=True,
            text=True,
            check=True,
        )

    assert "Refund as a voucher." in json.loads(run(Path.home()).stdout)["additional_context"]
    assert (ran := run(repository / "teammate")).stdout == ran.stderr == ""


def test_other_tools_and_commands_use_what_init_saved(connected, repository, command, monkeypatch):
    connected.memory(family="shop")
    command("init", "claude-code", "--family", "shop")
    for name in ("MEMORYREVIEW_URL", "MEMORYREVIEW_TOKEN"):
        monkeypatch.delenv(name)
    assert "family shop" in command("init", "codex").stdout
    command("init", "claude-code", "--remove")
    assert "Memories: 1" in command("sync", "AGENTS.md", "--family", "shop").output
    assert "check its name" in command("sync", "TYPO.md", "--family", "shpo").output
    assert "--format" in command("sync", ".claude/skills", "--family", "shop").stderr
    elsewhere = f"http://127.0.0.1:{free_port()}"
    assert (
        "Pass a token"
        in command("sync", "AGENTS.md", "--family", "shop", "--url", elsewhere, status=1).stderr
    )
