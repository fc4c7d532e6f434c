"""Bad input gets problem JSON that names the field, and changes nothing."""

import json

import pytest

from memoryreview.lib import limits
from tests.world import Caller

EPISODE = {"family": "refunds", "task": "Refund order 88"}
PROPOSAL = {"family": "refunds", "text": "Be brief.", "sources": ["run-1"]}
RECALL = {"family": "refunds"}
TARGET = {"memory": "mem_1", "version": 1}
BAD = {
    "/episodes": [
        ({"family": None}, "family"),
        ({"family": "*"}, "family"),
        ({"family": "a/b"}, "family"),
        ({"task": " "}, "task"),
        ({"key": "k" * 201}, "key"),
        ({"outcome": "great"}, "outcome"),
        ({"score": "1"}, "score"),
        ({"score": 10**400}, "score"),
        ({"messages": "hello"}, "messages"),
        ({"messages": [{"content": "hello"}]}, "messages.0.role"),
        ({"occurred_at": "yesterday"}, "occurred_at"),
        ({"metadata": []}, "metadata"),
        ({"colour": None}, "colour"),
        ({"body": 1}, "body"),
    ],
    "/proposals": [
        ({"text": None}, "text"),
        ({"text": ""}, "text"),
        ({"sources": None}, "sources"),
        ({"sources": []}, "sources"),
        ({"sources": ["run-1", "run-2"]}, "sources.1"),
        ({"sources": [{"episode": "run-1", "stance": "maybe"}]}, "sources.0.stance"),
        ({"confidence": 1.1}, "confidence"),
        ({"confidence": True}, "confidence"),
        ({"kind": "rumour"}, "kind"),
        ({"family": "*"}, "subject"),
        ({"op": []}, "op"),
        ({"op": "update"}, "targets"),
        ({"op": "retire"}, "targets"),
        ({"op": "merge", "targets": [TARGET]}, "targets"),
        ({"op": "merge", "targets": [TARGET, TARGET]}, "targets"),
        ({"targets": [TARGET]}, "targets"),
        ({"op": "update", "targets": [TARGET]}, "targets.0.memory"),
        ({"op": "update", "targets": [TARGET | {"version": 2**40}]}, "targets.0.version"),
    ],
    "/recall": [
        ({"family": None}, "family"),
        ({"subject": " "}, "subject"),
        ({"limit": 101}, "limit"),
        ({"limit": 0}, "limit"),
        ({"budget_tokens": 0}, "budget_tokens"),
        ({"as_of": -1}, "as_of"),
        ({"as_of": True}, "as_of"),
        ({"query": 7}, "query"),
    ],
}


def nested(depth):
    return "[" * depth + "]" * depth


@pytest.mark.parametrize(
    ("path", "good"), [("/episodes", EPISODE), ("/proposals", PROPOSAL), ("/recall", RECALL)]
)
def test_an_invalid_field_is_named_and_nothing_is_saved(world, path, good):
    world.episode(key="run-1")
    seq = world.seq
    for fields, field in BAD[path]:
        problem = world.reviewer.post(path, good | fields, 422)
        assert (problem["field"], problem["detail"].split(": ")[0]) == (field, field)
    assert world.seq == seq


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ("", "JSON object"),
        ("null", "JSON object"),
        ("[]", "JSON object"),
        ('"text"', "JSON object"),
        ('{"family": ', "not valid JSON"),
        ('{"score": NaN}', "finite"),
        ('{"score": 1e999}', "finite"),
        pytest.param("9" * 5000, "too long", id="long number"),
        pytest.param(nested(101), "100 deep", id="deep"),
        pytest.param(nested(50_000), "100 deep", id="very deep"),
        (b'{"task": "\xff"}', "UTF-8"),
    ],
)
def test_a_body_that_is_not_a_json_object_is_refused(world, body, told):
    assert told in world.agent.post("/episodes", body, 422)["detail"]


def test_json_nested_to_the_limit_is_stored(world):
    deepest = json.loads(nested(limits.JSON_DEPTH - 1))
    assert world.viewer.get(f"/episodes/{world.episode(expected=deepest)['id']}")["expected"] == deepest


@pytest.mark.parametrize(
    ("path", "body", "told"),
    [
        ("/episodes", lambda: EPISODE | {"task": "x" * (10 * limits.MB + 1)}, "10 MB"),
        ("/episodes", lambda: b" " * (25 * limits.MB + 1), "25 MB"),
        ("/episodes/batch", lambda: {"items": [EPISODE] * 1001}, "1,000"),
        ("/proposals", lambda: PROPOSAL | {"text": "山" * 35_000}, "100 KB"),
        ("/proposals", lambda: PROPOSAL | {"sources": ["run-1"] * 501}, "500"),
    ],
)
def test_what_is_over_a_limit_is_too_large(world, path, body, told):
    assert told in world.agent.post(path, body(), 413)["detail"]


def test_what_is_at_each_limit_is_accepted(world):
    name = "山" * 200
    items = [{"family": name, "task": f"Task {number}"} for number in range(1000)]
    ids = [item["id"] for item in world.agent.post("/episodes/batch", {"items": items})["items"]]
    memory = world.memory("x" * 100 * limits.KB, name, subject=name, key=name, sources=ids[:500])
    assert len(memory["sources"]) == 500
    update = world.change("update", memory, text="Shorter.", sources=ids[-1:])
    assert update["sources"] == [ids[-1], *ids[:499]]


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/nothing", 404),
        ("GET", "/memories/", 404),
        ("GET", "/memories/%00", 404),
        ("GET", "/episodes/%00", 404),
        ("GET", "/proposals/%ED%A0%80", 404),
        ("DELETE", "/memories/mem_1", 405),
        ("GET", "/memories?limit=501", 422),
    ],
)
def test_every_failure_is_problem_json(world, method, path, status):
    response = world.admin.send(method, path)
    assert (response.status_code, response["Content-Type"]) == (status, "application/problem+json")
    assert response.json().keys() >= {"type", "title", "status", "detail"}


def test_a_crash_is_problem_json_that_gives_nothing_away(world, monkeypatch):
    monkeypatch.setattr("memoryreview.recall.serve_memories.pack", None)
    world.agent.client.raise_request_exception = False
    assert "NoneType" not in world.agent.post("/recall", RECALL, 500)["detail"]


def test_a_caller_with_no_token_is_told_the_scheme(db):
    assert Caller(None).send("GET", "/memories")["WWW-Authenticate"] == "Bearer"


def test_the_docs_page_loads_nothing_from_elsewhere(db):
    page = Caller(None).send("GET", "/docs")
    assert page.status_code == 200
    assert '="http' not in page.text


@pytest.mark.parametrize("bad", ["\x00", "\ud800", "\udfff"], ids=ascii)
def test_nul_and_lone_surrogates_become_the_replacement_character(world, bad):
    def fields(text):
        return {"key": text, "messages": [{"role": "user", "content": text}], "metadata": {text: [text]}}

    sent, kept = f"a{bad}b", "a\ufffdb"
    stored = world.viewer.get(f"/episodes/{world.episode(sent, **fields(sent))['id']}")
    assert stored.items() >= fields(kept).items()
    world.memory(sent, sent, sources=[sent])
    assert world.served(sent, query=sent) == [kept]
    assert world.viewer.ids("/episodes", q="a\x00b", key="a\x00b") == [stored["id"]]


def test_a_whole_surrogate_pair_is_kept(world):
    assert world.episode(task="Thanks 🙂")["task"] == "Thanks 🙂"


def test_null_stands_for_an_optional_field_left_out(world):
    schemas = world.agent.get("/openapi.json")["components"]["schemas"]
    episode = world.agent.post("/episodes", dict.fromkeys(schemas["EpisodeIn"]["properties"]) | EPISODE)
    assert (episode["outcome"], episode["messages"], episode["metadata"]) == ("unknown", [], {})
    body = dict.fromkeys(schemas["ProposalIn"]["properties"]) | PROPOSAL | {"sources": [episode["id"]]}
    proposal = world.agent.post("/proposals", body, 201)
    assert (proposal["op"], proposal["kind"]) == ("add", "lesson")
    assert world.agent.post("/recall", dict.fromkeys(schemas["RecallIn"]["properties"]) | RECALL)["seq"] == 0
