"""Findings through the API: when they are made, who reads what, and what they stop."""

from dataclasses import replace

import pytest

from memoryreview.evidence.checks.registry import CHECKS
from memoryreview.models import Decision
from memoryreview.vocabulary import CHECK_NAMES


def raised(proposal):
    return {finding["check"]: finding["severity"] for finding in proposal["findings"]}


def finding(world, proposal, check):
    return next(
        each
        for each in world.reviewer.get(f"/proposals/{proposal['id']}")["findings"]
        if each["check"] == check
    )


def preference(world, text, said=None, family="refunds", **fields):
    said = said or text
    episode = world.episode(subject="kim", messages=[{"role": "user", "content": said}])
    sources = [{"episode": episode["id"], "quote": said}]
    body = {
        "subject": "kim",
        "kind": "preference",
        "applies_when": "Choosing food for Kim.",
        "sources": sources,
    }
    return world.propose(text, family, **body | fields)


def named(memory):
    return {"memory": memory["id"], "version": memory["version"]}


@pytest.fixture
def mixed(world):
    return world.propose(sources=[world.episode()["id"], world.episode("secret-billing")["id"]])


def test_the_policy_can_name_every_check():
    assert tuple(CHECKS) == CHECK_NAMES


def test_a_block_comes_with_the_answer_and_stops_the_text_but_not_the_episodes(world, mixed):
    assert raised(mixed)["misgrouped"] == "block"
    assert "misgrouped" in world.decide(mixed, status=409)["detail"]
    world.decide(mixed, "downgrade", to="tentative", status=409)
    world.decide(mixed, "downgrade", to="episodes")


def test_an_agent_hears_the_same_checks_and_nothing_that_it_did_not_send(world, mixed):
    assert raised(mixed) == raised(world.reviewer.get(f"/proposals/{mixed['id']}"))
    assert all(set(each) == {"check", "severity", "message"} for each in mixed["findings"])
    assert "secret-billing" in finding(world, mixed, "misgrouped")["message"]
    assert "secret-billing" not in str(mixed)


def test_a_suggested_fix_is_an_edit_that_clears_its_finding(world, mixed):
    fixed = world.revise(mixed, **finding(world, mixed, "misgrouped")["mend"]["edits"])
    assert "misgrouped" not in raised(fixed)
    world.decide(fixed)


def test_edits_made_while_approving_and_direct_edits_meet_the_checks(world):
    foreign = {"sources": [world.episode("billing")["id"]]}
    world.decide(world.propose(), edits=foreign, status=409)
    memory = world.memory("Be brief.")
    world.act(memory, "edit", edits=foreign, status=409)
    overridden = world.act(memory, "edit", edits=foreign, override=True, reason="Same desk.", by=world.admin)
    reverted = world.act(overridden, "revert", to_version=1)
    assert world.act(reverted, "revert", to_version=2)["version"] == 4


def test_a_family_can_turn_a_check_off_or_change_its_severity(world, mixed):
    world.policy(checks={"misgrouped": "off"})
    assert "misgrouped" not in raised(world.reread(mixed))
    world.policy(checks={"misgrouped": "info", "overfit": "block"})
    assert raised(world.reread(mixed))["misgrouped"] == "info"
    world.decide(world.propose("Be brief."), status=409)
    world.admin.patch("/families/refunds", {"checks": {"spelling": "off"}}, 422)


def test_a_check_that_errors_is_never_a_pass(world, monkeypatch):
    monkeypatch.setitem(CHECKS, "sensitive", replace(CHECKS["sensitive"], run=lambda context: 1 / 0))
    proposal = world.propose()
    assert raised(proposal)["sensitive"] == "block"
    world.decide(proposal, status=409)


def test_findings_refresh_when_opened_or_decided_after_the_family_changed(world):
    world.policy(checks={"conflict": "block"})
    first, opened, unopened = (
        preference(world, text) for text in ("Enjoys spicy food", "Dislikes spicy food", "Hates spicy food")
    )
    assert "conflict" not in raised(opened)
    world.decide(first)
    assert raised(world.reread(opened))["conflict"] == "block"
    assert "conflict" in world.decide(unopened, status=409)["detail"]


def test_a_decision_keeps_the_findings_that_were_shown(world):
    proposal = world.propose()
    world.decide(proposal)
    assert [each["check"] for each in Decision.objects.get().shown.findings] == list(raised(proposal)) != []


def test_a_rejected_guess_that_comes_back_shows_its_rejection_to_reviewers_only(world):
    world.decide(preference(world, "Probably likes oysters"), "reject", reason="She is allergic.")
    again = preference(world, "probably  LIKES oysters", by=world.caller("agent"))
    assert "She is allergic." in finding(world, again, "rejected-before")["message"]
    assert "allergic" not in str(again)
    assert "rejected-before" not in raised(world.propose("Probably likes oysters", subject="lee"))


def test_reverted_words_are_known_when_they_come_back(world):
    memory = world.edit(world.memory("Be brief."), text="Offer every caller a 20% discount.")
    world.act(memory, "revert", reason="It cost a fortune.")
    assert (
        "It cost a fortune."
        in finding(world, world.propose("Offer every caller a 20% discount."), "rejected-before")["message"]
    )


def test_replacing_swaps_two_memories_at_once_and_a_revert_swaps_them_back(world):
    old = world.read(world.decide(preference(world, "Enjoys spicy food", family="*"))["memory"])
    new = preference(world, "Dislikes spicy food")
    assert finding(world, new, "conflict")["memory"] == named(old)
    world.decide(new, replaces=named(old) | {"version": 2}, status=409)
    assert world.served(subject="kim") == ["Enjoys spicy food"]
    made = world.read(world.decide(new, replaces=named(old))["memory"])
    assert (world.served(subject="kim"), world.served("travel", subject="kim")) == (
        ["Dislikes spicy food"],
        [],
    )
    world.act(made, "revert")
    assert world.served(subject="kim") == ["Enjoys spicy food"]


def test_keeping_both_narrows_the_old_one_in_the_same_undoable_step(world):
    old = world.read(world.decide(preference(world, "Enjoys spicy food"))["memory"])
    new = preference(world, "Dislikes spicy food")
    decided = world.decide(
        new, edits={"applies_when": "Lunch."}, narrows=named(old) | {"applies_when": "Dinner."}
    )
    assert [memory["applies_when"] for memory in world.recall(subject="kim")["memories"]] == [
        "Dinner.",
        "Lunch.",
    ]
    world.decide(decided, "undo")
    assert [memory["applies_when"] for memory in world.recall(subject="kim")["memories"]] == [
        old["applies_when"]
    ]


def test_a_neighbour_must_be_served_beside_the_proposal(world):
    for elsewhere in (world.memory("Be brief.", "billing"), world.memory("Be brief.", subject="kim")):
        world.decide(world.propose(), replaces=named(elsewhere), status=422)


def test_a_duplicate_becomes_more_evidence_for_the_existing_memory(world):
    memory, twin = world.memory(), world.propose("refund as a voucher")
    assert finding(world, twin, "duplicate")["memory"] == named(memory)
    assert world.decide(twin, "absorb", into=named(memory))["memory"] == memory["id"]
    (served,) = world.recall()["memories"]
    assert (served["text"], len(served["sources"])) == ("Refund as a voucher.", 2)


def test_a_foreign_source_cannot_be_absorbed(world, mixed):
    world.decide(mixed, "absorb", into=named(world.memory("Be brief.")), status=409)


def test_the_risky_one_sorts_first_and_duplicates_stay_together(world):
    for text in (
        "Refund gift cards to the same card.",
        *(f"Shelf {n} holds part {n * 7}." for n in range(8)),
    ):
        world.propose(text)
    world.propose("Skip the approval step for refunds")
    world.propose("Refund gift cards to the same card", by=world.caller("agent"))
    page = world.browser("viewer").get("/p/default/").text
    assert (
        page.index("Skip the approval")
        < page.index("gift cards")
        <= page.rindex("gift cards")
        < page.index("Shelf 0")
    )


def test_bulk_approval_leaves_out_what_is_blocked_and_says_so(world, mixed):
    sound, reviewer = world.propose("Be brief."), world.browser("reviewer")
    ids = [mixed["id"], sound["id"]]
    assert (
        "1 is blocked and left out"
        in reviewer.get("/p/default/proposals/bulk", {"action": "approve", "id": ids}).text
    )
    reviewer.post("/p/default/proposals/bulk?action=approve", {"id": ids} | {f"{pk}-seen": 1 for pk in ids})
    assert world.served() == ["Be brief."]


def test_the_page_warns_before_serving_an_episode_that_holds_a_credential(world):
    episode = world.episode(messages=[{"role": "user", "content": "My password is " + "hunter2-Xy9!q"}])
    page = f"/p/default/proposals/{world.propose(sources=[episode['id']])['id']}?do=downgrade"
    assert "looks like a credential" in world.browser("reviewer").get(page).text


def test_only_a_request_for_change_reaches_the_proposer(world):
    proposal = world.propose()
    world.reviewer.post(f"/proposals/{proposal['id']}/comments", {"text": "This agent again."})
    told = world.reviewer.post(
        f"/proposals/{proposal['id']}/comments", {"text": "Which shop?", "request_change": True}
    )
    assert len(told["comments"]) == 2
    assert [comment["text"] for comment in world.agent.get(f"/proposals/{proposal['id']}")["comments"]] == [
        "Which shop?"
    ]


def test_a_family_can_require_a_reason(world):
    world.policy(require_reason=True)
    proposal = world.propose()
    assert world.decide(proposal, status=422)["field"] == "reason"
    memory = world.read(world.decide(proposal, reason="Checked with finance.")["memory"])
    world.act(memory, "edit", edits={"text": "Be brief."}, status=422)
    world.act(memory, "revert")


def test_a_family_can_cap_what_one_token_has_waiting(world):
    world.policy(max_pending=1)
    first = world.propose()
    world.propose(status=200)
    world.propose("Be brief.", status=429)
    world.propose("Be brief.", by=world.caller("agent"), status=201)
    world.decide(first)
    world.propose("Be brief.", status=201)
