"""Recall by words beside `serve --hybrid`'s, from the same 10,000 memories."""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from statistics import median

from benchmarks.speed.corpus import Corpus
from benchmarks.speed.report import Report, p95
from benchmarks.speed.sets import DataSet

MODEL = {"MEMORYREVIEW_EMBEDDINGS": "Xenova/all-MiniLM-L6-v2"}
ROUNDS, QUERIES = 10, 100
_EMBED = """
from memoryreview.cli.base import open_database
open_database()
from memoryreview.recall.vectors import fill
list(fill())
"""


def run(corpus: Corpus, data: Callable[[str], DataSet], report: Report) -> None:
    with ExitStack() as stack:
        copy = stack.enter_context(data("10k-memories").copy())
        token, start = copy.token("--role", "agent"), time.perf_counter()
        subprocess.run([sys.executable, "-c", _EMBED], env=copy.env | MODEL, check=True)
        print(f"Embedding the memories took {time.perf_counter() - start:.0f} s.")
        servers = {
            "By words": stack.enter_context(copy.serving()),
            "Hybrid": stack.enter_context(copy.serving(**MODEL)),
        }
        times: dict[str, list[float]] = {name: [] for name in servers}
        queries = corpus.queries(ROUNDS * QUERIES)
        for first in range(0, len(queries), QUERIES):
            for name, server in servers.items():
                for query in queries[first : first + QUERIES]:
                    answer = server.post("/api/v1/recall", token, family="family-0", query=query, limit=10)
                    if answer.json().get("hybrid") != ("applied" if name == "Hybrid" else None):
                        raise RuntimeError(f"{name} was not how this recall was ranked.")
                    times[name].append(answer.milliseconds)
        report.table("", "Median", "95th percentile", "Times recall by words", "The process's peak")
        for name, spent in times.items():
            ratio, peak = median(spent) / median(times["By words"]), servers[name].peak_megabytes()
            report.row(
                name, f"{median(spent):.2f} ms", f"{p95(spent):.2f} ms", f"{ratio:.1f}", f"{peak:.0f} MB"
            )
