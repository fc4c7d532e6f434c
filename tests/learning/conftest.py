import json

import pytest

from memoryreview.learning import engine
from tests.ops.fixtures import cli  # noqa: F401
from tests.standin import StandIn


class Desk:
    """Runs consolidations in one family, against a stand-in model that gives prepared answers in turn."""

    def __init__(self, world, server):
        self.world, self.server, self.asked = world, server, []
        world.policy(holdout=0)

    def will_answer(self, *answers):
        waiting = list(answers)

        def answer(system, messages):
            self.asked.append(f"{system}\n{messages[-1]['content']}")
            reply = waiting.pop(0)
            return json.dumps(reply) if isinstance(reply, dict) else reply

        self.server.answer = answer

    def chats(self, *said, **fields):
        turns = (
            [{"role": "user", "content": each}, {"role": "assistant", "content": "Done."}] for each in said
        )
        return [self.world.episode(task=None, messages=messages, **fields)["id"] for messages in turns]

    def start(self, strategy="gated", **fields):
        body = {"family": "refunds", "strategy": strategy} | fields
        return [run["id"] for run in self.world.reviewer.post("/consolidations", body, 201)["items"]]

    def work(self, run):
        while engine.work_once(run):
            pass
        return self.world.viewer.get(f"/consolidations/{run}")

    def run(self, strategy, *answers, **fields):
        self.will_answer(*answers)
        (run,) = self.start(strategy, **fields)
        return self.work(run)

    def waiting(self, *names):
        proposals = self.world.viewer.get("/proposals", state="pending")["items"]
        return [tuple(each[name] for name in names or ("op", "text")) for each in proposals]


@pytest.fixture
def desk(world, monkeypatch):
    with StandIn() as server:
        for name, value in server.env().items():
            monkeypatch.setenv(name, value)
        yield Desk(world, server)


@pytest.fixture
def no_model(world):
    return Desk(world, StandIn())
