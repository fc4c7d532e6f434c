"""Imports 100,000 episodes of 2 KB, while a server on the same database is asked to recall and to record.

    .venv/bin/python benchmarks/importing.py [EPISODES]

The goal is 30 times the parsing of the file, and 300 MB. It exits 1 if that is missed, or if a request fails.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx2

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.ops.installation import Installation

WORDS = [
    f"{a}{b}{c}"
    for a in ("re", "or", "pa", "de", "in")
    for b in "bcdfglmnst"
    for c in ("er", "al", "ing", "ed")
]


def write_episodes(path: Path, count: int) -> None:
    chance = random.Random(0)
    with path.open("w") as file:
        for number in range(count):
            said = [" ".join(chance.choices(WORDS, k=46)) for _ in range(6)]
            messages = [
                {"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)
            ]
            episode = {
                "key": f"run-{number}",
                "family": f"f{number % 10}",
                "outcome": "success",
                "messages": messages,
            }
            file.write(json.dumps(episode) + "\n")


def parse_seconds(path: Path) -> float:
    """Return CPU time, so that other work on the machine cannot flatter the ratio."""
    began = time.process_time()
    with path.open() as file:
        for line in file:
            json.loads(line)
    return time.process_time() - began


def ask(client: httpx2.Client, times: dict[str, list[float]]) -> None:
    for route, body in (
        ("recall", {"family": "f0"}),
        ("episodes", {"family": "live", "task": str(time.time())}),
    ):
        began = time.perf_counter()
        client.post(route, json=body).raise_for_status()
        times.setdefault(route, []).append(1000 * (time.perf_counter() - began))
    time.sleep(0.25)


def main(count: int) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        site, path = Installation(Path(scratch)), Path(scratch) / "runs.jsonl"
        write_episodes(path, count)
        headers = {"Authorization": f"Bearer {site.run('token', 'create', '--role', 'agent').stdout.strip()}"}
        idle: dict[str, list[float]] = {}
        busy: dict[str, list[float]] = {}
        with (
            site.serving() as server,
            httpx2.Client(
                base_url=f"{server.url}/api/v1", headers=headers, trust_env=False, timeout=60
            ) as client,
        ):
            for _ in range(12):
                ask(client, idle)
            began = time.perf_counter()
            job = subprocess.Popen(
                [*site.command, "import", str(path)], env=site.env, stderr=subprocess.DEVNULL
            )
            while not (ended := os.wait4(job.pid, os.WNOHANG))[0]:
                ask(client, busy)
            seconds, (_, status, usage) = time.perf_counter() - began, ended
        megabytes = usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)
        size, cpu = path.stat().st_size / count, usage.ru_utime + usage.ru_stime
        print(f"{count:,} episodes of {size:,.0f} bytes: {seconds:.1f} s, {megabytes:.0f} MB")
        parsing = statistics.median(parse_seconds(path) for _ in range(5))
        print(f"{cpu:.1f} s of CPU. Parsing the file takes {parsing:.2f} s")
        print(f"Times as long as parsing: {seconds / parsing:.0f}, or {cpu / parsing:.0f} in CPU time")
    for route, times in busy.items():
        median = statistics.median(times)
        ratio = f"{median / statistics.median(idle[route]):.1f} times idle"
        print(f"POST /{route} meanwhile: median {median:.0f} ms ({ratio}), slowest {max(times):.0f} ms")
    return int(bool(status) or seconds > 30 * parsing or megabytes > 300)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 100_000))
