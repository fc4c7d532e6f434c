"""Recall over HTTP. The cases take turns in short rounds, so that a busy moment slows them all alike."""

import json
import random
import sqlite3
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import median
from subprocess import PIPE
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.speed.corpus import Corpus
from benchmarks.speed.report import Report, p95
from benchmarks.speed.sets import DataSet, Server

ROUNDS, TOP = 10, 10
# Samples in each round. Slow cases get fewer.
QUERIES, SLOW_QUERIES = 300, 20
BARE, WARM, APPROVED = "A bare Django view", "10,000 memories", "10,000, after an approval"
ELSEWHERE = "10,000, after an approval in another process"
LARGE, MANY = "100,000 memories", "1,000 families of 100"
PEER_GOALS = {"mem0": 100, "LangGraph": 30, "Areev": 30}
BARE_API = "A bare view, past the pages' middleware"

Times = dict[str, list[float]]


class Agent:
    def __init__(self, data: DataSet, stack: ExitStack, families: int = 1) -> None:
        self.token = data.token("--role", "agent")
        self.server: Server = stack.enter_context(data.serving())
        self.families, self.chance = [f"family-{number}" for number in range(families)], random.Random(0)

    def recall(self, query: str, family: str | None = None) -> float:
        family = family or self.chance.choice(self.families)
        answer = self.server.post("/api/v1/recall", self.token, family=family, query=query, limit=TOP)
        self.served = answer.json()["memories"]
        if len(self.served) != TOP:
            raise RuntimeError(f"A recall gave {len(self.served)} memories.")
        return answer.milliseconds

    def bare(self, query: str, path: str = "/bare") -> float:
        return self.server.post(path, self.token, family="family-0", query=query, limit=TOP).milliseconds

    def first_recalls(self) -> float:
        # A recall in a family that does not exist loads the code without building any index.
        self.server.post("/api/v1/recall", self.token, family="none")
        return median(self.recall("where is my order", family) for family in self.families)


class Learner(Agent):
    def __init__(self, data: DataSet, stack: ExitStack, corpus: Corpus) -> None:
        self.reviewer, self.corpus = data.token("--role", "admin", "--user", "ada"), corpus
        super().__init__(data, stack)
        self.other: Server = stack.enter_context(data.serving())

    def approve_and_recall(self, query: str, through: Server) -> float:
        """Approve a memory about the query, and time a recall that must serve it."""
        order, lesson = f"order {self.chance.randrange(10**6)}", self.corpus.lesson()
        lesson = {"text": f"{query}, {order}. {lesson['text']}", "applies_when": f"{query}, {order}"}
        fields = {"family": "family-0", "sources": ["run-1"], "confidence": 0.8}
        filed = through.post("/api/v1/proposals", self.token, **fields, **lesson).json()
        decision = {"action": "approve", "revision": 1, "override": True, "reason": "A benchmark."}
        through.post(f"/api/v1/proposals/{filed['id']}/decision", self.reviewer, **decision)
        spent = self.recall(f"{query} {order}")
        if not any(memory["applies_when"] == lesson["applies_when"] for memory in self.served):
            raise RuntimeError("The memory that was just approved was not served.")
        return spent


@contextmanager
def peers(python: Path, data: DataSet, *arguments: str) -> Iterator[Callable[[list[Any]], Times]]:
    with closing(sqlite3.connect(data.home / "memoryreview.sqlite3")) as database:
        texts = [text for (text,) in database.execute("SELECT search_text FROM memoryreview_memory")]
    command = [python, "-P", Path(__file__).with_name("peers.py"), *arguments]
    with (
        TemporaryDirectory() as home,
        subprocess.Popen(
            command, stdin=PIPE, stdout=PIPE, text=True, env={"HOME": home, "DO_NOT_TRACK": "1"}
        ) as process,
    ):

        def search(queries: list[Any]) -> Times:
            print(json.dumps(queries), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        print(json.dumps(texts), file=process.stdin)
        search([["where is my order", "Warm up."] if arguments else "where is my order"] * 3)
        yield search


def run(corpus: Corpus, data: Callable[[str], DataSet], peers_python: Path | None, report: Report) -> None:
    with ExitStack() as stack:
        usual = data("10k-memories")
        search = stack.enter_context(peers(peers_python, usual)) if peers_python else lambda queries: {}
        learner = Learner(stack.enter_context(usual.copy()), stack, corpus)
        agents = {
            WARM: Agent(usual, stack),
            LARGE: Agent(data("100k-memories"), stack),
            MANY: Agent(data("1k-families"), stack, families=1000),
        }
        cold = {name: agent.first_recalls() for name, agent in agents.items()}
        times: Times = defaultdict(list)
        queries = corpus.queries(ROUNDS * QUERIES)
        for start in range(0, len(queries), QUERIES):
            batch = queries[start : start + QUERIES]
            times[BARE] += map(agents[WARM].bare, batch)
            times[BARE_API] += (agents[WARM].bare(query, "/api/bare") for query in batch)
            for name, agent in agents.items():
                times[name] += map(agent.recall, batch)
            times[APPROVED] += (
                learner.approve_and_recall(query, learner.server) for query in batch[:SLOW_QUERIES]
            )
            times[ELSEWHERE] += (
                learner.approve_and_recall(query, learner.other) for query in batch[-SLOW_QUERIES:]
            )
            for name, spent in search(batch[:SLOW_QUERIES]).items():
                times[name] += spent
        _report_times(times, report)
        report.table("", "The first recall", "The process's peak")
        for name, agent in agents.items():
            peak = report.goal(f"{name}, MB", agent.server.peak_megabytes(), at_most=500)
            report.row(name, f"{cold[name]:,.0f} ms", f"{peak:.0f} MB")


def _report_times(times: Times, report: Report) -> None:
    warm = median(times[WARM])
    report.table("", "Median", "95th percentile", "Times the 10,000 figure")
    for name, spent in times.items():
        report.row(name, f"{median(spent):.2f} ms", f"{p95(spent):.2f} ms", f"{median(spent) / warm:.2f}")
        if goal := PEER_GOALS.get(name.split()[0]):
            report.goal(name, median(spent) / warm, at_least=goal)
    report.goal("Recall over a bare view", warm / median(times[BARE]), at_most=2)
    for name, goal in ((APPROVED, 2), (ELSEWHERE, 2), (LARGE, 3), (MANY, 3)):
        report.goal(name, median(times[name]) / warm, at_most=goal)
