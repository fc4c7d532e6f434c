"""The real Claude Code, Codex and Gemini CLI, connected by `init`."""

import json
import sys

import pytest
from pytest_django.live_server_helper import LiveServer

from memoryreview.lib.text.conversation import turns
from memoryreview.lib.text.tool_calls import tool_calls
from tests.client.hooks.coding_agents import Laptop, only_loopback
from tests.client.hooks.mock_model import MockModel

pytestmark = pytest.mark.process
MAKEFILE = "test:\n\t@test -n '$(DB)' || { echo 'Error: DB is not set'; exit 1; }\n\t@echo 3 passed\n"


@pytest.fixture
def laptop(tmp_path, transactional_db, world, settings):
    settings.ALLOWED_HOSTS = ["127.0.0.1", "testserver"]
    with only_loopback(), MockModel() as model:
        laptop, server = Laptop(tmp_path, model), LiveServer("127.0.0.1")
        laptop.variables = {"MEMORYREVIEW_URL": server.url, "MEMORYREVIEW_TOKEN": world.agent.token}
        yield laptop
        server.stop()


@pytest.mark.parametrize("tool", ["claude-code", "codex", "gemini"])
def test_requests_get_memory_and_are_recorded(laptop, world, tool):
    (laptop.repository / "Makefile").write_text(MAKEFILE)
    memory = world.memory("Name each migration by hand.", "shop")
    laptop.run(sys.executable, "-m", "memoryreview", "init", tool, **laptop.variables)

    sent = laptop.ask(tool, "Run the tests", "$ make test", "$ make test DB=x", "They pass.")
    assert memory["text"] in sent
    laptop.ask(tool, "Once more", "$ make test", "They fail.", resume=True)

    second, first, _ = world.viewer.get("/episodes")["items"]
    assert first["session"] == second["session"] is not None
    assert [(each["task"], each["outcome"], each["evidence"]) for each in (first, second)] == [
        ("Run the tests", "success", "The last test or build command passed: make test DB=x"),
        ("Once more", "failure", "The last test or build command failed: make test"),
    ]
    steps = turns(first["messages"])
    assert [(call.command, call.error) for call in tool_calls(steps)] == [
        ("make test", "DB is not set"),
        ("make test DB=x", None),
    ]
    assert [turn.text for turn in steps if turn.kind == "speech"] == ["Run the tests", "They pass."]
    assert memory["text"] not in json.dumps([first, second])
    for episode in (first, second):
        assert memory["text"] in world.browser("viewer").get(f"/p/default/episodes/{episode['id']}/why").text
