"""The SDK's own client, and the manual's recipes, against a running server."""

import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import pytest
from asgiref.sync import async_to_sync, sync_to_async
from click.testing import CliRunner
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from memoryreview.cli.serve import mcp
from tests.ops.installation import free_port
from tests.paths import DOCS

pytestmark = pytest.mark.process

MANUAL = (DOCS / "how-to/mcp.md").read_text()


def block(heading, language):
    return re.search(rf"## {heading}\n.*?```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]


def configured(heading, url, token):
    """The manual's configuration for a host, with the address and the token filled in."""
    text = block(heading, "json").replace("http://127.0.0.1:8000", url)
    return json.loads(re.sub(r"\bTOKEN\b", token, text))["mcpServers"]["memoryreview"]


@asynccontextmanager
async def over_http(url, token, mode):
    host = configured("Streamable HTTP", url, token)
    async with (
        httpx2.AsyncClient(headers=host["headers"], trust_env=False) as http,
        Client(streamable_http_client(host["url"], http_client=http), mode=mode) as client,
    ):
        yield client


def over_stdio(url, token, mode):
    return Client(StdioServerParameters(**configured("stdio", url, token)), mode=mode)


@pytest.fixture(autouse=True)
def on_path(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.fixture
def url(live_server, transactional_db, world):
    return live_server.url


@pytest.mark.parametrize(
    ("connect", "mode"), [(over_http, "auto"), (over_http, "legacy"), (over_stdio, "legacy")]
)
def test_only_what_was_approved_is_recalled_and_only_in_the_tokens_families(url, world, connect, mode):
    world.memory("Ship by sea.", "shipping")
    token = world.caller("agent", families=["refunds"]).token

    async def talk(client):
        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result.content
            return result.structured_content

        episode = await call("record", family="refunds", task="退款 for order 88", outcome="success")
        lesson = {"text": "Refund as a voucher.", "applies_when": "Web orders.", "confidence": 0.8}
        proposal = await call("propose", family="refunds", sources=[episode["id"]], **lesson)
        await call("note", family="refunds", session="s", text="Prefers tea.", durable=True)
        assert (await call("recall", family="refunds", session="s"))["notes"][0]["reviewed"] is False
        assert (await call("recall", family="refunds", session="other"))["prompt"] == ""
        (noted,) = (await call("end_session", session="s"))["proposals"]
        assert (proposal["state"], noted["state"]) == ("pending", "pending")
        await sync_to_async(world.decide)(proposal)
        assert (await call("proposal_status", id=proposal["id"]))["state"] == "approved"
        prompt = (await call("recall", family="refunds", session="s"))["prompt"]
        assert "voucher" in prompt and "tea" not in prompt
        for tool, fields in (("recall", {}), ("record", {"task": "Ship it"}), ("propose", lesson)):
            refused = await client.call_tool(tool, {"family": "shipping", **fields})
            assert refused.is_error and "not for the family 'shipping'" in refused.content[0].text

    @async_to_sync
    async def connected():
        async with connect(url, token, mode) as client:
            assert "awaits review" in client.instructions
            await talk(client)

    connected()


@pytest.mark.parametrize(("heading", "printed"), [("Streamable HTTP", "voucher"), ("stdio", "pending")])
def test_the_recipe_runs(url, world, monkeypatch, capfd, heading, printed):
    world.memory()
    monkeypatch.setenv("MEMORYREVIEW_URL", url)
    monkeypatch.setenv("MEMORYREVIEW_TOKEN", world.agent.token)
    exec(block(heading, "python"), {})
    assert printed in capfd.readouterr().out


def test_stdio_does_not_start_with_a_token_or_an_address_that_will_never_do(url, world):
    for token, address, cause in (
        ("", url, "set MEMORYREVIEW_TOKEN"),
        ("wrong", url, "refused MEMORYREVIEW_TOKEN"),
        (world.runner.token, url, "yours is runner"),
        (world.agent.token, "localhost", "must start with http"),
        (world.agent.token, "http://localhost:port", "is not valid"),
    ):
        result = CliRunner().invoke(mcp, ["--url", address], env={"MEMORYREVIEW_TOKEN": token})
        assert (result.exit_code, result.stdout) == (1, "") and cause in result.stderr


def test_stdio_outlives_a_server_that_is_down_and_makes_no_data_folder(tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    env = os.environ | {"MEMORYREVIEW_TOKEN": "token", "MEMORYREVIEW_HOME": str(tmp_path / "home")}
    hello = {
        "protocolVersion": "2024-11-05",
        "capabilities": {},
        "clientInfo": {"name": "old", "version": "1"},
    }
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(["memoryreview", "mcp", "--url", url], env=env, text=True, **pipes) as process:
        for method, params in (("initialize", hello), ("tools/call", {"name": "recall"})):
            message = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            print(json.dumps(message), file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())["result"]
        rest, warning = process.communicate()
    assert answer["isError"] and f"{url} cannot be reached" in answer["content"][0]["text"]
    assert (process.returncode, rest) == (0, "") and "cannot be reached" in warning
    assert not (tmp_path / "home").exists()
