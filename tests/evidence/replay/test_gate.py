"""A failed replay stops a text from being served, and a family can require more."""

import pytest

from memoryreview.models import Decision
from tests.evidence.replay.agents import (
    RULE,
    always_right,
    follows_the_rule,
    misled_by_the_rule,
    replay_of,
    run_more,
)


@pytest.fixture
def failed(world):
    world.replayable(10)
    proposal = world.propose()
    world.play(misled_by_the_rule)
    return proposal


def test_a_failed_text_is_not_served_but_its_episodes_may_be(world, failed):
    world.decide(failed, status=409)
    world.decide(failed, "downgrade", to="tentative", status=409)
    world.decide(failed, edits={"text": "Other words."}, status=409)
    assert (world.served(), world.reread(failed)["revision"]) == ([], 1)
    world.decide(failed, "downgrade", to="episodes")
    assert RULE not in world.recall()["prompt"]


def test_a_downgraded_failure_cannot_be_promoted_past_the_gate(world, failed):
    memory = world.read(world.decide(failed, "downgrade", to="episodes")["memory"])
    world.act(memory, "edit", to="active", status=409)
    world.act(memory, "edit", to="active", edits={"text": RULE + "!"}, status=409)


def test_only_an_admin_overrides_with_a_reason_that_is_kept(world, failed):
    world.decide(failed, override=True, reason="Trust me.", status=403)
    world.decide(failed, override=True, by=world.admin, status=422)
    decided = world.decide(failed, override=True, reason="The cases are wrong.", by=world.admin)
    assert (decided["decision"]["override"], decided["decision"]["reason"]) == (True, "The cases are wrong.")
    assert world.read(decided["memory"])["verdict"] == "unproven"
    assert Decision.objects.get().replay["verdict"] == "fail"


def test_an_override_that_was_not_needed_is_not_recorded_as_one(world):
    assert not world.decide(world.propose(), override=True, reason="In case.", by=world.admin)["decision"][
        "override"
    ]


def test_a_failure_sticks_to_a_later_revision_until_its_own_replay_ends(world, failed):
    edited = world.revise(failed, text="Refund web orders with vouchers.")
    world.decide(edited, status=409)
    world.play(always_right)
    back = world.revise(edited, text=RULE)
    world.decide(back, status=409)
    assert world.decide(world.revise(back, text="Refund web orders with vouchers."))["state"] == "approved"


def test_a_failure_sticks_to_an_equal_resubmission_from_anyone(world, failed):
    world.agent.post(f"/proposals/{failed['id']}/withdraw")
    world.policy(runner=None)
    again = world.propose("refund  as a VOUCHER.", by=world.caller("agent"))
    world.decide(again, status=409)
    world.decide(again, edits={"text": "Slightly other words."}, status=409)


def test_running_more_cannot_talk_a_failure_away(world, failed):
    world.cases(10)
    run_more(world, failed)
    world.play(follows_the_rule)
    assert [replay_of(world, failed)[name] for name in ("cases", "verdict")] == [20, "fail"]


def test_a_direct_edit_cannot_serve_words_that_failed(world, failed):
    world.policy(runner=None)
    world.act(world.memory("Be brief."), "edit", edits={"text": RULE}, status=409)


def test_an_edit_made_while_approving_drops_the_pass(world):
    world.replayable()
    proposal = world.propose()
    world.play(follows_the_rule)
    decided = world.decide(proposal, edits={"text": "Refund in cash."})
    assert (decided["replay"], world.read(decided["memory"])["verdict"]) == (None, "unproven")


def test_a_family_can_require_a_passing_replay(world):
    memory = world.memory("Be brief.")
    world.replayable(require_replay=True)
    proposal = world.propose()
    assert "still running" in world.decide(proposal, status=409)["detail"]
    world.play(follows_the_rule)
    world.act(memory, "edit", edits={"text": "Be long."}, status=409)
    world.act(memory, "revert")
    assert "A new replay has started" in world.decide(proposal, status=409)["detail"]
    world.play(follows_the_rule)
    assert replay_of(world, proposal)["bar"] == 20
    assert world.read(world.decide(proposal)["memory"])["verdict"] == "pass"


def test_a_family_can_require_a_reviewer_who_is_not_the_last_editor(world):
    world.policy(second_reviewer=True)
    proposal = world.propose()
    world.decide(proposal, edits={"text": "Mine."}, status=409)
    edited = world.revise(proposal, text="Mine.")
    world.decide(edited, status=409)
    memory = world.read(world.decide(edited, by=world.admin)["memory"])
    world.act(memory, "edit", edits={"text": "Mine again."}, status=409)
    assert world.act(memory, "downgrade", to="tentative")["status"] == "tentative"


def test_a_replay_narrowed_to_too_few_cases_does_not_clear_a_failure(world):
    world.replayable(20)
    world.cases(1, tags=["rare"])
    proposal = world.propose()

    def only_episodes_help(run):
        return "voucher" if "Refund order" in run["prompt"] else "no"

    world.play(only_episodes_help)
    assert world.reread(proposal)["replay"]["verdict"] == "fail"
    world.reviewer.post(f"/proposals/{proposal['id']}/replay", {"tags": ["rare"]})
    world.play(only_episodes_help)
    assert world.reread(proposal)["replay"]["verdict"] == "inconclusive"
    world.decide(proposal, status=409)


def test_undoing_a_decision_resumes_the_replay_that_it_stopped(world):
    world.replayable(10)
    proposal = world.propose()
    world.decide(proposal, "reject", reason="Too hasty.")
    world.decide(proposal, "undo")
    world.play(follows_the_rule)
    assert world.reread(proposal)["replay"]["verdict"] == "pass"
