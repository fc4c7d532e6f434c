"""The quick form of benchmarks/faults.py, and faults that need no server."""

import time

import pytest
from django.db import OperationalError

from memoryreview.core.audit.log import Log
from memoryreview.evidence.replay import solver
from memoryreview.lib.llm import providers
from memoryreview.models import Episode, Family, Run
from tests.evidence.replay.agents import RULE, replay_of, run_more
from tests.evidence.replay.test_solving import (
    model,  # noqa: F401
    time_passes,
)
from tests.ops import hazards
from tests.ops.installation import Installation
from tests.ops.siege import Siege, kills
from tests.standin import Response, StandIn


@pytest.mark.process
def test_killing_each_process_during_writes_loses_none_and_repeats_none(installation):
    (siege := Siege(installation)).run(kills(3))
    assert siege.damage() == [] and siege.resent > 0


@pytest.mark.postgres
def test_writes_and_the_worker_go_on_after_postgresql_crashes_and_restarts(tmp_path):
    try:
        with hazards.own_postgres() as postgres:
            siege = Siege(Installation(tmp_path, postgres.url))
            siege.run([*postgres.restarts(2), Siege.wait_for_worker])
            assert siege.damage() == []
    except hazards.CannotHere as reason:
        pytest.skip(str(reason))


def test_a_full_disk_refuses_writes_and_loses_none_while_recall_goes_on(tmp_path):
    try:
        with hazards.small_disk((installation := Installation(tmp_path)).home):
            (siege := Siege(installation)).run([hazards.fill_the_disk])
            assert siege.damage() == []
    except hazards.CannotHere as reason:
        pytest.skip(str(reason))


@pytest.fixture
def full(monkeypatch):
    def refuse(log):
        raise OperationalError("database or disk is full")

    return lambda: monkeypatch.setattr(Log, "close", refuse)


def test_a_write_that_the_database_refuses_leaves_nothing_and_can_be_sent_again(world, full, monkeypatch):
    body = {"key": "run-1", "family": "refunds", "task": "Refund order 1"}
    full()
    assert "again later" in world.agent.post("/episodes", body, 503)["detail"]
    assert not Episode.objects.exists()
    monkeypatch.undo()
    world.agent.post("/episodes", body, 201)


def test_a_page_says_that_the_database_refused_a_decision(world, full):
    proposal, browser = world.propose(), world.browser("reviewer")
    full()
    answer = browser.post(f"/p/default/proposals/{proposal['id']}", {"action": "approve", "revision": 1})
    assert answer.status_code == 503 and "full, busy or out of reach" in answer.text
    assert world.served() == []


@pytest.mark.parametrize(
    ("trouble", "timeout", "said"),
    [
        (lambda *asked: time.sleep(5) or "late", "0.02", "did not answer"),
        (lambda *asked: Response(b"<html>"), "60", "not a model's reply"),
    ],
    ids=["hangs", "nonsense"],
)
def test_a_model_in_trouble_gives_no_verdict_and_costs_no_result(world, model, trouble, timeout, said):  # noqa: F811
    """It answers four runs, fails until the replay gives up, and is then mended."""
    sound, answered = model.answer, []

    def answer(system, messages):
        answered.append((system, str(messages)))
        return sound(system, messages)

    world.replayable(runner="model", concurrency=4, require_replay=True)
    proposal, model.answer = world.propose(RULE), answer
    solver.work_once(Family.objects.get())
    with pytest.MonkeyPatch.context() as patch, StandIn(trouble) as troubled:
        patch.setenv("MEMORYREVIEW_MODEL_URL", troubled.url)
        patch.setenv("MEMORYREVIEW_MODEL_TIMEOUT", timeout)
        patch.setattr(providers, "RETRIES", 0)
        for _ in range(4):
            time_passes()
    replay = replay_of(world, proposal)
    assert (replay["state"], replay["verdict"], len(answered)) == ("error", None, 4) and said in replay[
        "error"
    ]
    world.decide(proposal, status=409)
    run_more(world, proposal)
    time_passes()
    assert replay_of(world, proposal)["verdict"] == "pass"
    assert len(answered) == len(set(answered)) == Run.objects.count()
