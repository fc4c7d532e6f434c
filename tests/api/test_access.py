"""Every route, tried by every kind of caller."""

import pytest

from tests.ingest.test_stores import load
from tests.learning.tool_runs import a_pattern
from tests.world import Caller, World

ADMINS = {"admin"}
REVIEWERS = {"reviewer", *ADMINS}
PEOPLE = {"viewer", *REVIEWERS}
PROPOSERS = {"agent", *REVIEWERS}
READERS = {"agent", *PEOPLE}

EPISODE = {"family": "refunds", "task": "Refund order 88"}
FILE = {"family": "refunds", "session": "s", "path": "a.md"}
QUERIES = {"GET /notes": "?session=s", "GET /files": "?family=refunds"}
ROUTES = {
    "POST /recall": (READERS, {"family": "refunds"}),
    "POST /episodes": (PROPOSERS, EPISODE),
    "POST /episodes/batch": (PROPOSERS, {"items": [EPISODE]}),
    "POST /episodes/{id}/feedback": (PROPOSERS, {"outcome": "failure"}),
    "GET /episodes": (PEOPLE, None),
    "GET /episodes/{id}": (PEOPLE, None),
    "POST /feedback": (PROPOSERS, {"session": "run", "outcome": "failure"}),
    "POST /transcripts": (PROPOSERS, {"format": "codex", "family": "refunds", "session": "s", "lines": []}),
    "POST /imports": (PROPOSERS, {"family": "refunds", "files": [{"name": "a", "content": "e30="}]}),
    "GET /imports/{id}": (PROPOSERS, None),
    "GET /token": (READERS, None),
    "POST /memories/{id}/parcel": (REVIEWERS, {"version": 1}),
    "POST /promotions": (REVIEWERS, {}),
    "POST /proposals": (PROPOSERS, {"family": "refunds", "text": "Be brief.", "sources": ["run-1"]}),
    "GET /proposals": (READERS, None),
    "GET /proposals/{id}": (READERS, None),
    "PATCH /proposals/{id}": (REVIEWERS, {"revision": 1, "text": "Be brief."}),
    "POST /proposals/{id}/withdraw": (PROPOSERS, None),
    "POST /proposals/{id}/decision": (REVIEWERS, {"action": "approve", "revision": 1}),
    "GET /memories": (READERS, None),
    "GET /memories/{id}": (READERS, None),
    "GET /memories/{id}/versions": (PEOPLE, None),
    "POST /memories/{id}/decision": (REVIEWERS, {"action": "retire", "version": 1}),
    "POST /proposals/{id}/replay": (REVIEWERS, None),
    "POST /proposals/{id}/second-opinion": (REVIEWERS, None),
    "POST /proposals/{id}/comments": (REVIEWERS, {"text": "Why?"}),
    "POST /cases/batch": (REVIEWERS, {"items": [{"family": "refunds", "task": "Refund order 9"}]}),
    "GET /cases": (PEOPLE, None),
    "PATCH /cases/{id}": (REVIEWERS, {"expected": "cash"}),
    "POST /proposals/{id}/replay/stop": (REVIEWERS, None),
    "DELETE /cases/{id}": (REVIEWERS, None),
    "POST /replay/claim": ({"runner"}, {"limit": 1}),
    "POST /replay/renew": ({"runner"}, {"ids": []}),
    "POST /replay/runs/{id}": ({"runner"}, {"output": "voucher"}),
    "GET /families": (PEOPLE, None),
    "PATCH /families/{name}": (ADMINS, {"review_days": 7}),
    "GET /episodes/{id}/memory": (PEOPLE, None),
    "POST /episodes/{id}/decision": (REVIEWERS, {"action": "hold"}),
    "GET /memories/{id}/blame": (PEOPLE, None),
    "GET /memories/{id}/reach": (PEOPLE, None),
    "GET /families/{name}/diff": (PEOPLE, None),
    "POST /families/{name}/rollback": (REVIEWERS, {"to": 0}),
    "POST /decisions/{id}/undo": (REVIEWERS, None),
    "POST /erasures": (ADMINS, {"subject": "kim"}),
    "POST /notes": (PROPOSERS, {"family": "refunds", "session": "s", "text": "Be brief."}),
    "GET /notes": (PROPOSERS, None),
    "DELETE /notes/{id}": (PROPOSERS, None),
    "POST /sessions/end": (PROPOSERS, {"session": "s"}),
    "POST /claims": (PROPOSERS, {"family": "refunds", "text": "Be brief."}),
    "GET /files": (READERS, None),
    "PUT /files": (PROPOSERS, FILE | {"text": "Be brief."}),
    "POST /files/delete": (PROPOSERS, FILE),
    "GET /stores": (PEOPLE, None),
    "POST /stores/{id}/adopt": (REVIEWERS, {"confidence": 0.5}),
    "POST /route": (READERS, {"task": "Refund order 88"}),
    "POST /consolidations": (REVIEWERS, {"family": "refunds", "strategy": "awm"}),
    "GET /families/{name}/patterns": (PEOPLE, None),
    "PATCH /patterns/{id}": (REVIEWERS, {"muted": True}),
    "GET /consolidations": (PEOPLE, None),
    "GET /consolidations/{id}": (PEOPLE, None),
    "POST /consolidations/{id}/stop": (REVIEWERS, None),
    "GET /audit": (PEOPLE, None),
    "GET /audit/checkpoint": (PEOPLE, None),
    "POST /proposals/{id}/trial": (REVIEWERS, {"revision": 1}),
    "POST /memories/{id}/trial": (REVIEWERS, {"version": 1}),
    "GET /trials": (PEOPLE, None),
    "GET /trials/{id}": (PEOPLE, None),
    "POST /trials/{id}/stop": (REVIEWERS, None),
    "POST /studies": (REVIEWERS, {"family": "refunds"}),
    "GET /studies": (PEOPLE, None),
    "GET /studies/{id}": (PEOPLE, None),
    "POST /studies/{id}/stop": (REVIEWERS, None),
}


def request_for(route, world, by=None):
    """The route's request, about a fresh object if it names one."""
    method, path = route.split()
    if "studies" in path:
        world.memory()
        world.replayable(1)
    if "{id}" in path:
        kind, text = path.split("/")[1], f"Private lesson {world.seq}."
        if "replay" in path or kind == "cases":
            case = world.replayable(1)[0]
        make = {
            "proposals": world.propose,
            "memories": world.memory,
            "stores": lambda text: {"id": load(world, [text]).stores[0]},
            "consolidations": lambda text: world.reviewer.post(
                "/consolidations", ROUTES["POST /consolidations"][1]
            )["items"][0],
            "patterns": lambda text: a_pattern(world),
            "notes": lambda text: (by or world.agent).post("/notes", ROUTES["POST /notes"][1]),
            "imports": lambda text: (by or world.agent).post("/imports", ROUTES["POST /imports"][1], 202),
            "decisions": lambda text: world.decide(world.propose(text))["decision"],
            "trials": lambda text: world.reviewer.post(
                f"/proposals/{world.propose(text)['id']}/trial", {"revision": 1}
            ),
            "studies": lambda text: world.reviewer.post("/studies", {"family": "refunds"}),
            "cases": lambda text: case,
            "replay": lambda text: world.propose(text) and world.claim(1)[0],
        }.get(kind)
        path = path.replace("{id}", (make(text) if make else world.episode())["id"])
    body = ROUTES[route][1]
    if path.endswith("rollback"):
        body = body | {"seq": world.memory()["seq"]}
    if path == "/promotions":
        parcel = world.reviewer.post(f"/memories/{world.memory()['id']}/parcel", {"version": 1})
        body = parcel | {"identity": f"elsewhere-{world.seq}"}
    if path == "/feedback":
        world.episode(session="run")
    if path == "/files/delete":
        world.memory(path="a.md")
    return method, path.replace("{name}", "refunds") + QUERIES.get(route, ""), body


def test_the_table_names_every_route(db):
    paths = Caller(None).get("/openapi.json")["paths"]
    routes = {f"{verb.upper()} {path.removeprefix('/api/v1')}" for path in paths for verb in paths[path]}
    assert routes == set(ROUTES)


@pytest.mark.parametrize("route", ROUTES)
def test_a_route_admits_its_roles_and_no_one_else(world, route, monkeypatch):
    # Nothing calls this model, but an opinion cannot be asked for without one.
    monkeypatch.setenv("MEMORYREVIEW_CHECKER_MODEL", "unused")
    monkeypatch.setenv("MEMORYREVIEW_MODEL_URL", "http://127.0.0.1:1/v1")
    world.episode(key="run-1")
    allowed = ROUTES[route][0]
    callers = {role: getattr(world, role) for role in READERS} | {"runner": world.caller("runner")}
    refused = [(Caller(None), 401), (Caller("mr_unknown"), 401)]
    refused += [(caller, 403) for role, caller in callers.items() if role not in allowed]
    request, seq = request_for(route, world), world.seq
    for caller, status in refused:
        assert caller.call(*request, status)["status"] == status
    assert world.seq == seq
    for role in sorted(allowed):
        assert callers[role].send(*request_for(route, world, callers[role])).status_code in (200, 201, 202), (
            role
        )


@pytest.mark.parametrize("outsider", ["another project", "another family"])
def test_no_route_shows_or_changes_what_is_out_of_a_tokens_reach(world, outsider):
    private = [world.episode(key="run-1")["id"], world.memory("Private lesson.")["id"], "Private lesson"]
    private.append(world.propose()["id"])
    limited = outsider == "another family"
    caller = world.person("admin", families=["shop"]) if limited else World("other").admin
    runner = world.caller("runner", families=["shop"]) if limited else World("other").runner
    for route, (roles, _) in ROUTES.items():
        request, seq = request_for(route, world), world.seq
        response = (runner if "runner" in roles else caller).send(*request)
        if "{id}" in route or route == "POST /feedback":
            assert response.status_code == 404, route
        elif "{name}/" in route:
            # The other project may have a family of that name too.
            assert response.status_code in ([403] if limited else [200, 404, 409]), route
        elif (
            (route.startswith("GET") and route != "GET /files")
            or "runner" in roles
            or route in ("POST /sessions/end", "POST /route")
        ):
            assert response.status_code == 200, route
        else:
            elsewhere = {
                "POST /studies": [404, 409],
                "POST /proposals": [422],
                "POST /imports": [202],
                "POST /files/delete": [200, 404],
                "POST /consolidations": [409],
            }.get(route, [200, 201])
            assert response.status_code in ([403] if limited else elsewhere), route
        assert not [text for text in private if text in response.text], route
        assert world.seq == seq, route


@pytest.mark.parametrize("path", ["/episodes", "/proposals", "/memories"])
def test_listing_a_family_out_of_reach_is_forbidden(world, path):
    assert world.person("viewer", families=["shop"]).get(path, 403, family="refunds")["field"] == "family"


def test_a_browser_session_does_not_open_the_api(world):
    assert world.browser("admin").get("/api/v1/memories").status_code == 401
