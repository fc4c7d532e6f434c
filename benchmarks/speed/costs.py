"""Checks that cost follows the job, in CPU time. It needs no data set, and exits 1 if a goal is missed.

python -m benchmarks.speed.costs [diffs] [history] [cache]
"""

import random
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.speed.report import Report
from benchmarks.speed.sets import DataSet
from memoryreview.lib import limits
from memoryreview.lib.text.diff import diff

chance = random.Random(0)


def _table(size: int) -> list[str]:
    rows = [chance.choices(["yes", "no"], k=7) for _ in range(size // 42)]
    return ["".join(f"| {' | '.join(row[:width])} |\n" for row in rows) for width in (6, 7)]


def _unrelated(tokens: list[str]) -> Callable[[int], list[str]]:
    return lambda size: ["".join(chance.choices(tokens, k=size // len(tokens[0].encode()))) for _ in range(2)]


def _edited(tokens: list[str]) -> Callable[[int], list[str]]:
    def texts(size: int) -> list[str]:
        old = chance.choices(tokens, k=size // len(tokens[0].encode()))
        return [
            "".join(old),
            "".join(chance.choice(tokens) if chance.random() < 0.02 else each for each in old),
        ]

    return texts


_CHINESE = [chr(0x4E00 + n) for n in range(3000)]
TEXTS = {
    "A yes/no table gains a column": _table,
    "One word in fifty changes": _edited([f"w{n:04} " for n in range(3000)]),
    "One Chinese character in fifty changes": _edited(_CHINESE),
    "Unrelated Chinese": _unrelated(_CHINESE),
    "Two words at random": _unrelated(["a ", "b "]),
    "Two marks at random": _unrelated([".", ","]),
    "Three lines at random": _unrelated(["a\n", "b\n", "c\n"]),
    "Flags": _unrelated(["🇫🇷", "🇯🇵"]),
}


def _diff_milliseconds(old: str, new: str) -> float:
    began = time.process_time()
    diff(old, new)
    return 1000 * (time.process_time() - began)


def diffs(report: Report) -> None:
    report.table("Diff", "10 KB", "100 KB", "Times as long")
    for name, texts in TEXTS.items():
        small, large = (
            min(_diff_milliseconds(*texts(size)) for _ in range(3))
            for size in (limits.TEXT_BYTES // 10, limits.TEXT_BYTES)
        )
        ratio = report.goal(name, large / small, at_most=20)
        report.row(name, f"{small:.0f} ms", f"{large:.0f} ms", f"{ratio:.1f}")


def _measured(module: str, *arguments: str) -> list[list[str]]:
    """Run a module in a process and a database of its own, and return the rows that it prints."""
    with tempfile.TemporaryDirectory() as home:
        printed = DataSet(Path(home)).python(f"benchmarks.speed.{module}", *arguments)
    return [line.split("\t") for line in printed.splitlines()]


def history(report: Report) -> None:
    report.table("A memory with 300 sources", "20 versions", "500 versions", "Times as long")
    for name, short, long in _measured("long_history"):
        ratio = report.goal(name, float(long) / float(short), at_most=1.5)
        report.row(name, f"{float(short):.0f} ms", f"{float(long):.0f} ms", f"{ratio:.2f}")


def cache(report: Report) -> None:
    report.table("The recall cache, full of", "Entries", "Its own estimate", "The process's peak")
    for (shape,) in _measured("full_cache"):
        ((entries, estimate, peak),) = _measured("full_cache", shape)
        report.row(shape, entries, f"{estimate} MB", f"{report.goal(shape, int(peak), at_most=500)} MB")


if __name__ == "__main__":
    parts, results = {"diffs": diffs, "history": history, "cache": cache}, Report()
    if not parts.keys() >= set(sys.argv[1:]):
        sys.exit(__doc__)
    for part in sys.argv[1:] or parts:
        parts[part](results)
    sys.exit(results.status())
