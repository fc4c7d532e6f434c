"""The check that uses embeddings, with a stand-in that knows a few synonyms."""

import pytest

from memoryreview.evidence.checks import nearest_by_meaning
from memoryreview.models import Proposal, Vector
from memoryreview.recall import hybrid, vectors
from tests.standin import Response, StandIn
from tests.world import World, queries, visible_text

TOPICS = [("voucher", "coupon"), ("parcel", "package")]
VOUCHER, COUPON = "Refund as a voucher.", "Compensate shoppers with a coupon."


def by_topic(texts):
    return [[0.1, *(float(any(word in text for word in topic)) for topic in TOPICS)] for text in texts]


@pytest.fixture(autouse=True)
def server(monkeypatch):
    monkeypatch.setattr(hybrid, "_outage", hybrid._Outage())
    with StandIn() as server:
        server.embed = by_topic
        monkeypatch.setenv("MEMORYREVIEW_EMBEDDINGS", "topics")
        monkeypatch.setenv("MEMORYREVIEW_EMBEDDINGS_URL", server.url)
        yield server


def close(world, proposal):
    return [each for each in world.reread(proposal)["findings"] if each["check"] == "close-in-meaning"]


def test_a_reworded_memory_is_shown_but_never_blocks_or_is_absorbed(world):
    memory = world.memory(VOUCHER)
    world.memory("Trace the parcel.")
    world.policy(checks={"close-in-meaning": "block"})
    proposal = world.propose(COUPON)
    [finding] = close(world, proposal)
    assert finding["message"].startswith(
        "It is close in meaning to a served memory: “Refund as a voucher”. It"
    )
    assert (finding["severity"], finding["memory"]["memory"]) == ("warn", memory["id"])
    assert "voucher" not in str(proposal["findings"])
    page = visible_text(world.browser("reviewer").get(f"/p/default/proposals/{proposal['id']}"))
    assert "Close in meaning" in page and "Add its sources" not in page
    assert world.decide(proposal)["state"] == "approved"


@pytest.mark.parametrize("embedded", [False, True])
def test_it_finds_what_is_pending_and_what_was_rejected(world, embedded):
    first = world.propose(VOUCHER)
    if embedded:
        list(vectors.fill())
    second = world.propose(COUPON)
    assert [each["proposal"] for each in close(world, second)] == [first["id"]] and not close(world, first)
    world.decide(first, "reject", reason="Cash only.")
    [finding] = close(world, second)
    assert "was rejected" in finding["message"] and "“Cash only.”" in finding["message"]


def test_it_finds_what_was_retired(world):
    world.act(world.memory(VOUCHER), "retire", reason="The scheme ended.")
    list(vectors.fill())
    [finding] = close(world, world.propose(COUPON))
    assert "was retired" in finding["message"]


def test_it_leaves_out_targets_and_what_another_check_found(world):
    memory = world.memory(VOUCHER)
    assert not close(world, world.propose(VOUCHER))
    found = close(world, world.change("update", memory, text=COUPON))
    assert not any(each["memory"] for each in found)


def test_subjects_families_and_projects_are_kept_apart(world):
    for where in ({"subject": "ana"}, {"family": "returns"}):
        world.memory(VOUCHER, **where)
        world.propose("Post the voucher.", **where)
    World("other").memory(VOUCHER)
    list(vectors.fill())
    assert not close(world, world.propose(COUPON)) and not close(world, world.propose(COUPON, subject="bo"))
    assert close(world, world.propose(COUPON, subject="ana"))


def test_a_model_that_cannot_read_the_text_finds_nothing(world, server):
    server.embed = lambda texts: [[1.0, 0.0] for _ in texts]
    world.memory("退款用代金券。")
    assert not close(world, world.propose("包裹丢失时联系快递。"))


def test_an_outage_is_reported_and_fails_nothing(world, server):
    server.embed = lambda texts: Response({}, 503)
    first, _ = world.propose(VOUCHER), world.propose(COUPON)
    assert "could not be compared by meaning" in close(world, first)[0]["message"]
    assert len(server.requests) == 1 and world.decide(first)["state"] == "approved"


def test_the_work_does_not_grow_with_the_queue(world, server, monkeypatch):
    monkeypatch.setattr(nearest_by_meaning, "NEWEST", 2)
    for number in range(5):
        world.propose(f"Trace parcel {number}.")
    sql = queries(lambda: world.propose(COUPON))
    assert len(server.requests[-1]["input"]) == 2 + 2 and any("LIMIT 2" in each for each in sql)


def test_erasure_reaches_its_quote_and_the_vector(world):
    first, second = world.propose(VOUCHER), world.propose(COUPON)
    list(vectors.fill())
    world.admin.post("/erasures", {"proposal": first["id"]})
    assert "voucher" not in str(Proposal.objects.get(pk=second["id"]).findings) and not close(world, second)
    assert Vector.objects.count() == 1
