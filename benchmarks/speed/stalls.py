"""Another client's recalls and writes, while the heaviest legal request of each kind runs."""

import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.corpus import Corpus
from benchmarks.speed.report import Report, p95
from benchmarks.speed.sets import DataSet, Server
from benchmarks.speed.turns import busy_project, own_connection
from tests.ops import hazards

RECALL_GOAL, WRITE_GOAL, SECONDS, PAUSE = 5, 20, 3, 0.005
MB = 1_000_000
Request = tuple[str, str, bytes | None]
Times = tuple[list[float], list[float]]


class Bystander:
    """One agent of its own project, which recalls, writes and pauses."""

    def __init__(self, server: Server, token: str, corpus: Corpus) -> None:
        self.server, self.token = own_connection(server), token
        self.queries, self.numbers = corpus.queries(1000), count()

    def watch(self, until: Callable[[], bool]) -> Times:
        recalls, writes = [], []
        while len(recalls) < 2 or not until():
            query = self.queries[(number := next(self.numbers)) % 1000]
            recall = self.server.post("/api/v1/recall", self.token, family="family-0", query=query, limit=10)
            write = self.server.post(
                "/api/v1/episodes", self.token, family="family-0", task=f"{query} {number}"
            )
            recalls.append(recall.milliseconds)
            writes.append(write.milliseconds)
            time.sleep(PAUSE)
        return recalls, writes

    def watch_for(self, seconds: float) -> Times:
        end = time.perf_counter() + seconds
        return self.watch(lambda: time.perf_counter() > end)


class Heavy:
    """Each method sets up, and returns one request."""

    def __init__(self, server: Server, token: str, corpus: Corpus) -> None:
        self.server, self.token, self.numbers = own_connection(server), token, count()
        self.prose = " ".join(line for _ in range(3000) for line in corpus.sentences(10))

    def send(self, request: Request) -> None:
        self.server.send(*request, Authorization=f"Bearer {self.token}")

    def post(self, route: str, **fields: object) -> Request:
        return "POST", f"/api/v1/{route}", json.dumps(fields).encode()

    def episode(self, size: int, messages: int = 1) -> dict[str, object]:
        text = (self.prose * 10)[: size // messages - 40]
        return {
            "family": "heavy",
            "task": f"Run {next(self.numbers)}",
            "messages": [{"role": "user", "content": text}] * messages,
        }

    def record(self, size: int) -> str:
        return str(self.server.post("/api/v1/episodes", self.token, **self.episode(size)).json()["id"])

    def largest_episode(self) -> Request:
        return self.post("episodes", **self.episode(10 * MB, 10_000))

    def largest_batch(self) -> Request:
        return self.post("episodes/batch", items=[self.episode(24_000, 10) for _ in range(1000)])

    def quoting_proposal(self) -> Request:
        sources = [{"episode": self.record(MB), "quote": self.prose[900_000:900_080]} for _ in range(60)]
        return self.post("proposals", family="heavy", text=f"Lesson {next(self.numbers)}.", sources=sources)

    def longest_proposal(self) -> Request:
        start = next(self.numbers) * 100
        return self.post(
            "proposals", family="heavy", text=self.prose[start : start + 99_000], sources=[self.record(MB)]
        )

    def session_end(self) -> Request:
        session = f"session-{next(self.numbers)}"
        for start in range(0, 200_000, 1000):
            note = {"text": f"{session} {self.prose[start : start + 950]}", "durable": True}
            self.server.post("/api/v1/notes", self.token, family="heavy", session=session, **note)
        return self.post("sessions/end", session=session)

    def longest_recall(self) -> Request:
        return self.post("recall", family="heavy", query=self.prose[:99_000], budget_tokens=10**6)

    def longest_list(self) -> Request:
        return "GET", "/api/v1/episodes?limit=500", None


KINDS = {
    "An episode of 10 MB": Heavy.largest_episode,
    "A batch of 24 MB": Heavy.largest_batch,
    "A list of 500 episodes": Heavy.longest_list,
    "A proposal that quotes 60 episodes of 1 MB": Heavy.quoting_proposal,
    "A proposal of 100 KB": Heavy.longest_proposal,
    "The end of a session with 200 notes": Heavy.session_end,
    "A recall with a query of 100 KB": Heavy.longest_recall,
}


def run(corpus: Corpus, data: Callable[[str], DataSet], report: Report) -> None:
    with data("10k-memories").copy() as copy, copy.serving() as server, ThreadPoolExecutor(1) as thread:
        bystander = Bystander(server, copy.token("--role", "agent"), corpus)
        copy.python("memoryreview", "user", "add", "ada", "--role", "admin", "--project", "heavy")
        heavy = Heavy(server, copy.token("--role", "admin", "--user", "ada", "--project", "heavy"), corpus)
        # This starts the process for large requests.
        heavy.record(MB)
        bystander.watch_for(1)
        report.table("While this runs", "It takes", *_COLUMNS)
        for name, make in KINDS.items():
            idle, busy, durations = bystander.watch_for(1.5), ([], []), []
            while sum(durations) < SECONDS and len(durations) < 10:
                request, start = make(heavy), time.perf_counter()
                running: Future[None] = thread.submit(heavy.send, request)
                for times, more in zip(busy, bystander.watch(running.done), strict=True):
                    times += more
                running.result()
                durations.append(time.perf_counter() - start)
            report.row(name, f"{min(durations):.2f} s", *_compare(name, idle, busy, report))


def run_on_postgres(corpus: Corpus, clinc: Path, report: Report) -> None:
    """Two servers share one PostgreSQL. Eight clients keep one project busy, and one client uses another."""
    with ExitStack() as stack:
        postgres = stack.enter_context(hazards.own_postgres())
        data = DataSet(Path(stack.enter_context(TemporaryDirectory())), postgres.url)
        data.python("benchmarks.speed.building", str(clinc), "10k-memories")
        data.python("memoryreview", "user", "add", "ada", "--role", "admin")
        servers, agents = busy_project(data, corpus, stack, servers=2)
        bystander = Bystander(servers[0], data.token("--role", "agent", "--project", "quiet"), corpus)
        thread, idle = stack.enter_context(ThreadPoolExecutor(1)), bystander.watch_for(SECONDS)
        report.table("The busy project makes", "In a second", *_COLUMNS)
        for name, action in (("Two bare requests", agents.bare("/bare")), ("A turn", agents.turn)):
            rate = thread.submit(agents.rate, action, 10)
            busy = bystander.watch(rate.done)
            report.row(name, f"{rate.result():,.0f}", *_compare(name, idle, busy, report))


_COLUMNS = ("Recall's p95, times idle", "Its longest", "A write's p95, times idle", "Its longest")


def _compare(name: str, idle: Times, busy: Times, report: Report) -> Iterator[str]:
    for what, goal, calm, times in zip(
        ("recall", "write"), (RECALL_GOAL, WRITE_GOAL), idle, busy, strict=True
    ):
        yield f"{report.goal(f'{name}, {what}', p95(times) / p95(calm), at_most=goal):.1f}"
        yield f"{max(times):.0f} ms"
