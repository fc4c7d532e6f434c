"""python -m benchmarks.stream {desk,arc,clinc} --out NAME [options]. It writes NAME.json and NAME.svg."""

import argparse
import json
import sys
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from benchmarks.harness import remembering, scratch_database
from benchmarks.stream import plot
from benchmarks.stream.settings import POOLED, Settings
from benchmarks.stream.tasks import Stream
from memoryreview.lib import llm
from memoryreview.lib.errors import Refusal
from memoryreview.vocabulary import PUBLISHED_STRATEGIES, SCHEDULES

_SIZES = {
    "checkpoints": "how often it consolidates and is scored",
    "episodes": "new episodes of each family before each checkpoint",
    "batch": "the most episodes that one consolidation call is shown",
    "gate_cases": "of each family, for the gate's replays",
    "final_cases": "of each family, for the scores",
}


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.stream", description="See docs/explanation/stream-experiment.md."
    )
    add = parser.add_argument
    add("stream", choices=("desk", "arc", "clinc"))
    add("--out", type=Path, required=True, metavar="NAME", help="it writes NAME.json and NAME.svg")
    add("--data", type=Path, metavar="FOLDER", help="CLINC150's data_full.json and domains.json")
    add("--cache", type=Path, metavar="FILE", help="keeps the model's answers between runs")
    add("--families", nargs="+", metavar="NAME", help="default: all of the stream's")
    add("--strategy", choices=PUBLISHED_STRATEGIES, default=Settings.strategy)
    add("--schedule", choices=(*SCHEDULES, POOLED), default=Settings.schedule)
    for name, meaning in _SIZES.items():
        option, usual = f"--{name.replace('_', '-')}", getattr(Settings, name)
        add(option, type=_positive, default=usual, metavar="N", help=f"{meaning} ({usual})")
    add("--budget-tokens", type=_positive, metavar="N", help="of every arm's memory; default: the stream's")
    add("--choose", choices=("similar", "newest"), default=Settings.choose, help="which episodes are served")
    add("--cited-only", action="store_true", help="serve the gated agent no episode that no proposal cites")
    add("--seed", type=int, default=Settings.seed)
    options = parser.parse_args(arguments)
    if (options.stream == "clinc") != bool(options.data):
        parser.error("--data goes with clinc, which needs it.")
    return options


def _stream(options: argparse.Namespace) -> Stream:
    from benchmarks.stream import arc, clinc, desk

    return clinc.load(options.data) if options.data else {"desk": desk, "arc": arc}[options.stream].STREAM


def _settings(options: argparse.Namespace, stream: Stream) -> Settings:
    families = tuple(dict.fromkeys(options.families or stream.families))
    if unknown := set(families) - set(stream.families):
        raise ValueError(f"There is no family {min(unknown)}. Choose from {', '.join(stream.families)}.")
    given = {each.name: getattr(options, each.name) for each in fields(Settings)}
    budget = options.budget_tokens or stream.budget_tokens
    return Settings(**given | {"families": families, "budget_tokens": budget})


def measure(options: argparse.Namespace) -> None:
    """It needs a database. The files are written at each checkpoint, so a stopped run leaves its numbers."""
    from benchmarks.stream import experiment

    stream = _stream(options)
    settings = _settings(options, stream)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    with remembering(options.cache) as answers:
        model = llm.configured("solver")
        assert model is not None
        results: dict[str, Any] = {"model": model.name, "settings": asdict(settings), "checkpoints": []}
        for checkpoint in experiment.run(stream, settings, model):
            results["checkpoints"].append(checkpoint)
            text = json.dumps(results | {"cost": answers.cost()}, indent=1, ensure_ascii=False)
            Path(f"{options.out}.json").write_text(text + "\n", encoding="utf-8")
            Path(f"{options.out}.svg").write_text(plot.draw(results), encoding="utf-8")
            right = (f"{name} {arm['right']}/{arm['cases']}" for name, arm in checkpoint["arms"].items())
            print(f"After {checkpoint['episodes']} episodes: {', '.join(right)}", flush=True)


if __name__ == "__main__":
    chosen = parse()
    with scratch_database():
        try:
            measure(chosen)
        except (OSError, Refusal, ValueError) as error:
            sys.exit(str(error))
