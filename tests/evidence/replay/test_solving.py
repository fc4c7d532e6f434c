"""The server's own model calls, against a stand-in with the providers' wire formats."""

import json
from datetime import timedelta

import pytest
from django.conf import settings
from django.utils import timezone
from django_q.models import OrmQ

from memoryreview import tasks
from memoryreview.evidence.replay import solver
from memoryreview.lib.llm import config, deadline
from memoryreview.models import Family, Run, Spend
from tests.evidence.replay.agents import RULE, replay_of, run_more
from tests.standin import StandIn, Stopped
from tests.world import work


@pytest.fixture
def model(monkeypatch):
    with StandIn(lambda system, messages: "voucher" if RULE in system else "no idea") as server:
        for name, value in server.env().items():
            monkeypatch.setenv(name, value)
        yield server


def time_passes():
    Run.objects.update(free_at=timezone.now() - timedelta(seconds=1))
    tasks.tick("test")
    work()


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_the_model_answers_with_the_familys_instructions(world, model, monkeypatch, provider):
    for name, value in model.env(provider).items():
        monkeypatch.setenv(name, value)
    world.replayable(runner="model", instructions="Answer in one word.")
    proposal = world.propose()
    assert world.claim() == []
    work()
    assert replay_of(world, proposal)["verdict"] == "pass"
    assert all("Answer in one word." in json.dumps(request) for request in model.requests)
    assert (Spend.objects.get().calls, len(model.requests)) == (30, 30)


@pytest.mark.parametrize(
    ("fault", "named"), [("key", "MEMORYREVIEW_MODEL_KEY"), ("model", "MEMORYREVIEW_MODEL")]
)
def test_a_wrong_key_or_model_is_shown_on_the_page(world, model, fault, named):
    setattr(model, fault, "another")
    world.replayable(2, runner="model")
    proposal = world.propose()
    work()
    assert named in world.browser("viewer").get(f"/p/default/proposals/{proposal['id']}").text
    setattr(model, fault, None)
    run_more(world, proposal)
    work()
    assert replay_of(world, proposal)["state"] == "done"


def test_an_outage_is_waited_out_and_never_scored(world, model):
    world.replayable(1, runner="model", concurrency=1)
    model.fail_next(503, times=4)
    proposal = world.propose()
    work()
    time_passes()
    assert replay_of(world, proposal)["arms"]["candidate"]["score"] == 1


def test_calls_stop_at_the_daily_cap_and_go_on_the_next_day(world, model):
    world.replayable(1, runner="model", daily_tokens=1, concurrency=1)
    proposal = world.propose()
    time_passes()
    assert len(model.requests) == 1
    assert "daily cap" in world.browser("viewer").get(f"/p/default/proposals/{proposal['id']}").text
    Spend.objects.update(day=timezone.now().date() - timedelta(days=1))
    time_passes()
    assert len(model.requests) == 2


def test_a_worker_killed_in_mid_replay_loses_no_result_and_counts_none_twice(world, model, monkeypatch):
    world.replayable(runner="model", concurrency=4, second_opinions=0)
    proposal, save = world.propose(), solver._save

    def die_after_six(*arguments):
        if Run.objects.filter(state="done").count() == 6:
            raise SystemExit
        save(*arguments)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(solver, "_save", die_after_six)
        work()
    assert not solver.has_work(Family.objects.get())
    time_passes()
    replay = replay_of(world, proposal)
    assert (replay["cases"], replay["arms"]["candidate"]["total"]) == (10, 10)
    # Only the two calls that were in flight are made again.
    assert len(model.requests) == 32


def judge_or_solve(system, messages):
    if "Be kind." not in system + json.dumps(messages):
        return "A kind word" if RULE in system else "Go away"
    assert RULE not in system + json.dumps(messages)
    return json.dumps({"reason": "As it reads.", "score": float("A kind word" in json.dumps(messages))})


def test_a_conversation_with_no_expected_answer_is_judged_blind(world, model):
    model.answer = judge_or_solve
    world.policy(runner="model", rubric="Be kind.")
    call = {"id": "1", "type": "function", "function": {"name": "lookup", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "Where is it?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Lost in the post"},
    ]
    world.cases(2, expected=None, messages=messages)
    proposal = world.propose()
    work()
    arms = replay_of(world, proposal)["arms"]
    assert (arms["candidate"]["score"], arms["none"]["score"]) == (1, 0)
    assert all("Lost in the post" in json.dumps(request) for request in model.requests)
    page = world.browser("viewer").get(f"/p/default/proposals/{proposal['id']}").text
    assert "one model both answered and judged" in page


@pytest.mark.parametrize(
    ("policy", "expected"), [({"rubric": "Be kind."}, None), ({"grader": "exact"}, {"rubric": "Be kind."})]
)
def test_the_judge_scores_an_external_runners_answers(world, model, policy, expected):
    model.answer = judge_or_solve
    world.policy(runner="external", **policy)
    world.cases(1, expected=expected)
    proposal = world.propose()
    world.play(lambda run: "A kind word" if RULE in run["prompt"] else "Go away")
    work()
    assert replay_of(world, proposal)["against"]["current"]["difference"] == 1


@pytest.mark.parametrize("ending", ["cut_off", "refused"])
def test_a_useless_lesson_does_not_pass_because_the_baselines_answers_were_incomplete(world, model, ending):
    model.answer = lambda system, messages: "voucher" if "Greet" in system else Stopped("Let me see", ending)
    world.replayable(runner="model")
    proposal = world.propose("Greet the customer.")
    for _ in range(4):
        time_passes()
    replay = replay_of(world, proposal)
    assert (replay["state"], replay["verdict"]) == ("error", None) and not Run.objects.filter(
        score=0
    ).exists()


def test_a_task_outlasts_the_slowest_call_that_can_be_configured(world, model):
    world.replayable(1, runner="model")
    world.propose()
    slowest = config.LONGEST_TIMEOUT * deadline.TIMEOUTS_PER_CALL
    assert slowest < OrmQ.objects.first().task["timeout"] < settings.Q_CLUSTER["retry"]
