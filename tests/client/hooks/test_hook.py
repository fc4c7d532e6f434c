import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from memoryreview.client.hooks import run
from tests.client.hooks.transcripts import append, bash, reply, tool, user
from tests.ops.installation import free_port

KEY = "sk-ant-api03-" + "aB3dE6gH9" * 5


@pytest.fixture
def hook(repository, command):
    def call(name, tool="claude-code", session="s-1", **fields):
        event = {"hook_event_name": name, "session_id": session, "cwd": str(repository)}
        event |= {"transcript_path": str(repository / f"{session}.jsonl")}
        return json.loads(command("hook", tool, stdin=json.dumps(event | fields)).stdout or "null")

    return call


@pytest.fixture
def request_to(hook, repository):
    def play(prompt, *steps, session="s-1"):
        answer = hook("UserPromptSubmit", prompt=prompt, session=session)
        append(repository / f"{session}.jsonl", user(prompt), *steps, reply("Done."))
        hook("Stop", last_assistant_message="Done.", session=session)
        return answer

    return play


def episodes(world):
    return [each for each in world.viewer.get("/episodes")["items"][::-1] if each["session"]]


def kept():
    return "".join(path.read_text() for path in Path.home().rglob("*") if path.is_file())


def test_each_request_gets_memory_and_is_recorded_once(connected, hook, request_to, command):
    memory = connected.memory()
    context = request_to("Refund it", *bash("pytest"))["hookSpecificOutput"]["additionalContext"]
    assert "Refund as a voucher." in context
    request_to("Refund it")
    hook("Stop")
    hook("SessionEnd")
    assert [(each["session"], each["outcome"]) for each in episodes(connected)] == [
        ("s-1", "success"),
        ("s-1", "unknown"),
    ]
    for episode in episodes(connected):
        assert (
            memory["id"] in connected.browser("viewer").get(f"/p/default/episodes/{episode['id']}/why").text
        )
    command("feedback", "--session", "s-1", "--outcome", "failure", "--evidence", "CI run 4")
    assert [each["evidence"] for each in episodes(connected)][1] == "CI run 4"
    assert (
        "No episode has the session" in command("feedback", "--session", "x", "--score", "1", status=1).stderr
    )


def test_an_outage_is_spooled_with_credentials_masked(connected, request_to, monkeypatch):
    monkeypatch.setenv("SHOP_SECRET", "plainlooking words")
    leaks = [
        *bash("env", f"A=1\n{KEY}\nplainlooking words\n{connected.agent.token}"),
        *tool("login", {"password": "hunter2!x9"}, "x " * 24_995 + KEY + " y" * 90_000),
    ]
    with monkeypatch.context() as outage:
        outage.setenv("MEMORYREVIEW_URL", f"http://127.0.0.1:{free_port()}")
        assert request_to(f"Use {KEY}", *leaks) is None
        request_to("Two")
    spooled = kept()
    request_to("Three")
    found = episodes(connected)
    assert [each["task"] for each in found] == ["Use [removed]", "Two", "Three"]
    for secret in (KEY[:10], "plainlooking", "hunter2", connected.agent.token):
        assert secret not in spooled + json.dumps(found)
    assert not list(Path.home().glob(".local/state/memoryreview/spool/*/*"))


def test_a_refused_token_warns_and_loses_nothing(connected, request_to, monkeypatch, command):
    with monkeypatch.context() as changed:
        changed.setenv("MEMORYREVIEW_TOKEN", "mr_revoked")
        command("init", "claude-code", status=1)
    command("init", "claude-code")
    with monkeypatch.context() as changed:
        changed.setenv("MEMORYREVIEW_TOKEN", "mr_revoked")
        assert "init" in request_to("One")["systemMessage"]
    assert "waiting: 1. Still unsent: 0" in command("init", "claude-code").stdout
    assert len(episodes(connected)) == 1


def test_an_invalid_transcript_is_set_aside(connected, request_to):
    request_to("One", session="s" * 201)
    request_to("Two")
    assert [each["task"] for each in episodes(connected)] == ["Two"]
    (refused,) = Path.home().glob(".local/state/memoryreview/refused/*")
    assert "One" in refused.read_text()


def test_a_half_written_line_waits(connected, hook, repository):
    append(path := repository / "s-1.jsonl", user("One"), reply("Done."))
    line = json.dumps(user("Two"))
    path.write_text(path.read_text() + "not JSON\n" + line[:20])
    hook("Stop")
    path.write_text(path.read_text() + line[20:] + "\n")
    append(path, reply("Done."))
    hook("Stop")
    assert [each["task"] for each in episodes(connected)] == ["One", "Two"]


def test_a_killed_session_is_sent_by_a_later_one(connected, hook, request_to, repository):
    hook("UserPromptSubmit", prompt="Killed")
    append(repository / "s-1.jsonl", user("Killed"), *bash("ls"))
    request_to("Soon after", session="s-2")
    assert len(episodes(connected)) == 1
    for path in (repository / "s-1.jsonl", *Path.home().rglob("*.json")):
        os.utime(path, (0, 0))
    request_to("Next day", session="s-3")
    assert (episodes(connected)[-1]["task"], bool(episodes(connected)[-1]["receipt"])) == ("Killed", True)


def test_cursor_has_one_receipt_for_its_chat(connected, hook, repository):
    connected.memory()
    assert "voucher" in hook("sessionStart", "cursor")["additional_context"]
    for status in ("completed", "aborted"):
        texts = {"user": "<user_query>Go on</user_query>", "assistant": "Yes."}
        lines = [
            {"role": role, "message": {"content": [{"type": "text", "text": text}]}}
            for role, text in texts.items()
        ]
        append(repository / "s-1.jsonl", *lines)
        hook("stop", "cursor", status=status)
    found = [(each["task"], each["outcome"], bool(each["receipt"])) for each in episodes(connected)]
    assert found == [("Go on", "unknown", True), ("Go on", "failure", True)]


def test_a_silent_server_or_odd_input_never_fails_the_agent(hook, command, monkeypatch):
    assert hook("UserPromptSubmit", prompt="Not connected") is None
    monkeypatch.setattr(run, "_RECALL_TIMEOUT", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MEMORYREVIEW_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("MEMORYREVIEW_TOKEN", "mr_any")
        assert hook("UserPromptSubmit", prompt="Hello") is None
        assert hook("Stop", transcript_path="/") is hook("Stop", session_id=None) is hook("Other") is None
        for text in ("", "[]", "{}", "{"):
            assert command("hook", stdin=text).output == ""
    assert "timed out" in kept()


@pytest.mark.process
def test_a_hook_loads_no_library(repository):
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "memoryreview", "hook"],
        input="{}",
        capture_output=True,
        text=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "memoryreview.client.hooks.spool" in loaded
    assert loaded.isdisjoint({"click", "django", "httpx2", "pydantic"})
