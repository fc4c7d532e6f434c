from collections import Counter
from datetime import timedelta

import pytest
from django.utils import timezone

from memoryreview.models import Run, Trial
from tests.evidence.replay.agents import (
    RULE,
    always_right,
    follows_the_rule,
    learns_from_anything,
    misled_by_the_rule,
    replay_of,
    run_more,
)
from tests.world import visible_text


def test_a_helpful_rule_passes_at_the_first_batch_and_its_version_says_so(world):
    world.replayable(30)
    proposal = world.propose()
    assert proposal["replay"] == {"state": "running", "verdict": None, "cases": 0}
    played = world.play(follows_the_rule)
    # No memory and current memory are the same empty prompt, so they share their runs.
    assert len(played) == 30
    assert set(played[0]) == {"id", "family", "task", "messages", "tools", "metadata", "prompt"}
    assert world.agent.get(f"/proposals/{proposal['id']}")["replay"] == {
        "state": "done",
        "verdict": "pass",
        "cases": 10,
    }
    assert {arm: each["score"] for arm, each in replay_of(world, proposal)["arms"].items()} == {
        "none": 0,
        "episodic": 0,
        "current": 0,
        "candidate": 1,
    }
    assert world.read(world.decide(proposal)["memory"])["verdict"] == "pass"


@pytest.mark.parametrize("op", ["add", "update", "merge"])
def test_each_arm_is_what_recall_serves_in_that_state(world, op):
    old = [world.memory("Case refunds are cash."), world.memory("Be brief.")]
    world.replayable(1)
    proposal = (
        world.propose()
        if op == "add"
        else world.change(op, *old[: 1 + (op == "merge")], text=RULE, applies_when="Web.", confidence=0.5)
    )
    played = world.play(always_right)
    recalled = ["", world.recall(query=played[0]["task"])["prompt"]]
    for decision in ({"action": "downgrade", "to": "episodes"}, {"action": "approve"}):
        world.decide(proposal, **decision)
        recalled.append(world.recall(query=played[0]["task"])["prompt"])
        world.decide(proposal, "undo")
    assert sorted(run["prompt"] for run in played) == sorted(recalled)


def test_a_retirement_is_compared_with_current_memory_alone(world):
    memory = world.memory()
    world.replayable()
    proposal = world.change("retire", memory)
    assert len(world.play(misled_by_the_rule)) == 20
    replay = replay_of(world, proposal)
    assert (replay["verdict"], set(replay["against"])) == ("pass", {"current"})


@pytest.mark.parametrize(("words", "verdict"), [(200, "tie_cheaper"), (1, "inconclusive")])
def test_matching_the_raw_episodes_counts_only_with_half_their_tokens(world, words, verdict):
    world.replayable(40)
    proposal = world.propose(sources=[world.episode(task="word " * words)["id"]])
    world.play(learns_from_anything)
    assert (replay_of(world, proposal)["verdict"], replay_of(world, proposal)["cases"]) == (verdict, 40)


def test_a_pass_waits_for_the_guards_and_fails_on_them(world):
    world.policy(runner="external")
    world.cases(10, tags=["web"])
    world.cases(6, tags=["store"], expected="cash")
    world.cases(2, tags=["web"], expected="cash", guard=True)
    proposal = world.propose()
    run_more(world, proposal, tags=["web"])
    world.play(lambda run: "voucher" if RULE in run["prompt"] else "cash")
    replay = replay_of(world, proposal)
    assert [replay[name] for name in ("verdict", "cases", "guards", "broken", "bar")] == [
        "fail",
        10,
        8,
        8,
        20,
    ]


def test_cases_are_held_out_from_every_source_and_count_once_per_task(world):
    world.policy(runner="external")
    tasks = ["Refund order 7", "refund  ORDER 7", "Refund order 8", "Twin", "twin", "Other"]
    world.reviewer.post(
        "/cases/batch", {"items": [{"family": "refunds", "task": t, "expected": "x"} for t in tasks]}
    )
    sources = [world.episode(task=task)["id"] for task in ("Refund Order 7", "Refund order 8")]
    world.revise(world.propose(sources=sources), sources=sources[:1])
    assert {run["task"] for run in world.play(always_right)} == {"Twin", "Other"}


def test_repeats_are_averaged_within_a_case(world):
    world.replayable(4, repeats=2)
    proposal, seen = world.propose(), Counter()

    def right_every_other_time(run):
        seen[run["task"], run["prompt"]] += 1
        return follows_the_rule(run) if seen[run["task"], run["prompt"]] == 1 else "no idea"

    assert len(world.play(right_every_other_time)) == 24
    assert replay_of(world, proposal)["arms"]["candidate"]["score"] == 0.5


def test_one_replay_runs_at_a_time_and_the_next_reuses_its_baselines(world):
    world.replayable()
    world.propose()
    second = world.propose("Something else.")
    first_runs = world.claim()
    assert not [run for run in first_runs if "Something else." in run["prompt"]]
    for run in first_runs:
        world.runner.post(f"/replay/runs/{run['id']}", {"output": "voucher"})
    assert all(run["prompt"] for run in world.play(always_right))
    assert replay_of(world, second)["cases"] == 10


def test_an_edit_voids_the_verdict_and_the_next_attempt_takes_unused_cases_at_twice_the_bar(world):
    world.replayable(15)
    proposal = world.propose()
    first = {run["task"] for run in world.play(follows_the_rule)}
    edited = world.revise(proposal, not_when="In store.")
    assert (edited["replay"]["state"], edited["replay"]["verdict"]) == ("running", None)
    assert len({run["task"] for run in world.play(follows_the_rule)} - first) == 5
    assert [replay_of(world, proposal)[name] for name in ("bar", "reused")] == [40, 5]


def test_running_more_adds_cases_and_replaces_none(world):
    world.replayable(25)
    proposal = world.propose()
    first = {run["task"] for run in world.play(follows_the_rule)}
    run_more(world, proposal)
    assert not first & {run["task"] for run in world.play(always_right)}
    replay = replay_of(world, proposal)
    assert (replay["cases"], replay["arms"]["none"]["score"], replay["bar"]) == (20, 0.5, 20)


def test_the_budget_ends_a_replay_and_running_more_goes_past_it(world):
    world.replayable(7, max_cases=4)
    proposal = world.propose()
    for cases in (4, 7, 7):
        world.play(always_right)
        assert replay_of(world, proposal)["cases"] == cases
        run_more(world, proposal)


def test_a_change_to_memory_only_marks_a_verdict_out_of_date(world):
    other = world.propose("Be brief.")
    world.replayable()
    proposal = world.propose()
    world.play(follows_the_rule)
    world.decide(world.propose("Likes tea.", subject="kim"))
    assert not replay_of(world, proposal)["out_of_date"]
    world.decide(other)
    assert [replay_of(world, proposal)[name] for name in ("verdict", "out_of_date")] == ["pass", True]
    assert world.claim() == []
    world.decide(other, "undo")
    assert not replay_of(world, proposal)["out_of_date"]


def test_a_decision_stops_the_replay_and_frees_the_family(world):
    world.replayable(1)
    first, second = world.propose(), world.propose("Something else.")
    assert world.decide(first, "reject", reason="No.")["replay"]["state"] == "stopped"
    assert not [run for run in world.play(always_right) if RULE in run["prompt"]]
    assert replay_of(world, second)["state"] == "done"
    world.decide(first, "undo")
    run_more(world, first)
    world.play(always_right)
    assert replay_of(world, first)["state"] == "done"


@pytest.mark.parametrize(
    ("case_subject", "allowed", "shown"), [(None, False, True), ("lee", False, False), ("lee", True, True)]
)
def test_one_subjects_episode_reaches_anothers_case_only_by_policy(world, case_subject, allowed, shown):
    world.policy(runner="external", share_sources=allowed)
    world.cases(1, subject=case_subject)
    proposal = world.propose(sources=[world.episode(subject="kim", task="Kim's secret")["id"]])
    assert any("Kim's secret" in run["prompt"] for run in world.play(always_right)) == shown
    assert replay_of(world, proposal)["withheld"] == (not shown)


def test_a_run_takes_one_result_and_a_lapsed_lease_is_offered_again(world):
    world.replayable(1)
    world.propose()
    runs = world.claim()
    assert world.claim() == []
    Run.objects.update(free_at=timezone.now() - timedelta(seconds=1))
    assert world.runner.post("/replay/renew", {"ids": [runs[0]["id"]]}) == {"renewed": 1}
    assert world.claim() == runs[1:]
    world.runner.post(f"/replay/runs/{runs[1]['id']}", {"output": "Voucher "})
    world.runner.post(f"/replay/runs/{runs[1]['id']}", {"output": "cash"}, 409)
    assert Run.objects.get(pk=runs[1]["id"]).score == 1


def test_an_error_is_retried_then_shown_and_never_scored(world):
    world.replayable(1)
    proposal = world.propose()
    for _ in range(3):
        (run,) = world.claim(1)
        world.runner.post(f"/replay/runs/{run['id']}", {"error": "The sandbox is down."})
    replay = replay_of(world, proposal)
    assert (replay["state"], replay["verdict"], replay["cases"]) == ("error", None, 0)
    assert "The sandbox is down." in replay["error"]
    assert world.claim() == []
    run_more(world, proposal)
    assert len(world.play(always_right)) == 3


def test_only_the_finished_prefix_is_counted(world):
    world.replayable(3)
    proposal = world.propose()
    first = Trial.objects.first().case.task
    for run in world.claim():
        if run["task"] != first:
            world.runner.post(f"/replay/runs/{run['id']}", {"output": follows_the_rule(run)})
    page = visible_text(world.browser("viewer").get(f"/p/default/proposals/{proposal['id']}"))
    assert "Scored 0 of at most 3 cases. Answers so far: 6." in page


def test_with_no_expected_answer_and_no_judge_the_runner_must_score(world):
    world.policy(runner="external")
    world.cases(1, expected=None)
    proposal = world.propose()
    for run in world.claim():
        assert world.runner.post(f"/replay/runs/{run['id']}", {"output": "x"}, 422)["field"] == "score"
        world.runner.post(f"/replay/runs/{run['id']}", {"output": "x", "score": 0.25})
    assert replay_of(world, proposal)["arms"]["candidate"]["score"] == 0.25


def test_what_cannot_be_replayed_says_why(world):
    proposal = world.propose()
    assert proposal["replay"] is None
    assert "no runner" in run_more(world, proposal, 409)["detail"]
    world.policy(runner="model")
    assert "no cases" in run_more(world, proposal, 409)["detail"]
    world.cases(1)
    assert "MEMORYREVIEW_MODEL" in run_more(world, proposal, 409)["detail"]
    world.policy(runner="external")
    assert "the tag web" in run_more(world, proposal, 409, tags=["web"])["detail"]
