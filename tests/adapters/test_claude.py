import asyncio
import json

import pytest
from anthropic import Anthropic, AsyncAnthropic
from anthropic.tools import ToolError
from anthropic.tools.memory import BetaLocalFilesystemMemoryTool

from memoryreview.adapters.claude import AsyncMemoryTool, MemoryTool
from memoryreview.client import AsyncClient, Client
from tests import standin
from tests.adapters.helpers import approve_all, recipe, waiting
from tests.ops.installation import free_port
from tests.world import filler

ASK = {"model": "stand-in", "max_tokens": 100, "messages": [{"role": "user", "content": "Go."}]}
A = "/memories/a.md"


def view(path, **fields):
    return {"command": "view", "path": path} | fields


def create(path, text):
    return {"command": "create", "path": path, "file_text": text}


def replace(path, old, new):
    return {"command": "str_replace", "path": path, "old_str": old, "new_str": new}


def insert(path, line, text):
    return {"command": "insert", "path": path, "insert_line": line, "insert_text": text}


def delete(path):
    return {"command": "delete", "path": path}


def rename(old, new):
    return {"command": "rename", "old_path": old, "new_path": new}


class Claude(standin.StandIn):
    """Gives the commands one by one, and then says that it is done."""

    def __init__(self, *commands):
        super().__init__(self._next)
        self._commands = commands

    def _next(self, system, messages):
        # The runner sends only what is new, so the messages do not tell the turn.
        turn = len(self.requests) - 1
        if turn >= len(self._commands):
            return "Done."
        use = {"type": "tool_use", "id": f"toolu_{turn}", "name": "memory", "input": self._commands[turn]}
        message = {"id": "msg", "type": "message", "role": "assistant", "model": "stand-in", "content": [use]}
        return standin.Response(
            message | {"stop_reason": "tool_use", "usage": {"input_tokens": 1, "output_tokens": 1}}
        )

    @property
    def results(self):
        return [request["messages"][-1]["content"][0] for request in self.requests[1:]]


@pytest.fixture(autouse=True)
def beta_route(monkeypatch):
    monkeypatch.setitem(standin.PATHS, "/anthropic/v1/messages?beta=true", "anthropic")


@pytest.fixture
def tool(client):
    return MemoryTool(client, "refunds")


def refusal(tool, command):
    with pytest.raises(ToolError) as raised:
        tool.call(command)
    return str(raised.value)


def test_the_recipe(client, world, monkeypatch, capsys):
    with Claude(create(A, "Prefers vouchers.")) as claude:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", claude.anthropic_url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "stand-in")
        exec(recipe("how-to/adapters.md", "Claude's memory tool"), {})
    assert capsys.readouterr().out == "Done.\n"
    assert [(each["subject"], each["text"]) for each in waiting(world)] == [("cust-4", "Prefers vouchers.")]


def run_sync(client, claude):
    with Anthropic(base_url=claude.anthropic_url, api_key="stand-in") as sdk:
        sdk.beta.messages.tool_runner(tools=[MemoryTool(client, "refunds")], **ASK).until_done()


def run_async(client, claude):
    async def run():
        async with AsyncClient() as memory, AsyncAnthropic(base_url=claude.anthropic_url, api_key="k") as sdk:
            await sdk.beta.messages.tool_runner(
                tools=[AsyncMemoryTool(memory, "refunds")], **ASK
            ).until_done()

    asyncio.run(run())


@pytest.mark.parametrize("run", [run_sync, run_async])
def test_all_six_commands_through_the_tool_runner_make_one_proposal(client, world, run):
    commands = [
        view("/memories"),
        create(A, "A. B. C."),
        replace(A, "B.", "X."),
        insert(A, 1, "D."),
        rename(A, "/memories/rules/b.md"),
        create("/memories/c.md", "Oops."),
        delete("/memories/c.md"),
        create("/memories/scratch/progress.md", "Step 2."),
        view("/memories/rules/b.md"),
        view("/etc/passwd"),
    ]
    with Claude(*commands) as claude:
        run(client, claude)
    said = [json.dumps(result["content"]) for result in claude.results]
    assert [bool(result.get("is_error")) for result in claude.results] == [False] * 9 + [True]
    assert ["This awaits review" in each for each in said] == [False, *[True] * 5, *[False] * 4]
    assert "progress in /memories/scratch/" in said[0] and "unreviewed" in said[8]
    assert [(each["path"], each["text"]) for each in waiting(world)] == [("rules/b.md", "A. X. C.\nD.\n")]
    assert world.served() == [] and "b.md" not in MemoryTool(client, "refunds").call(view("/memories"))


def test_it_views_and_edits_as_the_sdks_own_tool_does(tool, tmp_path):
    reference = BetaLocalFilesystemMemoryTool(str(tmp_path))
    for each in (tool, reference):
        each.call(create(A, "one\ntwo\nthree\r\nfour\nfive\nsix two"))
    views = [view(A), *(view(A, view_range=lines) for lines in ([2, 3], [0, 1], [4, -1], [5, 99]))]
    edits = [
        replace(A, "four\nfive", "4"),
        insert(A, 0, "zero\n"),
        insert(A, 6, "end"),
        replace(A, "end", ""),
    ]
    for command in (*views, *edits, view(A)):
        assert tool.call(command).startswith(reference.call(command) + "\n\n")
    for command in (replace(A, "two", "2"), replace(A, "nine", ""), insert(A, 99, "x"), view("/memories/no")):
        assert refusal(tool, command) == refusal(reference, command)


def test_a_replacement_is_approved_exactly_and_the_old_text_is_served_until_then(tool, world):
    world.memory("A. B. C.", path="a.md")
    tool.call(replace(A, "B.", "X."))
    assert world.served() == ["A. B. C."]
    approve_all(world)
    assert world.served() == ["A. X. C."]


def test_a_memory_cannot_be_blanked_and_a_loop_is_blocked(tool, world):
    text = "\n".join(f"Rule {word} holds for order {n}." for n, word in enumerate(filler(20).split()))
    world.memory(text, path="a.md")
    assert "blank" in refusal(tool, replace(A, text, "")) and "blank" in refusal(tool, replace(A, text, "  "))
    assert "(block, collapse)" in tool.call(replace(A, text, "Be brief.\n" * 60))
    world.decide(waiting(world)[0], status=409)


def test_a_view_always_has_the_conditions_and_marks_what_is_tentative(tool, world):
    world.act(world.memory("One.\nTwo.", path="a.md", not_when="In store."), "downgrade", to="tentative")
    shown = tool.call(view(A, view_range=[1, 1]))
    assert "Two." not in shown and "Status: unverified." in shown
    assert "Applies when: The order came from the web shop.\nNot when: In store." in shown
    assert f"{A}\t(unverified)" in tool.call(view("/memories/"))


def test_a_file_that_was_reviewed_since_must_be_viewed_again(tool, world):
    memory = world.memory("One.", path="a.md")
    tool.call(view(A))
    world.edit(memory, text="Zero.\nOne.")
    assert "View it again" in refusal(tool, insert(A, 1, "Two.")) and not waiting(world)
    tool.call(view(A))
    tool.call(insert(A, 2, "Two."))
    assert waiting(world)[0]["targets"] == [{"memory": memory["id"], "version": 2}]


def test_folders_are_listed_renamed_and_deleted(tool, world):
    for text, path in (
        ("One.", "old/a.md"),
        ("Two.", "old/deep/b.md"),
        ("Three.", "older.md"),
        ("Four.", ".hid"),
    ):
        world.memory(text, path=path)
    listed = [line.split("\t")[1] for line in tool.call(view("/memories")).splitlines() if "\t" in line]
    assert listed == [
        "/memories" + p for p in ("", "/old/", "/old/a.md", "/old/deep/", "/older.md", "/scratch/")
    ]
    assert "into itself" in refusal(tool, rename("/memories/old", "/memories/old/new"))
    assert "already exists" in refusal(tool, rename("/memories/old", "/memories/older.md"))
    assert "is a file" in refusal(tool, create("/memories/older.md/c.md", "Five."))
    tool.call(rename("/memories/old", "/memories/new"))
    assert {each["path"] for each in waiting(world)} == {"new/a.md", "new/deep/b.md"}
    assert "awaits review" in tool.call(delete("/memories/new"))
    assert [each["op"] for each in waiting(world)] == ["retire"] * 2 and len(world.served()) == 4
    assert "deletion awaits review" in refusal(tool, view("/memories/old/a.md"))
    assert "cannot be deleted" in refusal(tool, delete("/memories"))


def test_a_folder_that_is_only_partly_deleted_says_so(tool, world):
    world.memory("One.", path="old/a.md")
    world.memory("Two.", path="old/b.md")
    world.policy(max_pending=1)
    assert "Only these were done: /memories/old/a.md." in refusal(tool, delete("/memories/old"))


def test_no_path_leaves_memories_and_a_bad_command_names_its_fault(tool, world):
    tool.call(create(A, "One."))
    for path in (
        "/memories/../a",
        "/memoriesx/a",
        "a.md",
        "/memories/a\\..\\b",
        "/memories/%2E%2E%2fa",
        "/memories/a\0",
    ):
        for command in (view(path), create(path, "Two."), rename(A, path), delete(path)):
            assert "must" in refusal(tool, command)
    assert "`file_text`" in refusal(tool, {"command": "create", "path": "/memories/b.md"})
    assert "`insert_line`" in refusal(tool, insert(A, "top", "Two."))
    assert "view_range" in refusal(tool, view(A, view_range=[1]))
    assert [each["revision"] for each in waiting(world)] == [1]


def test_each_subject_reads_only_its_own(client, world):
    subjects = ("kim-lee", "kim_lee", "%")
    for subject in subjects:
        world.memory(f"About {subject}.", path="a.md", subject=subject)
    for subject in subjects:
        assert f"About {subject}." in MemoryTool(client, "refunds", subject=subject).call(view(A))
    assert "does not exist" in refusal(MemoryTool(client, "refunds"), view(A))


def test_a_server_that_is_down_is_not_taken_for_empty_memory():
    with Client(f"http://127.0.0.1:{free_port()}", "token", retries=0, fail_open=True) as client:
        assert "cannot be reached" in refusal(MemoryTool(client, "refunds"), view("/memories"))


def test_a_replacement_with_no_new_text_deletes(tool, world):
    tool.call(create(A, "Refund as a voucher. Always."))
    tool.call({"command": "str_replace", "path": A, "old_str": " Always."})
    assert [each["text"] for each in waiting(world)] == ["Refund as a voucher."]


def test_an_empty_file_is_proposed_once_it_has_text(tool, world):
    for path in ("/memories/old.md", "/memories/b.md", "/memories/c.md", "/memories/scratch/d.md"):
        assert "File created" in tool.call(create(path, ""))
    tool.call(rename("/memories/old.md", A))
    tool.call(delete("/memories/c.md"))
    listing = tool.call(view("/memories"))
    assert f"{A}\t(empty" in listing and "old.md" not in listing and "c.md" not in listing
    assert "d.md" in listing and not waiting(world)
    tool.call(insert(A, 0, "Refund as a voucher."))
    tool.call(create("/memories/b.md", "Greet by name."))
    assert sorted(each["text"].strip() for each in waiting(world)) == [
        "Greet by name.",
        "Refund as a voucher.",
    ]
    assert "(empty" not in tool.call(view("/memories"))
