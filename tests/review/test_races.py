"""Real threads, each with its own connection. SQLite hides lost updates, so run these on PostgreSQL too."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pytest
from django.db import connection

from memoryreview.core.audit import log
from memoryreview.models import Head
from tests.world import Caller

pytestmark = pytest.mark.django_db(transaction=True)


def together(*actions):
    start = threading.Barrier(len(actions))

    def run(action):
        try:
            start.wait()
            return action()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(run, actions))


def race(monkeypatch, token, requests, patience=0.2):
    """Each request, having read what it depends on, waits for the other before it writes.

    Under the lock the other cannot get that far, and the first goes on alone.
    """
    meeting, event = threading.Barrier(len(requests)), log.Log.event

    def meet_first(*args, **data):
        with suppress(threading.BrokenBarrierError):
            meeting.wait(patience)
        meeting.abort()
        return event(*args, **data)

    def post(path, body):
        caller = Caller(token)
        caller.client.raise_request_exception = False
        return caller.send("POST", path, body).status_code

    with monkeypatch.context() as patch:
        patch.setattr(log.Log, "event", meet_first)
        return sorted(together(*(partial(post, *request) for request in requests)))


def two_decisions(world):
    path = f"/proposals/{world.propose()['id']}/decision"
    return [(path, {"action": action, "revision": 1, "reason": "Mine."}) for action in ("approve", "reject")]


def two_rival_updates(world):
    memory = world.memory()
    rivals = [world.change("update", memory, text=text) for text in ("A.", "B.")]
    return [(f"/proposals/{rival['id']}/decision", {"action": "approve", "revision": 1}) for rival in rivals]


def two_edits(world):
    path = f"/memories/{world.memory()['id']}/decision"
    return [(path, {"action": "edit", "version": 1, "edits": {"text": text}}) for text in ("A.", "B.")]


def equal_episodes(world):
    return [("/episodes", {"family": "new", "task": "Refund order 88"})] * 2


def one_key_twice(world):
    return [("/episodes", {"family": "new", "key": "k", "task": task}) for task in ("A", "B")]


def equal_proposals(world):
    return [("/proposals", {"family": "refunds", "text": "A.", "sources": [world.episode()["id"]]})] * 2


RACES = [
    (two_decisions, [200, 409]),
    (two_rival_updates, [200, 409]),
    (two_edits, [200, 409]),
    (equal_episodes, [200, 201]),
    (one_key_twice, [201, 409]),
    (equal_proposals, [200, 201]),
]


@pytest.mark.parametrize(("prepare", "statuses"), RACES)
def test_a_race_has_one_winner(world, monkeypatch, prepare, statuses):
    requests, seq = prepare(world), world.seq
    assert race(monkeypatch, world.reviewer.token, requests) == statuses
    assert world.seq == seq + 1


@pytest.mark.postgres
@pytest.mark.parametrize("prepare", [two_decisions, equal_proposals])
def test_without_the_lock_the_same_race_goes_wrong(world, monkeypatch, prepare):
    requests = prepare(world)
    monkeypatch.setattr(log, "_lock", lambda actor: Head.objects.get(project=actor.project))
    # Both believe that they have won, and only a constraint stops the second.
    assert race(monkeypatch, world.reviewer.token, requests, patience=30)[1] == 500


def test_writers_lose_nothing_and_the_log_verifies_meanwhile(world):
    def record(name):
        agent = Caller(world.agent.token)
        return [agent.post("/episodes", {"family": "new", "task": f"{name} {n}"}, 201) for n in range(10)]

    seq = world.seq
    faults, *_ = together(
        lambda: {world.fault() for _ in range(5)}, *(partial(record, name) for name in "abc")
    )
    assert (faults, world.seq) == ({None}, seq + 30)


def test_recall_during_reverts_is_never_stale_and_never_sees_half_a_merge(world):
    world.memory("A.")
    world.memory("B.")
    done, committed = threading.Event(), [0]

    def merge_and_revert():
        try:
            for _ in range(6):
                parts = world.viewer.get("/memories", status="active")["items"]
                merge = world.change("merge", *parts, text="AB.", applies_when="Always.", confidence=1)
                merged = world.read(world.decide(merge)["memory"])
                assert world.served() == ["AB."]
                committed.append(world.act(merged, "revert")["seq"])
                assert world.served() == ["A.", "B."]
        finally:
            done.set()

    def recall():
        agent, seen = Caller(world.agent.token), set()
        while not done.wait(0.002):
            floor, recalled = committed[-1], world.recall(by=agent)
            assert recalled["seq"] >= floor
            seen.add(tuple(memory["text"] for memory in recalled["memories"]))
        return seen

    _, first, second = together(merge_and_revert, recall, recall)
    assert set() < first | second <= {("A.", "B."), ("AB.",)}


def test_clients_that_send_the_same_notes_at_once_make_each_once(world):
    def send():
        client = Caller(world.agent.token)
        for number in range(6):
            client.post("/notes", {"family": "refunds", "session": "s", "text": f"Note {number}."})

    together(*[send] * 4)
    assert len(world.agent.get("/notes", session="s")["items"]) == 6
