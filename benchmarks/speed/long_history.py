"""Prints the CPU time of requests about a memory with 20 versions, and one with 500. See `costs`."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import median

from memoryreview.cli.base import open_database

open_database()

from django.test.utils import setup_test_environment

from memoryreview.core.audit.log import write
from memoryreview.core.memories.changes import Change
from memoryreview.core.memories.writer import write_versions
from memoryreview.models import Decision, Memory
from memoryreview.vocabulary import Action, Status
from tests.world import World

SOURCES, ROUNDS = 300, 7
# These lines never change, so blame follows them back to the first version.
RULES = "".join(f"Check the {thing} before a refund.\n" for thing in ("date", "receipt", "card", "address"))


class History:
    def __init__(self, world: World, versions: int) -> None:
        self.world, self.family = world, f"family-{versions}"
        self.browser = world.browser("reviewer")
        sources = [world.episode(self.family)["id"] for _ in range(SOURCES)]
        self.id = world.memory(RULES, self.family, sources=sources)["id"]
        memory = Memory.objects.get(pk=self.id)
        content = memory.current.content
        with write(world.reviewer.actor) as log:
            for number in range(2, versions + 1):
                entry = log.event("memory.edited", memory.pk, memory.family)
                change = Change(memory, Status.ACTIVE, replace(content, text=f"{RULES}Wait {number} days."))
                write_versions(entry, entry.save(Decision(action=Action.EDIT)), [change], subject=None)

    def requests(self) -> dict[str, Callable[[], object]]:
        memory, page = self.world.read(self.id), f"memories/{self.id}"
        text = f"{RULES}Wait {memory['version'] + 1} days."
        proposals = []
        return {
            "Its page": partial(self.open, page),
            "Two versions compared": partial(self.open, f"{page}?from=1&version=10"),
            "The preview of a revert": partial(self.open, f"{page}?do=revert"),
            "Blame": partial(self.open, f"{page}/blame"),
            "Blast radius": partial(self.open, f"{page}/reach"),
            "20 versions from the API": partial(self.world.reviewer.get, f"/{page}/versions", limit=20),
            "Proposing an update": lambda: proposals.append(self.world.change("update", memory, text=text)),
            "The proposal's page": lambda: self.open(f"proposals/{proposals[0]['id']}"),
            "Approving it": lambda: self.world.decide(proposals[0]),
        }

    def open(self, path: str) -> None:
        if (status := self.browser.get(f"/p/default/{path}").status_code) != 200:
            raise RuntimeError(f"{path} answered {status}.")


def main() -> None:
    setup_test_environment()
    world = World()
    histories = [History(world, versions) for versions in (20, 500)]
    times: dict[str, tuple[list[float], ...]] = defaultdict(lambda: ([], []))
    for _ in range(ROUNDS):
        for position, history in enumerate(histories):
            for name, request in history.requests().items():
                began = time.process_time()
                request()
                times[name][position].append(1000 * (time.process_time() - began))
    for name, spent in times.items():
        print(name, *map(median, spent), sep="\t")


if __name__ == "__main__":
    main()
