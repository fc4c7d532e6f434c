"""Who is served what, while a trial runs."""

import random

import pytest

from memoryreview.core.episodes.receipts import trial_marks
from memoryreview.models import Exposure, Family
from memoryreview.recall import cache
from tests.trials.conftest import TEXT
from tests.world import World


def marked(world, recalled):
    return {mark.trial_id for mark in trial_marks(world.project.pk, recalled["receipt"])}


def test_a_share_gets_the_text_in_the_shape_of_any_memory_and_the_rest_get_what_they_did(live, world):
    world.memory("Refund as a voucher.")
    before = world.recall(query="voucher")
    trial = live.start(share=0.25)
    recalls = live.recalls(200, query="voucher")
    changed = [each for each in recalls if TEXT in each["prompt"]]
    assert 20 < len(changed) < 85
    approved, tried = changed[0]["memories"]
    assert tried.keys() == approved.keys() and tried["id"].startswith("mem_") and tried["status"] == "active"
    for each in recalls:
        assert marked(world, each) == {trial["id"]} and each["omitted"] == 0
        assert each in changed or (each["prompt"], each["memories"]) == (before["prompt"], before["memories"])
    assert world.reviewer.get(f"/proposals/{trial['proposal']}")["trial"]["id"] == trial["id"]
    assert world.agent.get(f"/proposals/{trial['proposal']}")["trial"] is None


@pytest.mark.parametrize("unit", ["session", "subject", "query"])
def test_a_unit_keeps_its_arm_in_a_fresh_process_and_recall_writes_nothing(
    live, world, unit, django_assert_max_num_queries
):
    live.start()
    names = [f"name-{number}" for number in range(40)]
    first = [world.recall(**{unit: name})["prompt"] for name in names]
    cache.drop_families(set(Family.objects.values_list("pk", flat=True)))
    with django_assert_max_num_queries(1000) as made:
        again = [world.recall(**{"query": "other words"} | {unit: name})["prompt"] for name in names]
    assert again == first and len(set(first)) == 2
    assert all(query["sql"].lstrip().startswith("SELECT") for query in made.captured_queries)


def test_a_recall_with_no_unit_gets_the_control_and_no_mark(live, world):
    live.start(share=0.99, unit="subject")
    for recalled in (world.recall(), world.recall(session="s", query="order")):
        assert recalled["memories"] == [] and not marked(world, recalled)


def test_an_update_replaces_its_target_and_a_withheld_memory_is_absent(live, world):
    old, other = world.memory("Refund in cash."), world.memory("Greet by name.")
    live.start(world.change("update", old, text=TEXT))
    live.withhold(other)
    served = {frozenset(memory["text"] for memory in each["memories"]) for each in live.recalls(80)}
    assert served == {
        frozenset({first, *second}) for first in (TEXT, old["text"]) for second in ([], [other["text"]])
    }


def test_a_receipt_is_marked_exactly_when_the_other_arm_would_get_another_prompt(live, world):
    words, dice = ["cash", "card", "voucher", "parcel", "invoice", "late", "broken"], random.Random(3)

    def text():
        return "Mind the " + " and the ".join(dice.choices(words, k=dice.randint(1, 9))) + "."

    memories = [world.memory(f"{text()} {n}", subject="kim" if n % 4 == 0 else None) for n in range(8)]
    trials = [
        live.start(world.propose(text())),
        live.start(world.propose(text(), subject="kim")),
        live.start(world.change("update", memories[1], text=text())),
        live.withhold(memories[2]),
    ]
    # A session for each combination of arms, told apart by all that it may be served.
    sessions, own = {}, [world.reviewer.get(f"/proposals/{each['proposal']}")["text"] for each in trials[:3]]
    for number in range(250):
        texts = {each["text"] for each in world.recall(session=f"k{number}", subject="kim")["memories"]}
        sessions[tuple(each in texts for each in (*own, memories[2]["text"]))] = f"k{number}"
    assert len(sessions) == 16
    seen = set()
    for _ in range(12):
        asked = {
            "query": " ".join(dice.sample(words, 2)),
            "subject": "kim",
            "budget_tokens": dice.randint(90, 300),
        }
        recalls = {arms: world.recall(session=session, **asked) for arms, session in sessions.items()}
        for arms, recalled in recalls.items():
            for position, trial in enumerate(trials):
                other = recalls[(*arms[:position], not arms[position], *arms[position + 1 :])]
                seen.add(differs := other["prompt"] != recalled["prompt"])
                assert (trial["id"] in marked(world, recalled)) == differs
    assert seen == {True, False}


def test_a_subjects_text_on_trial_goes_to_nobody_else(live, world):
    live.start(world.propose(TEXT, subject="kim"), share=0.99)
    assert live.one(served=True, subject="kim")
    for recalled in [*live.recalls(5), *live.recalls(5, subject="lee")]:
        assert recalled["memories"] == [] and not marked(world, recalled)


def test_only_recall_serves_the_text(live, world):
    world.memory("Refund as a voucher.")
    live.start(share=0.99)
    assert [each["text"] for each in world.agent.get("/memories", family="refunds")["items"]] == [
        "Refund as a voucher."
    ]


def test_the_past_shows_what_a_session_got_on_trial(live, world):
    before = world.seq
    trial = live.start(share=0.99)
    session = next(name for name in "abcdef" if TEXT in world.recall(session=name)["prompt"])
    during = world.seq
    world.reviewer.post(f"/trials/{trial['id']}/stop")
    prompts = [
        world.recall(by=world.reviewer, session=session, as_of=seq)["prompt"]
        for seq in (before, during, world.seq)
    ]
    assert [TEXT in each for each in prompts] == [False, True, False]


@pytest.mark.parametrize("ending", ["stop", "edit", "reject", "retire the target", "roll back", "erase"])
def test_whatever_ends_a_trial_holds_from_the_next_recall(live, world, ending):
    start = world.seq
    memory = world.memory("Refund in cash.")
    proposal = world.change("update", memory, text=TEXT)
    trial = live.start(proposal, share=0.99)
    live.one(served=True)
    match ending:
        case "stop":
            world.reviewer.post(f"/trials/{trial['id']}/stop")
        case "edit":
            world.revise(proposal, text=TEXT + " Politely.")
        case "reject":
            world.decide(proposal, "reject", reason="No.")
        case "retire the target":
            world.act(memory, "retire")
        case "roll back":
            world.reviewer.post("/families/refunds/rollback", {"to": start, "seq": world.recall()["seq"]})
        case "erase":
            world.admin.post("/erasures", {"proposal": proposal["id"]})
    assert not any(TEXT in each["prompt"] or marked(world, each) for each in live.recalls(5))
    ended = live.read(trial)
    assert (ended["state"], ended["verdict"]) == ("stopped", None) and world.fault() is None


def test_a_forged_or_foreign_receipt_exposes_nothing(live, world):
    live.start()
    receipt = live.one(served=True)["receipt"]
    world.episode(receipt=receipt.replace(".t-", ".t-0"))
    World("other").episode(receipt=receipt)
    assert not Exposure.objects.exists()


def test_a_replay_that_fails_in_mid_trial_stops_the_text_from_being_served(live, world):
    world.replayable()
    trial = live.start(proposal := world.propose(TEXT), share=0.99)
    live.one(served=True)
    world.play(lambda run: "cash" if TEXT in run["prompt"] else "voucher")
    assert world.reread(proposal)["replay"]["verdict"] == "fail" and live.read(trial)["cause"] == "replay"
    assert not any(TEXT in each["prompt"] for each in live.recalls(5))
