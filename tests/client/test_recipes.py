"""The manual's recipes, run as they are printed."""

import os
import subprocess
import sys

import pytest

import memoryreview.client
from memoryreview.web.views.connect import RECIPES, recipe
from tests.standin import StandIn


@pytest.fixture
def served(live_server, transactional_db, world, monkeypatch):
    # The client package is this same source under another name.
    monkeypatch.setitem(sys.modules, "memoryreview_client", memoryreview.client)
    world.memory("Greet the customer by name.")
    monkeypatch.setenv("MEMORYREVIEW_URL", live_server.url)
    monkeypatch.setenv("MEMORYREVIEW_TOKEN", world.agent.token)
    return world


def waiting(world):
    return [each["text"] for each in world.viewer.get("/proposals", state="pending")["items"]]


def test_curl(served):
    ran = subprocess.run(
        ["bash", "-ec", recipe("curl")], capture_output=True, text=True, env=os.environ | {"no_proxy": "*"}
    )
    assert ran.returncode == 0 and "Greet the customer by name." in ran.stdout
    assert waiting(served) == ["Refund as a voucher."]


def test_python(served, capsys):
    exec(recipe("Python"), {})
    assert "Greet the customer by name." in capsys.readouterr().out and waiting(served) == [
        "Refund as a voucher."
    ]


def test_the_openai_sdk(served, monkeypatch):
    with StandIn(lambda system, messages: f"Heeded: {'Greet the customer' in system}") as model:
        for name, value in {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "key", "MODEL": "small"}.items():
            monkeypatch.setenv(name, value)
        exec(recipe("The OpenAI SDK"), {})
    episode = served.viewer.get("/episodes")["items"][0]
    assert episode["messages"][-1]["content"] == "Heeded: True" and episode["receipt"]


def test_settings_shows_each_with_this_servers_address(world, settings):
    settings.PUBLIC_URL = "https://memory.example.com"
    page = world.browser("viewer").get("/p/default/settings/connect")
    assert [name for _, group in page.context["groups"] for name, _ in group] == list(RECIPES)
    assert "https://memory.example.com/api/v1/" in page.text and "https://memory.example.com/mcp" in page.text
    assert "127.0.0.1" not in page.text
