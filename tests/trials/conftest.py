from itertools import count

import pytest

from memoryreview.core.episodes.recorder import record_episodes
from memoryreview.review import trials
from memoryreview.schemas.episodes import EpisodeIn

TEXT = "Ask for the order number first."


class Live:
    """Starts trials, and sends them traffic as an agent would."""

    def __init__(self, world):
        self.world, self._sessions = world, count()

    def start(self, proposal=None, *, by=None, status=None, **fields):
        proposal = proposal or self.world.propose(TEXT)
        body = {"revision": proposal["revision"]} | fields
        return (by or self.world.reviewer).post(f"/proposals/{proposal['id']}/trial", body, status)

    def withhold(self, memory, status=None, **fields):
        body = {"version": memory["version"]} | fields
        return self.world.reviewer.post(f"/memories/{memory['id']}/trial", body, status)

    def read(self, trial):
        trials.sweep()
        return self.world.reviewer.get(f"/trials/{trial['id']}")

    def units(self, trial):
        now = self.read(trial)
        return now["change"]["units"], now["control"]["units"]

    def recalls(self, number, **fields):
        return [self.world.recall(session=f"s{next(self._sessions)}", **fields) for _ in range(number)]

    def one(self, *, served, text=TEXT, **fields):
        """Return a recall of a new session whose prompt holds the text, or lacks it."""
        for _ in range(200):
            (recalled,) = self.recalls(1, **fields)
            if (text in recalled["prompt"]) == served:
                return recalled
        raise AssertionError("No session was in that arm.")

    def record(self, results, **fields):
        """Record an episode for each pair of a recall and an outcome."""
        items = [
            {"family": "refunds", "task": f"Task {next(self._sessions)}", "outcome": outcome}
            | fields
            | {"receipt": recalled["receipt"]}
            for recalled, outcome in results
        ]
        return [
            each.id
            for each in record_episodes(list(map(EpisodeIn.read, items)), actor=self.world.agent.actor)
        ]

    def run(self, trial, with_text, without, text=TEXT, pairs=30):
        """Send pairs of sessions, one in each arm, with these outcomes. Return the trial."""
        self.record(
            (self.one(served=served, text=text), outcome)
            for _ in range(pairs)
            for served, outcome in ((True, with_text), (False, without))
        )
        return self.read(trial)


@pytest.fixture
def live(world):
    return Live(world)
