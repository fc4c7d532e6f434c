"""Measures speed and memory, and exits 1 if a goal is missed. See docs/explanation/performance.md."""

import argparse
import sys
from functools import partial
from pathlib import Path

from benchmarks.speed import growth, hybrid, pages, patterns, recall, stalls, trials, turns
from benchmarks.speed.corpus import Corpus
from benchmarks.speed.report import Report
from benchmarks.speed.sets import DataSet

PARTS = (
    "recall",
    "hybrid",
    "turns",
    "stalls",
    "postgres",
    "trials",
    "pages",
    "overview",
    "patterns",
    "growth",
)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("clinc", type=Path, help="a folder with CLINC150's data_full.json")
    parser.add_argument("folder", type=Path, help="where the data sets are built, and kept for the next run")
    parser.add_argument("--peers", type=Path, metavar="PYTHON", help="a Python that has the peers")
    options, report = parser.parse_args(), Report()
    try:
        corpus = Corpus(options.clinc)
    except (OSError, ValueError, KeyError) as error:
        parser.error(f"{options.clinc} does not hold CLINC150: {error}")
    data = partial(DataSet.built, corpus=options.clinc, folder=options.folder.resolve())
    parts = {
        "recall": partial(recall.run, corpus, data, options.peers),
        "hybrid": partial(hybrid.run, corpus, data),
        "turns": partial(turns.run, corpus, data, options.peers),
        "stalls": partial(stalls.run, corpus, data),
        "postgres": partial(stalls.run_on_postgres, corpus, options.clinc),
        "trials": partial(trials.run, corpus, data),
        "overview": partial(pages.run_overview, corpus, data),
        "pages": partial(pages.run, corpus, data),
        "patterns": partial(patterns.run, corpus, data),
        "growth": partial(growth.run, data),
    }
    parts[options.part](report)
    return report.status()


if __name__ == "__main__":
    sys.exit(main())
