"""The curve, its alarm, and what starts it unasked."""

from datetime import timedelta

import pytest
from django.utils import timezone

from memoryreview import tasks
from memoryreview.models import Alarm, Chore, Study
from tests.evidence.replay.agents import RULE
from tests.studies.story import HARM, agent, alarms, history, number_of, pending, play, read, start, study


@pytest.fixture
def later(monkeypatch):
    """Moves the clock on, and lets a worker tick."""
    real, passed = timezone.now, []
    monkeypatch.setattr(timezone, "now", lambda: real() + sum(passed, timedelta()))

    def later(**span):
        passed.append(timedelta(**span))
        Chore.objects.filter(name="studies").delete()
        tasks.tick("test")
        return list(Study.objects.order_by("seq").values_list("trigger", flat=True))

    return later


def alarmed(world):
    pages = [
        world.browser("viewer").get(f"/p/default/{path}").text for path in ("families", "families/refunds")
    ]
    shown = {"alarm: its memory" in pages[0], "Alarm. Memory scores" in pages[1]}
    assert len(shown) == 1
    return shown.pop()


def test_a_healthy_curve_has_its_baselines_and_no_alarm(world):
    history(world, 3, helpful=2)
    world.replayable()
    curve = study(world, "curve")
    points = sorted(
        (each for each in curve["readings"] if each["seq"] is not None), key=lambda each: each["seq"]
    )
    assert [point["score"] for point in points] == [0, 0, 1, 1]
    assert 0 == points[0]["tokens"] < points[1]["tokens"] < points[3]["tokens"]
    assert 0.5 < points[3]["low"] < points[3]["high"] == 1
    assert [each["tokens"] > 0 for each in curve["readings"] if each["arm"] == "episodic"] == [True]
    assert (curve["conclusion"], curve["alarm"], alarmed(world)) == ("no_decline", None, False)


def test_the_schedule_raises_one_alarm_and_a_revert_clears_it(world, later):
    harm = history(world, 4, harmful=3)[3]
    world.replayable()
    served = world.served()
    assert later(days=6) == []
    assert later(days=1, seconds=1) == ["schedule"]
    play(world)
    (proposal,) = pending(world)
    assert (proposal["op"], proposal["targets"]) == ("retire", [{"memory": harm["id"], "version": 1}])
    assert (
        "scores 0% on 10 cases, which is below its peak (100%). It got worse at change 3"
        in proposal["rationale"]
    )
    assert world.viewer.get("/audit", action="proposal.filed")["items"][0]["actor"] == "system:replay"
    assert (alarmed(world), world.served()) == (True, served)

    world.decide(proposal, "reject", reason="Not yet.")
    assert later(days=7, seconds=1) == ["schedule", "schedule"]
    world.act(world.read(harm["id"]), "reaffirm")
    assert later(minutes=1)[2:] == ["change"]
    play(world)
    assert (len(alarms(world)), pending(world), alarmed(world)) == (1, [], True)

    world.act(world.read(harm["id"]), "retire")
    assert later(minutes=1)[3:] == ["change"]
    play(world)
    assert (alarmed(world), len(later(days=1))) == (False, 4)


def test_the_schedule_counts_from_when_the_family_was_ready_and_can_be_off(world, later):
    history(world, 1)
    world.cases(1)
    later(days=30)
    world.policy(runner="external")
    assert later(days=6) == []
    world.policy(watch_days=0)
    assert later(days=30) == []


def test_a_harmful_edit_gets_a_proposal_that_puts_the_words_back(world):
    world.edit(history(world, 2)[1], text=HARM, not_when="Store purchases.")
    world.replayable()
    curve = study(world, "curve")
    (proposal,) = pending(world)
    assert curve["alarm"] == {"open": True, "proposal": proposal["id"]}
    assert (proposal["op"], proposal["text"], proposal["not_when"]) == ("update", RULE, None)
    world.decide(proposal)
    study(world, "curve")
    assert not Alarm.objects.get().open


def test_a_harmful_retirement_gets_a_proposal_that_brings_the_memory_back(world):
    world.act(history(world, 2)[1], "retire")
    world.replayable()
    study(world, "curve")
    assert [(each["op"], each["text"]) for each in pending(world)] == [("add", RULE)]


def test_memory_that_is_worse_than_none_from_the_start_is_blamed(world):
    harm = history(world, 2, harmful=1, helpful=None)[1]
    world.replayable()
    curve = study(world, "curve", lambda run: "cash" if HARM in run["prompt"] else "voucher")
    assert (set(curve["below"]), curve["culprit"]["memory"]) == ({"none", "episodic"}, harm["id"])


def test_memory_that_only_loses_to_raw_episodes_gets_a_downgrade(world):
    newest = history(world, 2)[2]
    world.replayable()
    curve = study(world, "curve", lambda run: "voucher" * ("<past_episode" in run["prompt"]))
    (proposal,) = pending(world)
    assert (list(curve["below"]), curve["culprit"]) == (["episodic"], None)
    assert (proposal["targets"][0]["memory"], proposal["confidence"]) == (newest["id"], 0.4)
    assert "below raw episodes (100%)" in proposal["rationale"]


def test_a_culprit_that_was_reworded_since_is_found_again_by_leaving_out(world):
    world.edit(history(world, 2, harmful=2)[2], text=f"{HARM} Always.")
    world.replayable()
    assert study(world, "curve")["culprit"]["version"] == 2
    assert pending(world)[0]["targets"][0]["version"] == 2


def test_a_revert_during_the_curve_leaves_nothing_to_propose(world):
    harm = history(world, 2, harmful=2)[2]
    world.replayable()
    started = start(world, "curve")
    world.act(harm, "revert")
    play(world)
    assert (read(world, started)["state"], pending(world)) == ("done", [])


def test_a_proposal_that_a_revert_has_overtaken_is_withdrawn(world):
    harm = history(world, 2, harmful=2)[2]
    world.replayable()
    proposal = study(world, "curve")["alarm"]["proposal"]
    world.act(harm, "revert")
    study(world, "curve")
    assert world.reread({"id": proposal})["state"] == "withdrawn"


def test_a_fall_that_is_only_no_longer_proven_keeps_its_alarm(world):
    history(world, 2, harmful=2)
    cases = world.replayable()
    study(world, "curve")
    for case in cases[:6]:
        world.reviewer.call("DELETE", f"/cases/{case['id']}", None, 200)
    assert (study(world, "curve")["conclusion"], alarmed(world)) == ("thin", True)


def test_no_policy_approves_an_alarms_proposal(world):
    history(world, 2, harmful=2)
    world.replayable(approve_passed=True)
    world.cases(2, guard=True)
    study(world, "curve")
    assert [each["replay"]["verdict"] for each in pending(world)] == ["pass"]
    assert HARM in world.served()


def record(world, successes, failures):
    outcomes = ["success"] * successes + ["failure"] * failures
    items = [
        {"family": "refunds", "task": f"Live {world.seq} {n}", "outcome": outcome}
        for n, outcome in enumerate(outcomes)
    ]
    world.agent.post("/episodes/batch", {"items": items})


def test_live_outcomes_start_a_replay_and_nothing_else(world, later):
    history(world, 1)
    world.replayable()
    record(world, 90, 3)
    assert later(minutes=1) == []
    record(world, 5, 25)
    assert later(minutes=1) == ["outcomes"]
    play(world, agent)
    assert (alarms(world), pending(world), world.served()) == ([], [], [RULE])
    assert later(days=2) == ["outcomes"]


def test_a_few_broken_cases_raise_no_alarm(world):
    history(world, 2, harmful=2)
    world.replayable(12)
    curve = study(world, "curve", lambda run: agent(run) if number_of(run) % 4 == 0 else "voucher")
    assert (curve["conclusion"], alarms(world)) == ("thin", [])
