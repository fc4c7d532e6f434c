"""python -m benchmarks.tool_desk --out NAME [options]. It writes NAME.json and NAME.svg."""

import argparse
import json
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import remembering, scratch_database
from benchmarks.tool_desk import report
from memoryreview.lib import llm


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.tool_desk", description="See docs/explanation/tool-desk.md."
    )
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="NAME", help="it writes NAME.json and NAME.svg")
    add("--cache", type=Path, metavar="FILE", help="keeps the model's answers, so that a run can resume")
    add("--seeds", type=int, nargs="+", default=[1, 2, 3], metavar="N", help="default: 1 2 3")
    return parser.parse_args(arguments)


def measure(options: argparse.Namespace) -> None:
    """It needs a database. The files are written after each seed, so a stopped run leaves its numbers."""
    from benchmarks.tool_desk import experiment

    options.out.parent.mkdir(parents=True, exist_ok=True)
    with remembering(options.cache) as answers:
        model = llm.configured("solver")
        assert model is not None
        seeds: list[dict[str, Any]] = []
        for seed in dict.fromkeys(options.seeds):
            seeds.append(experiment.run(seed, model, partial(print, f"Seed {seed}.", flush=True)))
            results = {
                "model": model.name,
                "cost": answers.cost(),
                "pooled": report.pool(seeds),
                "seeds": seeds,
            }
            text = json.dumps(results, indent=1, ensure_ascii=False)
            Path(f"{options.out}.json").write_text(text + "\n", encoding="utf-8")
            Path(f"{options.out}.svg").write_text(report.draw(results), encoding="utf-8")


if __name__ == "__main__":
    chosen = parse()
    with scratch_database():
        measure(chosen)
