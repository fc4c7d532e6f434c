"""The tools and the endpoint, through plain JSON-RPC posts."""

import json
import subprocess
import sys

import pytest
from django.test import Client

from memoryreview.models import Episode
from tests.world import Caller

TOOLS = ["recall", "record", "propose", "note", "end_session", "proposal_status"]
LESSON = {
    "family": "refunds",
    "text": "Refund as a voucher.",
    "applies_when": "Web orders.",
    "confidence": 0.8,
}
MODERN = "2026-07-28"


def post(caller, method="ping", params=None, **headers):
    message = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params or {}}
    return caller.client.post("/mcp", json.dumps(message), "application/json", headers=headers)


def result(caller, tool, arguments):
    return post(caller, "tools/call", {"name": tool, "arguments": arguments}).json()["result"]


def call(caller, tool, **arguments):
    answer = result(caller, tool, arguments)
    assert not answer["isError"], answer
    assert json.loads(answer["content"][0]["text"]) == answer["structuredContent"]
    return answer["structuredContent"]


def refusal(caller, tool, **arguments):
    answer = result(caller, tool, arguments)
    assert answer["isError"], answer
    return answer["content"][0]["text"]


def test_recall_answers_as_the_api_does(world):
    world.memory()
    world.memory("Kim likes tea.", subject="kim")
    fields = {"family": "refunds", "query": "tea", "subject": "kim", "profile": {"name": "Kim"}}
    answer = call(world.agent, "recall", **fields)
    assert answer == world.recall(**fields) and len(answer["memories"]) == 2


def test_not_even_an_admin_has_a_tool_or_a_field_that_decides(world):
    listed = post(world.admin, "tools/list").json()["result"]["tools"]
    assert [tool["name"] for tool in listed] == TOOLS and "$ref" not in json.dumps(listed)
    reading = [tool["name"] for tool in listed if tool["annotations"]["readOnlyHint"]]
    assert reading == ["recall", "proposal_status"] and "awaits review" in listed[2]["description"]
    proposal = call(world.admin, "propose", **LESSON)
    assert "no such tool" in refusal(world.admin, "approve", id=proposal["id"])
    assert refusal(world.admin, "propose", **LESSON, state="approved") == "state: There is no such field."
    assert proposal["state"] == "pending" and world.served() == []


@pytest.mark.parametrize(
    ("role", "tool", "path", "body"),
    [
        ("agent", "recall", "/recall", {"family": "refunds", "as_of": 1}),
        ("agent", "recall", "/recall", {"famly": "refunds"}),
        ("agent", "record", "/episodes", {"family": "refunds"}),
        ("agent", "propose", "/proposals", LESSON | {"sources": ["missing"]}),
        ("agent", "propose", "/proposals", LESSON | {"sources": ["missing"], "approve": True}),
        ("agent", "propose", "/claims", LESSON | {"confidence": "0.8"}),
        ("agent", "note", "/notes", {"family": "refunds", "text": "No session."}),
        ("agent", "end_session", "/sessions/end", {"session": "s", "keep": True}),
        ("viewer", "record", "/episodes", {}),
    ],
)
def test_a_refusal_is_a_tool_error_with_the_apis_message(world, role, tool, path, body):
    caller = getattr(world, role)
    assert refusal(caller, tool, **body) == caller.send("POST", path, body).json()["detail"]


def test_a_proposal_with_no_sources_cites_its_session_or_only_its_own_word(world):
    episode = call(world.agent, "record", family="refunds", task="Refund order 88", session="s")
    assert call(world.agent, "propose", **LESSON, session="s")["sources"] == [episode["id"]]
    (source,) = call(world.agent, "propose", family="refunds", text="Ask first.", sources=[])["sources"]
    assert world.viewer.get(f"/episodes/{source}")["origin"] == "claim"


def test_sources_may_come_with_a_session_and_for_every_family(world):
    sources = [world.episode(subject="kim")["id"]]
    fields = LESSON | {"subject": "kim", "session": "s", "sources": sources}
    assert call(world.agent, "propose", **fields)["family"] == "refunds"
    proposal = call(world.agent, "propose", **fields, every_family=True)
    assert (proposal["family"], proposal["sources"]) == ("*", sources)


def test_status_gives_an_agent_its_own_proposal_and_no_text_once_it_is_decided(world):
    proposal = world.propose()
    assert "no such proposal" in refusal(world.caller("agent"), "proposal_status", id=proposal["id"])
    world.decide(proposal, "reject", reason="Too broad.")
    status = call(world.agent, "proposal_status", id=proposal["id"])
    assert (status["state"], status["text"], status["decision"]["reason"]) == ("rejected", None, "Too broad.")


def test_text_is_cleaned_as_the_api_cleans_it(world):
    call(world.agent, "record", family="refunds", task="Refund", metadata={"a\0": "\ud800"})
    assert Episode.objects.get().metadata == {"a\ufffd": "\ufffd"}


def test_a_crash_is_logged_and_not_told(world, monkeypatch, caplog):
    monkeypatch.setattr("memoryreview.recall.layers.recall", lambda *_, **__: {}["private words"])
    assert "private" not in refusal(world.agent, "recall", family="refunds") and "private" in caplog.text


def test_only_a_readers_token_opens_it(world):
    signed_in = Caller(None)
    signed_in.client = world.browser("admin")
    for stranger in (Caller(None), Caller("wrong"), signed_in):
        response = post(stranger)
        assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")
    assert post(world.runner).status_code == 403
    world.viewer.client = Client(enforce_csrf_checks=True, **world.viewer.client.defaults)
    response = post(world.viewer)
    assert response.json()["result"] == {} and not response.cookies and "Mcp-Session-Id" not in response


def test_a_foreign_host_or_origin_is_refused(world, settings):
    assert post(world.agent, Host="elsewhere.example").status_code == 400
    settings.ALLOWED_HOSTS = ["memory.example", "*"]
    assert post(world.agent, Host="memory.example", Origin="https://memory.example").status_code == 200
    for origin in ("http://elsewhere.example", "null", "http://["):
        assert post(world.agent, Host="elsewhere.example", Origin=origin).status_code == 403


def test_nothing_opens_a_stream(world):
    response = world.agent.client.get("/mcp", headers={"Accept": "text/event-stream"})
    assert (response.status_code, response["Allow"]) == (405, "POST")
    meta = {"protocolVersion": MODERN, "clientCapabilities": {}}
    params = {
        "notifications": {"toolsListChanged": True},
        "_meta": {f"io.modelcontextprotocol/{name}": value for name, value in meta.items()},
    }
    headers = {"MCP-Protocol-Version": MODERN, "Mcp-Method": "subscriptions/listen"}
    assert post(world.agent, "subscriptions/listen", params, **headers).json()["error"]["code"] == -32601


@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
def test_an_older_client_can_shake_hands(world, version):
    hello = {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "old", "version": "1"}}
    answer = post(world.agent, "initialize", hello).json()["result"]
    assert answer["protocolVersion"] == version and "awaits review" in answer["instructions"]
    ready = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    assert world.agent.client.post("/mcp", ready, "application/json").status_code == 202
    assert post(world.agent, "tools/list", **{"MCP-Protocol-Version": version}).json()["result"]["tools"]


@pytest.mark.parametrize(
    ("body", "cause"), [("{", "not valid JSON"), ("[]", "single JSON-RPC"), ("[" * 200 + "]" * 200, "nested")]
)
def test_a_broken_message_is_told_why(world, body, cause):
    response = world.agent.client.post("/mcp", body, "application/json")
    assert response.status_code == 400 and cause in response.json()["error"]["message"]


def test_the_size_limit_is_ours_and_not_the_sdks(world):
    assert call(world.agent, "recall", family="refunds", profile={"bio": "x" * 5 * 2**20})["cut_short"]
    response = post(world.agent, params={"padding": "x" * 25 * 2**20})
    assert response.status_code == 413 and "25 MB" in response.json()["detail"]


@pytest.mark.process
@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("memoryreview.wsgi, memoryreview.urls, memoryreview.cli.serve", "mcp"),
        ("memoryreview.api.mcp.stdio", "django"),
    ],
)
def test_the_server_starts_without_the_sdk_and_the_relay_without_django(modules, unwanted):
    code = f"import sys, {modules}; sys.exit({unwanted!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
