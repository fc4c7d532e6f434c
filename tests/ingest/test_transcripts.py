"""POST /transcripts: one episode for each request, with an outcome only where there is evidence."""

import json

import pytest

from memoryreview.models import Episode, Feedback
from tests.client.hooks.transcripts import append, bash, reply, tool, user
from tests.ops.fixtures import cli  # noqa: F401
from tests.world import visible_text

EDIT = tool("Edit", {"file_path": "app.py"}, "Done.")
STOPPED = user("[Request interrupted by user]")


def send(world, *lines, format="claude-code", session="s-1", status=None, **fields):
    body = {"format": format, "family": "refunds", "session": session, "lines": lines}
    return world.agent.post("/transcripts", body | fields, status)


def episodes(world):
    return world.viewer.get("/episodes")["items"][::-1]


@pytest.mark.parametrize(
    ("steps", "outcome"),
    [
        (bash("pytest -q", "3 passed"), "success"),
        (bash("pytest", "1 failed", 1), "failure"),
        (bash("pytest", "1 failed", 1) + EDIT + bash("cd app && uv run python -m pytest -x"), "success"),
        (bash("CI=1 npm run test:unit 2>&1", "", 1) + bash("git status"), "failure"),
        (bash("make", "", 2), "failure"),
        (bash("./scripts/run_tests.sh && git add ."), "success"),
        (bash("python manage.py test"), "success"),
        (bash("cargo build --release\n", "", 101), "failure"),
        (bash("pytest") + tool("Write", {"file_path": "README.md"}, "Done."), "success"),
        (bash("pytest | tail -3", "2 failed, 9 passed"), "failure"),
        (bash("pytest | tail -3", "11 passed"), "success"),
        (bash("pytest && git push", "11 passed\nrejected", 1), "success"),
        (bash("pytest | head -1", "collecting"), "unknown"),
        (bash("pytest || true"), "unknown"),
        (bash("pytest &"), "unknown"),
        (bash("pytest") + EDIT, "unknown"),
        (bash("pytest --version"), "unknown"),
        (
            bash("pip install pytest") + bash("grep -r pytest .") + bash("test -f a") + bash("make clean"),
            "unknown",
        ),
        (bash("git commit -m 'Fix; pytest passes'") + bash("cat > x <<E\npytest\nE"), "unknown"),
        (bash("cat tests/test_a.py") + bash("python latest.py") + bash("echo 'unclosed"), "unknown"),
        (tool("Bash", {"command": "pytest"}, "This command requires approval", failed=True), "unknown"),
        (tool("Bash", {"command": "pytest"}, "Command running in background with ID: b1"), "unknown"),
        ([], "unknown"),
    ],
)
def test_the_last_test_or_build_decides(world, steps, outcome):
    send(world, user("Fix it."), *steps, reply("Done."))
    (episode,) = episodes(world)
    assert episode["outcome"] == outcome
    assert (episode["evidence"] is None) == (outcome == "unknown")


def test_the_page_names_the_evidence_and_no_lesson_is_drawn_from_it(world):
    send(world, user("Fix it."), *bash("pytest -q", "1 failed", 1), reply("Sorry."))
    (episode,) = episodes(world)
    page = world.browser("viewer").get(f"/p/default/episodes/{episode['id']}")
    assert "The last test or build command failed: pytest -q" in visible_text(page)
    assert episode["feedback"] is None


@pytest.mark.parametrize(
    ("steps", "answer", "message", "outcome"),
    [
        (bash("pytest"), "Done.", "No, that is the wrong file.", "failure"),
        (bash("pytest"), "Done.", "It still fails on CI", "failure"),
        ([], "Done.", "Thanks! Now the docs.", "success"),
        (bash("pytest", "", 1), "Sorry.", "Thanks.", "failure"),
        ([], "Done.", "Thanks, but it is slow.", "unknown"),
        ([], "Shall I commit it?", "No, leave it.", "unknown"),
        ([], "Done.", "Don't forget the docs.", "unknown"),
        ([], "Done.", "Great expectations needs an upgrade.", "unknown"),
    ],
)
def test_the_next_message_judges_the_request_before_it(world, steps, answer, message, outcome):
    send(world, user("Fix it."), *steps, reply(answer))
    send(world, user(message), reply("Yes."))
    assert [each["outcome"] for each in episodes(world)] == [outcome, "unknown"]


def test_the_next_message_does_not_overrule_a_reviewer(world):
    (first,) = send(world, user("Fix it."), reply("Done."))["items"]
    world.reviewer.post(f"/episodes/{first['id']}/feedback", {"outcome": "success", "evidence": "I ran it."})
    send(world, user("That's wrong."), reply("Yes."))
    assert [episodes(world)[0][name] for name in ("outcome", "evidence")] == ["success", "I ran it."]


def test_requests_are_split_and_each_has_its_own_receipt(world):
    recalls = [{"prompt": prompt, "receipt": f"for {prompt}"} for prompt in ("One", "Three")]
    send(
        world,
        *(user("<command-name>/clear</command-name>"), user("One"), *bash("pytest"), STOPPED),
        *(user("Two"), *bash("ls"), user("And quickly."), reply("Done.")),
        *(user("Three"), reply("Done.")),
        recalls=recalls,
    )
    found = [(each["task"], each["receipt"], each["evidence"]) for each in episodes(world)]
    assert found == [
        ("One", "for One", "The user interrupted it."),
        ("Two", None, None),
        ("Three", "for Three", None),
    ]


def test_nothing_is_stored_twice(world, cli, tmp_path):  # noqa: F811
    lines = [user("Fix it."), reply("Done.")]
    assert len(send(world, *lines)["items"]) == 1
    assert send(world, *lines)["items"] == send(world, *lines, session="a fork")["items"] == []
    append(tmp_path / "s-1.jsonl", *lines)
    assert (
        "sessions that hooks have recorded: 1"
        in cli("import", tmp_path / "s-1.jsonl", "--family", "refunds").stdout
    )
    assert len(send(world, user("Fix it."), reply("Done."))["items"]) == 1


def test_a_session_that_was_imported_adds_only_its_new_requests(world, cli, tmp_path):  # noqa: F811
    old = [each | {"timestamp": "2026-03-01T09:00:00Z"} for each in (user("Old"), reply("Done."))]
    append(tmp_path / "s-1.jsonl", *old)
    cli("import", tmp_path / "s-1.jsonl", "--family", "refunds")
    send(world, *old, user("New"), reply("Done."))
    assert [each["task"] for each in episodes(world)] == ["Old", "New"]


def test_work_after_a_stop_keeps_the_task(world):
    send(world, user("Fix it."), reply("Done."))
    send(world, *bash("pytest"), reply("It passes too."))
    assert [(each["task"], each["outcome"]) for each in episodes(world)][1] == ("Fix it.", "success")


def item(**payload):
    return {"type": "response_item", "payload": payload}


def said(role, text, **more):
    return item(type="message", role=role, content=[{"type": "input_text", "text": text}], **more)


def codex_call(name, arguments, status, output):
    header = f"Chunk ID: a1\nWall time: 10 seconds\nProcess {status}\nOriginal token count: 2\nOutput:\n"
    return [
        item(type="function_call", name=name, call_id=name, arguments=json.dumps(arguments)),
        item(type="function_call_output", call_id=name, output=header + output),
    ]


def test_codex_slow_test_and_interruption(world):
    from_hook = {
        "internal_chat_message_metadata_passthrough": {"content_item_kinds": ["hooks.additional_context"]}
    }
    send(
        world,
        said("user", "<environment_context>here</environment_context>"),
        said("user", "One"),
        said("developer", "The served memory", **from_hook),
        *codex_call("exec_command", {"cmd": "pytest"}, "running with session ID 7", "..."),
        *codex_call("write_stdin", {"session_id": 7}, "exited with code 1", "boom"),
        said("assistant", "Sorry."),
        said("user", "Two"),
        *codex_call("exec_command", {"cmd": "ls"}, "exited with code 0", ""),
        said("user", "<turn_aborted>On purpose.</turn_aborted>"),
        {"type": "event_msg", "payload": {"type": "turn_aborted"}},
        format="codex",
    )
    one, two = episodes(world)
    assert (one["task"], one["evidence"]) == ("One", "The last test or build command failed: pytest")
    assert one["messages"][-2]["output"] == "Process exited with code 1\nboom"
    assert "served memory" not in json.dumps(one)
    assert (two["task"], two["evidence"]) == ("Two", "The user interrupted it.")


@pytest.mark.parametrize("name", ["claude-code", "codex", "gemini-cli", "cursor"])
def test_odd_lines_are_no_server_error(world, name):
    odd = [None, 1, "x", [], [1, {}], {}, {"type": []}, {"type": "message", "role": {}, "content": 5}]
    keys = ("payload", "message", "content", "toolCalls", "messages", "$set", "id", "uuid", "timestamp")
    kinds = ("user", "assistant", "gemini", "response_item", ["x"])
    lines = [{"type": kind, "role": kind} | dict.fromkeys(keys, value) for kind in kinds for value in odd]
    assert "items" in send(world, *lines, format=name)


def test_a_token_for_another_family_is_refused(world):
    body = {"format": "codex", "family": "refunds", "session": "s", "lines": []}
    world.caller("agent", families=["other"]).post("/transcripts", body, 403)


def test_session_feedback_keeps_earlier_outcomes(world):
    for outcome in ("failure", "unknown", "failure"):
        world.episode(session="s-1", outcome=outcome)
    world.episode(session="s-2", outcome="unknown")
    world.agent.post(
        "/feedback", {"session": "s-1", "outcome": "success", "evidence": "CI", "feedback": "Good."}
    )
    assert [(each["outcome"], each["evidence"], each["feedback"]) for each in episodes(world)] == [
        ("failure", None, None),
        ("success", "CI", None),
        ("success", "CI", "Good."),
        ("unknown", None, None),
    ]
    world.agent.post("/feedback", {"session": "s-1", "outcome": "failure"})
    assert [each["outcome"] for each in episodes(world)] == ["failure"] * 3 + ["unknown"]
    world.agent.post("/feedback", {"session": "s-1"}, 422)
    world.caller("agent", families=["other"]).post("/feedback", {"session": "s-1", "outcome": "failure"}, 404)


def test_whole_sessions_are_imported(world, cli, tmp_path):  # noqa: F811
    call = {"id": "c", "name": "run_shell_command", "args": {"command": "ls"}}
    result = [{"functionResponse": {"response": {"output": "Output: a.py\nProcess Group PGID: 4"}}}]
    gemini = [
        {
            "id": "1",
            "type": "user",
            "content": [{"text": "Gemini"}, {"text": "<hook_context>x</hook_context>"}],
        },
        {"id": "2", "type": "gemini", "content": "", "toolCalls": [call | {"result": result}]},
    ]
    header = {"sessionId": "g-1", "projectHash": "ab"}
    append(tmp_path / "a.jsonl", {"type": "session_meta", "payload": {"id": "c-1"}}, said("User", "Codex"))
    append(tmp_path / "b.jsonl", header, gemini[0], gemini[1] | {"toolCalls": [call]}, gemini[1])
    (tmp_path / "c.json").write_text(json.dumps(header | {"sessionId": "g-2", "messages": gemini}, indent=2))
    query = [{"type": "text", "text": "<attached/>\n<user_query>\nCursor\n</user_query>"}]
    append(tmp_path / "d.jsonl", {"role": "user", "message": {"content": query}})
    cli("import", tmp_path, "--family", "refunds")
    found = episodes(world)
    assert [each["task"] for each in found] == ["Codex", "Gemini", "Gemini", "Cursor"]
    assert found[1]["messages"] == found[2]["messages"]
    assert [each["content"] for each in found[1]["messages"]] == ["Gemini", "", "a.py"]


def test_a_shorter_copy_of_a_stored_episode_adds_nothing(world, cli, tmp_path):  # noqa: F811
    lines = [user("One"), reply("Done."), user("Two"), reply("Done too.")]
    for name, copy in (("whole", lines), ("part", lines[2:])):
        append(tmp_path / name, *copy)
        said = cli("import", tmp_path / name, "--family", "refunds").stdout
    assert "shorter copies of stored episodes: 1" in said
    assert len(episodes(world)) == 1


def test_a_call_that_the_user_declined_is_no_pattern(world, cli):  # noqa: F811
    declined = "The user doesn't want to proceed with this tool use. The tool use was rejected."
    steps = bash("ls x", "ls: x: No such file or directory", 2) + tool(
        "Bash", {"command": "sleep 9"}, declined, failed=True
    )
    send(world, user("Wait."), *steps, STOPPED)
    cli("learn", "refunds")
    assert [each["tool"] for each in world.viewer.get("/families/refunds/patterns")["items"]] == ["ls"]


def test_erasure_reaches_the_evidence(world):
    (recorded,) = send(world, user("Fix it."), *bash("pytest -k ida"), reply("Done."))["items"]
    world.agent.post("/feedback", {"session": "s-1", "outcome": "failure", "evidence": "Ida's run"})
    assert all(model.objects.get().evidence for model in (Episode, Feedback))
    world.admin.post("/erasures", {"episode": recorded["id"]})
    assert not any(model.objects.exclude(evidence=None).exists() for model in (Episode, Feedback))
