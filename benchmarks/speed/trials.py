"""Recall with five live trials running, against recall with none."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from statistics import median

from benchmarks.speed.corpus import Corpus
from benchmarks.speed.recall import Agent
from benchmarks.speed.report import Report, p95
from benchmarks.speed.sets import DataSet

ROUNDS, QUERIES, GOAL = 40, 50, 1.5
FAMILY = "family-0"


def run(corpus: Corpus, data: Callable[[str], DataSet], report: Report) -> None:
    usual = data("10k-memories")
    with ExitStack() as stack:
        on_trial = stack.enter_context(usual.copy())
        agents = {"No trial": Agent(usual, stack), "Five trials": Agent(on_trial, stack)}
        _start_trials(agents["Five trials"], on_trial.token("--role", "admin", "--user", "ada"), corpus)
        for agent in agents.values():
            agent.first_recalls()
        times, queries = defaultdict(list), corpus.queries(ROUNDS * QUERIES)
        for start in range(0, len(queries), QUERIES):
            for name, agent in agents.items():
                times[name] += map(agent.recall, queries[start : start + QUERIES])
    report.table("Recall at 10,000 memories", "Median", "95th percentile", "Times no trial")
    for name, spent in times.items():
        ratio = report.goal(name, median(spent) / median(times["No trial"]), at_most=GOAL)
        report.row(name, f"{median(spent):.2f} ms", f"{p95(spent):.2f} ms", f"{ratio:.2f}")


def _start_trials(agent: Agent, token: str, corpus: Corpus) -> None:
    """Try three new lessons, and withhold two memories."""
    agent.recall("where is my order")
    for memory in agent.served[:2]:
        agent.server.post(f"/api/v1/memories/{memory['id']}/trial", token, version=memory["version"])
    for text in corpus.queries(3):
        fields = {
            "text": text,
            "applies_when": text,
            "confidence": 0.8,
            "sources": agent.served[0]["sources"],
        }
        proposal = agent.server.post("/api/v1/proposals", agent.token, family=FAMILY, **fields).json()
        forced = {"revision": 1, "override": True, "reason": "A benchmark."}
        agent.server.post(f"/api/v1/proposals/{proposal['id']}/trial", token, **forced)
