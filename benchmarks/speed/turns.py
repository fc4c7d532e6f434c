"""An agent's turn: a recall, and then a 2 KB episode with its receipt. Eight clients take turns at once."""

import json
import sqlite3
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from statistics import mean, median

import psutil

from benchmarks.speed import tool_runs
from benchmarks.speed.corpus import Corpus
from benchmarks.speed.recall import peers
from benchmarks.speed.report import Report
from benchmarks.speed.sets import DataSet, Server

CLIENTS, ROUNDS, SECONDS, GOAL = 8, 10, 3, 3
FAMILY, EPISODE_BYTES = "family-0", 2000
TOPIC = "courier's depot postcode"
TURN, BARE, BARE_API = "A turn", "Two bare requests", "Two bare requests, past the pages' middleware"


class Agents:
    """Clients of one project, each with its own connection to one of the servers."""

    def __init__(self, servers: list[Server], token: str, corpus: Corpus, clients: int = CLIENTS) -> None:
        self.token, self.numbers = token, count()
        self.clients = [own_connection(servers[number % len(servers)]) for number in range(clients)]
        # Every query matches the lesson on trial, so every turn takes part.
        self.queries = [f"{query} {TOPIC}" for query in corpus.queries(3000)]
        self.episodes = [_episode(corpus) for _ in self.queries]

    def turn(self, client: Server) -> None:
        number = next(self.numbers)
        scope = {"family": FAMILY, "session": f"session-{number}"}
        recall = client.post(
            "/api/v1/recall", self.token, query=self.queries[number % 3000], limit=10, **scope
        )
        episode = self.episodes[number % 3000] | scope | {"receipt": recall.json()["receipt"]}
        client.post("/api/v1/episodes", self.token, **episode)

    def bare(self, path: str) -> Callable[[Server], None]:
        def requests(client: Server) -> None:
            client.post(path, self.token, family=FAMILY, query=self.queries[0], limit=10)
            client.post(path, self.token, **self.episodes[0])

        return requests

    def rate(self, action: Callable[[Server], None], seconds: float = SECONDS) -> float:
        """Return how many times a second the clients together do this."""

        def repeat(client: Server) -> int:
            return next(done for done in count(1) if action(client) or time.perf_counter() > start + seconds)

        start = time.perf_counter()
        with ThreadPoolExecutor(len(self.clients)) as threads:
            return sum(threads.map(repeat, self.clients)) / (time.perf_counter() - start)


def own_connection(server: Server) -> Server:
    return replace(server, connection=HTTPConnection("127.0.0.1", server.connection.port), last_used=0)


def _episode(corpus: Corpus) -> dict[str, object]:
    run = tool_runs.tool_run(corpus, 0, 1)
    while len(json.dumps(run["messages"])) < EPISODE_BYTES:
        run["messages"].append({"role": "assistant", "content": " ".join(corpus.sentences(4))})
    return {"messages": run["messages"], "outcome": run["outcome"]}


@contextmanager
def worker(data: DataSet) -> Iterator[None]:
    """Run the background worker, which keeps patterns and trials up."""
    process = psutil.Popen([sys.executable, "-m", "memoryreview", "serve", "--only", "worker"], env=data.env)
    try:
        yield
    finally:
        for each in [*process.children(recursive=True), process]:
            each.kill()
        process.wait()


def keep_a_trial_running(server: Server, agent: str, reviewer: str) -> None:
    """Start a trial, unless one is running. Each ends in a verdict after a few thousand turns."""
    trials = server.send("GET", "/api/v1/trials", Authorization=f"Bearer {reviewer}").json()["items"]
    if any(each["state"] == "running" for each in trials):
        return
    source = server.post("/api/v1/episodes", agent, family=FAMILY, task="Where is my parcel?").json()["id"]
    lesson = {
        "text": f"Give the {TOPIC}, in form {len(trials) + 1}.",
        "applies_when": "Any request.",
        "confidence": 0.6,
    }
    proposal = server.post("/api/v1/proposals", agent, family=FAMILY, sources=[source], **lesson).json()
    server.send(
        "PATCH", f"/api/v1/families/{FAMILY}", b'{"settle_minutes": 0}', Authorization=f"Bearer {reviewer}"
    )
    server.post(f"/api/v1/proposals/{proposal['id']}/trial", reviewer, revision=1)


def run(corpus: Corpus, data: Callable[[str], DataSet], peers_python: Path | None, report: Report) -> None:
    with ExitStack() as stack:
        copy = stack.enter_context(data("10k-memories").copy())
        mem0 = stack.enter_context(peers(peers_python, copy, "turns")) if peers_python else lambda turns: {}
        (server,), agents = busy_project(copy, corpus, stack)
        reviewer = copy.token("--role", "admin", "--user", "ada")
        actions = {TURN: agents.turn, BARE: agents.bare("/bare"), BARE_API: agents.bare("/api/bare")}
        rates = defaultdict(list)
        for _ in range(ROUNDS):
            keep_a_trial_running(server, agents.token, reviewer)
            for name, action in actions.items():
                rates[name].append(agents.rate(action))
            turns = [[query, json.dumps(agents.episodes[0])] for query in corpus.queries(20)]
            for name, spent in mem0(turns).items():
                rates[f"{name}: search and add, one caller"].append(1000 / mean(spent))
        print(_progress(copy))
    medians = {name: median(each) for name, each in rates.items()}
    report.table(f"{CLIENTS} clients", "In a second", "Times the turns")
    for name, rate in medians.items():
        report.row(name, f"{rate:,.0f}", f"{rate / medians[TURN]:.2f}")
    report.goal("A turn over two bare requests", medians[BARE] / medians[TURN], at_most=GOAL)


def _progress(data: DataSet) -> str:
    """Say how far the worker has kept up."""
    queries = (
        "SELECT count(*) FROM memoryreview_episode WHERE receipt IS NOT NULL",
        "SELECT count(*) FROM memoryreview_exposure",
        "SELECT count(*) FROM memoryreview_exposure WHERE due_at IS NULL",
        "SELECT count(*) FROM memoryreview_episode"
        " WHERE receipt IS NOT NULL AND seq <= (SELECT max(seq) FROM memoryreview_patternscan)",
    )
    with closing(sqlite3.connect(data.home / "memoryreview.sqlite3")) as database:
        turns, tried, counted, scanned = (database.execute(query).fetchone()[0] for query in queries)
    return (
        f"Of {turns:,} turns, {tried:,} were in a trial, {counted:,} were counted, and {scanned:,} scanned."
    )


def busy_project(
    data: DataSet, corpus: Corpus, stack: ExitStack, servers: int = 1
) -> tuple[list[Server], Agents]:
    """Start the servers, the worker and a trial, and warm them up."""
    token, reviewer = data.token("--role", "agent"), data.token("--role", "admin", "--user", "ada")
    started = [stack.enter_context(data.serving()) for _ in range(servers)]
    keep_a_trial_running(started[0], token, reviewer)
    stack.enter_context(worker(data))
    agents = Agents(started, token, corpus)
    agents.rate(agents.turn)
    return started, agents
