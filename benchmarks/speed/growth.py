"""`verify`, `backup` and `export` on a project, and on one ten times its size."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from tempfile import TemporaryDirectory

from benchmarks.speed.report import Report
from benchmarks.speed.sets import DataSet

COMMANDS = ("verify", "backup out.zip", "export --what all out.jsonl")
# Ten times the work, with room for deeper trees and colder caches. Quadratic would be a hundred.
LINEAR, FLAT = 13, 1.25


def cost(data: DataSet, command: str) -> tuple[float, float]:
    """Run the command, and return its total seconds and peak megabytes."""
    with TemporaryDirectory(dir=data.home.parent) as scratch:
        arguments = [sys.executable, "-m", "memoryreview", *command.split()]
        start = time.perf_counter()
        process = subprocess.Popen(arguments, cwd=scratch, env=data.env, stdout=sys.stderr)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{command} failed.")
        # Linux counts in kilobytes.
        return time.perf_counter() - start, usage.ru_maxrss / 1024


def run(data: Callable[[str], DataSet], report: Report) -> None:
    small, large = data("100k-episodes"), data("1m-episodes")
    report.table("Command", "100,000 episodes", "1,000,000", "Times as long", "Times the memory")
    for command in COMMANDS:
        costs = cost(small, command), cost(large, command)
        longer, larger = (after / before for before, after in zip(*costs, strict=True))
        name = command.rpartition(" out.")[0] or command
        report.goal(f"{name}, time", longer, at_most=LINEAR)
        report.goal(f"{name}, memory", larger, at_most=FLAT)
        cells = (f"{seconds:.0f} s, {megabytes:.0f} MB" for seconds, megabytes in costs)
        report.row(f"`{name}`", *cells, f"{longer:.1f}", f"{larger:.2f}")
