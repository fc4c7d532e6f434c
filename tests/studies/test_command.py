"""`memoryreview bisect`, and studies that the server's own model answers."""

import json

import pytest

from memoryreview import tasks
from memoryreview.models import Study
from tests.standin import StandIn
from tests.studies.story import agent, history, play, read, start


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr("memoryreview.cli.bisect.POLL_SECONDS", 0)
    with StandIn(lambda system, messages: agent({"prompt": system})) as server:
        for name, value in server.env().items():
            monkeypatch.setenv(name, value)
        yield server


def test_it_needs_no_server_with_a_model(world, model, cli):
    memories = history(world, 3, harmful=2)
    world.replayable(runner="model")
    told = cli("bisect", "--family", "refunds")
    assert told.stdout.startswith("It got worse at change 2")
    assert f"/memories/{memories[2]['id']}/reach?version=1" in told.stdout
    assert "Step 1. After change 3: 0% on 10 cases" in told.stderr
    for options in (["--leave-one-out"], ["--good", memories[1]["seq"], "--bad", memories[2]["seq"]]):
        found = json.loads(cli("bisect", "refunds", "--json", *options).stdout)
        assert found["culprit"]["memory"] == memories[2]["id"]


def test_it_says_what_it_waits_for_with_an_external_runner(world, cli, monkeypatch):
    history(world, 2, harmful=2)
    world.replayable()
    monkeypatch.setattr("memoryreview.cli.bisect.sleep", lambda seconds: play(world))
    told = cli("bisect", "refunds")
    assert "memoryreview replay-worker" in told.stderr
    assert "No server is running" in told.stderr
    assert told.stdout.startswith("It got worse at change 2")


def test_an_interrupt_stops_the_study(world, cli, monkeypatch):
    def interrupt(seconds):
        raise KeyboardInterrupt

    history(world, 1)
    world.replayable(1)
    monkeypatch.setattr("memoryreview.cli.bisect.sleep", interrupt)
    cli("bisect", "refunds", status=1)
    assert Study.objects.get().replay.state == "stopped"


def test_bad_input_gets_a_sentence(world, cli):
    world.episode()
    for arguments, status, said in (
        ([], 2, "Name one family"),
        (["refunds", "--family", "billing"], 2, "Name one family"),
        (["refunds", "--leave-one-out", "--good", "3"], 2, "takes no --good"),
        (["refunds", "--good", "soon"], 1, "good: This must be an audit sequence number"),
        (["billing"], 1, "no family named 'billing'"),
        (["refunds", "--project", "other"], 1, "no project named 'other'"),
        (["refunds"], 1, "no runner"),
    ):
        assert said in cli("bisect", *arguments, status=status).stderr


def test_the_daily_cap_pauses_a_study(world, model):
    history(world, 2, harmful=2)
    world.replayable(runner="model", daily_tokens=1)
    started, family = start(world, "bisect"), Study.objects.get().family_id
    tasks.call_models(family)
    assert (len(model.requests), "daily cap" in read(world, started)["message"]) == (4, True)
    world.policy(daily_tokens=None)
    tasks.call_models(family)
    assert (len(model.requests), read(world, started)["conclusion"]) == (30, "culprit")


def test_with_no_server_it_embeds_what_it_needs(world, model, cli, monkeypatch):
    history(world, 3, harmful=2)
    world.replayable(runner="model")
    monkeypatch.setenv("MEMORYREVIEW_EMBEDDINGS", "stand-in")
    monkeypatch.setenv("MEMORYREVIEW_EMBEDDINGS_URL", model.url)
    monkeypatch.setattr(
        "memoryreview.cli.bisect.sleep", lambda seconds: pytest.fail("It waits for a worker.")
    )
    assert cli("bisect", "refunds").stdout.startswith("It got worse at change 2")
