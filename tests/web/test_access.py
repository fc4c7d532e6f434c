"""Every page, with every role, signed out, and as a member of another project."""

import pytest
from django.test import Client

from memoryreview.models import Source
from memoryreview.web.urls import in_project
from tests.ingest.test_stores import load
from tests.learning.tool_runs import a_pattern
from tests.world import World

RANKS = {"viewer": 1, "reviewer": 2, "admin": 3}
# name, method, path, the least role
PAGES = [
    ("queue", "get", "", "viewer"),
    ("undo", "post", "undo", "reviewer"),
    ("bulk-proposals", "get", "proposals/bulk?action=approve&id={proposal}", "reviewer"),
    ("bulk-proposals", "post", "proposals/bulk?action=approve", "reviewer"),
    ("proposal", "get", "proposals/{proposal}", "viewer"),
    ("proposal", "post", "proposals/{proposal}", "reviewer"),
    ("proposal-preview", "post", "proposals/{proposal}/preview", "reviewer"),
    ("second-opinion", "get", "proposals/{proposal}/second-opinion", "viewer"),
    ("second-opinion", "post", "proposals/{proposal}/second-opinion", "reviewer"),
    ("presence", "post", "proposals/{proposal}/presence", "reviewer"),
    ("replay", "post", "proposals/{proposal}/replay", "reviewer"),
    ("replay-cases", "get", "proposals/{proposal}/replay/cases", "viewer"),
    ("cases", "get", "families/refunds/cases", "viewer"),
    ("cases", "post", "families/refunds/cases", "reviewer"),
    ("conflict", "get", "proposals/{proposal}/conflict/{memory}", "viewer"),
    ("conflict", "post", "proposals/{proposal}/conflict/{memory}", "reviewer"),
    ("revision", "get", "proposals/{proposal}/revisions/1", "viewer"),
    ("answer", "get", "answers/{answer}", "viewer"),
    ("bulk-progress", "get", "bulk/progress", "reviewer"),
    ("case", "get", "cases/{case}", "reviewer"),
    ("case", "post", "cases/{case}", "reviewer"),
    ("families", "post", "families", "admin"),
    ("overview", "get", "overview", "viewer"),
    ("family-overview", "get", "families/refunds/overview", "viewer"),
    ("trials", "get", "trials", "viewer"),
    ("trial", "get", "trials/{trial}", "viewer"),
    ("trial", "post", "trials/{trial}", "reviewer"),
    ("try-proposal", "get", "proposals/{proposal}/trial", "reviewer"),
    ("try-proposal", "post", "proposals/{proposal}/trial", "reviewer"),
    ("try-withholding", "get", "memories/{memory}/trial", "reviewer"),
    ("try-withholding", "post", "memories/{memory}/trial", "reviewer"),
    ("rechecks", "get", "rechecks", "viewer"),
    ("checks", "get", "checks", "viewer"),
    ("source", "get", "sources/{source}", "viewer"),
    ("memories", "get", "memories", "viewer"),
    ("bulk-memories", "get", "memories/bulk?action=revert&id={memory}", "reviewer"),
    ("bulk-memories", "post", "memories/bulk?action=revert", "reviewer"),
    ("memory", "get", "memories/{memory}", "viewer"),
    ("memory", "post", "memories/{memory}", "reviewer"),
    ("memory-preview", "post", "memories/{memory}/preview", "reviewer"),
    ("blame", "get", "memories/{memory}/blame", "viewer"),
    ("reach", "get", "memories/{memory}/reach", "viewer"),
    ("episode", "post", "episodes/{episode}", "reviewer"),
    ("why", "get", "episodes/{episode}/why", "viewer"),
    ("family-history", "get", "families/refunds/history", "viewer"),
    ("rollback", "get", "families/refunds/rollback", "viewer"),
    ("rollback", "post", "families/refunds/rollback", "reviewer"),
    ("erasure", "get", "settings/erasure", "admin"),
    ("erasure", "post", "settings/erasure", "admin"),
    ("import", "get", "import", "reviewer"),
    ("import", "post", "import", "reviewer"),
    ("store", "get", "import/stores/{store}", "viewer"),
    ("store", "post", "import/stores/{store}", "reviewer"),
    ("export", "get", "export.jsonl", "viewer"),
    ("consolidations", "get", "families/refunds/consolidations", "viewer"),
    ("consolidations", "post", "families/refunds/consolidations", "reviewer"),
    ("consolidation", "get", "families/refunds/consolidations/{run}", "viewer"),
    ("consolidation", "post", "families/refunds/consolidations/{run}", "reviewer"),
    ("patterns", "get", "families/refunds/patterns", "viewer"),
    ("pattern", "get", "patterns/{pattern}", "viewer"),
    ("pattern", "post", "patterns/{pattern}", "reviewer"),
    ("pattern-steps", "get", "patterns/{pattern}/steps", "viewer"),
    ("estimate", "get", "families/refunds/estimate", "reviewer"),
    ("daily", "post", "families/refunds/daily", "admin"),
    ("step-replay", "get", "families/refunds/step-replay", "viewer"),
    ("step-replay", "post", "families/refunds/step-replay", "admin"),
    ("draft-from-episodes", "post", "episodes/draft", "reviewer"),
    ("lesson", "get", "lessons/new?id={episode}", "reviewer"),
    ("lesson", "post", "lessons/new", "reviewer"),
    ("episodes", "get", "episodes", "viewer"),
    ("episode", "get", "episodes/{episode}", "viewer"),
    ("episode-messages", "get", "episodes/{episode}/messages.json", "viewer"),
    ("families", "get", "families", "viewer"),
    ("family", "get", "families/refunds", "viewer"),
    ("curve", "get", "families/refunds/curve", "viewer"),
    ("studies", "get", "families/refunds/studies", "viewer"),
    ("studies", "post", "families/refunds/studies", "reviewer"),
    ("study", "get", "families/refunds/studies/{study}", "viewer"),
    ("study", "post", "families/refunds/studies/{study}", "reviewer"),
    ("policy", "get", "families/refunds/policy", "viewer"),
    ("policy", "post", "families/refunds/policy", "admin"),
    ("audit", "get", "audit", "viewer"),
    ("audit", "post", "audit", "viewer"),
    ("checkpoint", "get", "audit/checkpoint.json", "viewer"),
    ("audit-export", "get", "audit/export.csv", "viewer"),
    ("members", "get", "settings", "viewer"),
    ("members", "post", "settings", "admin"),
    ("tokens", "get", "settings/tokens", "viewer"),
    ("tokens", "post", "settings/tokens", "viewer"),
    ("notices", "get", "settings/notices", "admin"),
    ("notices", "post", "settings/notices", "admin"),
    ("connect", "get", "settings/connect", "viewer"),
    ("connect", "post", "settings/connect", "admin"),
    ("arrivals", "get", "settings/connect/arrivals", "viewer"),
    ("promote", "get", "memories/{memory}/promote", "reviewer"),
    ("promote", "post", "memories/{memory}/promote", "reviewer"),
    ("server", "get", "settings/server", "viewer"),
]


@pytest.fixture
def ids(world):
    world.policy("shop", runner="external")
    (case,) = world.cases(1, "shop")
    world.propose("Offer a repair.", "shop")
    return {
        "case": case["id"],
        "pattern": a_pattern(world)["id"],
        "answer": world.play(lambda run: "voucher")[0]["id"],
        "memory": world.memory()["id"],
        "proposal": world.propose("Ask for the receipt.")["id"],
        "episode": world.episode()["id"],
        "store": load(world, ["Be brief."]).stores[0],
        "run": world.reviewer.post("/consolidations", {"family": "refunds", "strategy": "awm"})["items"][0][
            "id"
        ],
        "source": Source.objects.first().pk,
        "trial": world.reviewer.post(
            f"/proposals/{world.propose('Greet by name.')['id']}/trial", {"revision": 1}
        )["id"],
        "study": world.replayable(1) and world.reviewer.post("/studies", {"family": "refunds"})["id"],
    }


def test_the_table_names_every_page():
    # The demo's page exists only in the demo, and an upload's only for its sender. Their own tests try them.
    assert {"demo", "upload", *(name for name, *_ in PAGES)} == {pattern.name for pattern in in_project}


def test_each_page_opens_to_its_roles_only(world, ids):
    clients = {role: world.browser(role) for role in RANKS}
    outsider = World("other").browser("admin")
    for _, method, path, least in PAGES:
        url = "/p/default/" + path.format(**ids)
        assert getattr(Client(), method)(url).url.startswith("/sign-in"), url
        assert getattr(outsider, method)(url).status_code == 404, url
        for role, client in clients.items():
            allowed = {200} if method == "get" else {200, 302, 409, 422}
            expected = allowed if RANKS[role] >= RANKS[least] else {403}
            assert getattr(client, method)(url).status_code in expected, (role, method, url)


def test_an_id_from_another_project_is_not_found(world, ids):
    outsider = World("other").browser("admin")
    for _, method, path, _ in PAGES:
        if "/{" in path or "/refunds" in path:
            assert getattr(outsider, method)("/p/other/" + path.format(**ids)).status_code == 404, path


def test_bulk_pages_do_not_show_another_projects_text(world, ids):
    outsider = World("other").browser("admin")
    for kind, action, name in (("proposals", "approve", "proposal"), ("memories", "retire", "memory")):
        assert (
            "Nothing is selected" in outsider.get(f"/p/other/{kind}/bulk?action={action}&id={ids[name]}").text
        )


def test_a_post_needs_the_csrf_token(world, ids):
    client = Client(enforce_csrf_checks=True)
    client.force_login(world.user("reviewer"), "django.contrib.auth.backends.ModelBackend")
    response = client.post(f"/p/default/proposals/{ids['proposal']}", {"action": "approve", "revision": 1})
    assert response.status_code == 403
    assert world.served() == ["Refund as a voucher."]


@pytest.mark.parametrize("junk", ["\x00", "-1", "9" * 30, "²", "<b>", "x" * 300])
def test_junk_in_a_query_string_never_fails_a_page(world, reviewer, ids, junk):
    names = ("q", "family", "page", "do", "to", "from", "version", "since", "as_of", "actor", "id")
    names += ("budget_tokens", "start", "end", "outcome")
    for _, method, path, _ in PAGES:
        if method == "get" and "settings" not in path:
            url = "/p/default/" + path.format(**ids).partition("?")[0]
            for chosen in (names, ("q", "page", "to", "from", "version", "query", "actor", "subject")):
                assert reviewer.get(url, dict.fromkeys(chosen, junk)).status_code in (200, 404, 422), url
