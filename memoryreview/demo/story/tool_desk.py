"""An agent with tools and no cases. Its failures become a pattern, a drafted lesson and a step replay.

The runs are a real model's, at the desk in benchmarks/tool_desk. benchmarks/record_demo.py records them.
"""

import json
from pathlib import Path

from memoryreview.demo.builder import DemoBuilder

FAMILY = "tool-desk"
PATH = Path(__file__).with_suffix(".json")


def build(demo: DemoBuilder) -> None:
    recorded = json.loads(PATH.read_text(encoding="utf-8"))
    demo.open_family(FAMILY, "An agent that calls a shop's tools. Its runs were recorded from a real model.")
    demo.enable_step_replays(FAMILY)
    demo.record_runs(FAMILY, recorded["runs"], recorded["tools"])
    demo.learn_from_failures(FAMILY)
