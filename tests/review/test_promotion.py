import json

import pytest

from tests.world import World, visible_text

SAID = "I am Ida, at 4 Elm Road, and I paid by voucher."


@pytest.fixture
def production(world):
    production = World("production")
    yield production
    assert production.fault() is None


@pytest.fixture
def memory(world):
    episode = world.episode(
        subject="ida", session="s-9", task=SAID, outcome="failure", metadata={"phone": "555-01"}
    )
    return world.memory(
        sources=[{"episode": episode["id"], "quote": "paid by voucher"}], not_when="In a store."
    )


def promote(source, target, memory, status=201, **fields):
    version = source.read(memory["id"])["version"]
    parcel = source.reviewer.post(f"/memories/{memory['id']}/parcel", {"version": version, **fields})
    return target.reviewer.post("/promotions", parcel, status)


def approve(world, proposal):
    return world.read(world.decide(proposal)["memory"])


def test_it_waits_for_review_and_later_changes_follow_it(world, production, memory):
    proposal = promote(world, production, memory)
    assert (proposal["op"], proposal["state"], production.served()) == ("add", "pending", [])
    assert {each["severity"] for each in proposal["findings"]} <= {"info"}
    copy = approve(production, proposal)
    assert (copy["text"], copy["not_when"]) == (memory["text"], "In a store.")
    assert "very words" in promote(world, production, memory, 409)["detail"]

    edited = world.edit(memory, text="Refund as a gift card.", not_when=None)
    older, update = promote(world, production, memory), promote(world, production, memory)
    assert production.reread(older)["state"] == "withdrawn"
    updated = approve(production, update)
    assert (updated["id"], updated["text"], updated["not_when"]) == (copy["id"], edited["text"], None)

    production.edit(updated, text="Refund as store credit.")
    assert approve(world, promote(production, world, copy))["id"] == memory["id"]

    world.act(world.read(memory["id"]), "retire", reason="The scheme ended.")
    assert approve(production, promote(world, production, memory))["status"] == "retired"
    promote(world, production, memory, 409)


def test_a_merge_arrives_as_a_merge(world, production):
    parts = [world.memory(text) for text in ("Refund as a voucher.", "Greet the customer.")]
    for part in parts:
        approve(production, promote(world, production, part))
    wording = {
        "text": "Greet the customer, and refund as a voucher.",
        "applies_when": "A refund.",
        "confidence": 0.7,
    }
    merged = approve(world, world.change("merge", *parts, **wording))
    approve(production, promote(world, production, merged))
    assert production.served() == [merged["text"]]


@pytest.mark.parametrize(
    ("extent", "arrives"), [(None, []), ("quote", ["voucher"]), ("episode", ["voucher", "Elm"])]
)
def test_no_more_is_copied_than_was_chosen(world, production, memory, extent, arrives):
    source = world.viewer.ids("/episodes", subject="ida")[0]
    promote(world, production, memory, copies={source: extent} if extent else {})
    there = json.dumps(production.viewer.get("/episodes"))
    assert [word for word in ("voucher", "Elm", "555-01", "s-9") if word in there] == arrives
    assert ('"ida"' in there) == bool(extent)
    if extent:
        production.admin.post("/erasures", {"subject": "ida"})
        assert "voucher" not in json.dumps(production.viewer.get("/episodes"))


def test_only_the_version_that_was_seen_and_only_its_sources(world, memory):
    path = f"/memories/{memory['id']}/parcel"
    world.reviewer.post(path, {"version": 1, "copies": {world.episode()["id"]: "episode"}}, 422)
    world.edit(memory, text="Refund as a gift card.")
    world.reviewer.post(path, {"version": 1}, 409)


def test_the_page_needs_a_reviewer_of_both_and_shows_the_record(world, production, memory):
    world.episode(receipt=world.recall()["receipt"], outcome="success")
    browser, path = world.browser("reviewer"), f"/p/default/memories/{memory['id']}/promote"
    production.person("viewer", "default-reviewer")
    assert "reviewer in no other project" in visible_text(browser.get(path))
    assert browser.post(path, {"seen": 1, "to": "production"}).status_code == 422
    production.person("reviewer", "default-reviewer")
    assert "as a new memory" in visible_text(browser.get(path))
    page = visible_text(browser.post(path, {"seen": 1, "to": "production"}, follow=True))
    assert "Its record in default" in page
    assert "Learnt from 1 episode: 0 succeeded, 1 failed" in page
    assert "Served in 1 episode: 1 succeeded, 0 failed" in page
    assert "Elm" not in page


def test_an_agent_cannot_pass_its_episode_off_as_promoted(world):
    world.agent.post("/episodes", {"family": "refunds", "task": "Refund it.", "origin": "promoted"}, 403)


def test_a_subjects_memory_for_every_family(world, production):
    memory = world.memory(
        "Prefers email.", "*", subject="ida", kind="preference", sources=[world.episode(subject="ida")["id"]]
    )
    approve(production, promote(world, production, memory))
    assert production.served(subject="ida") == ["Prefers email."]
