"""The model's recorded answers. Only benchmarks/record_demo.py writes the file."""

import json
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from memoryreview.lib.errors import NotFound
from memoryreview.lib.text.cleaning import digest

MODEL = "SmolLM3-3B"
PATH = Path(__file__).with_name("answers.json")

# The model's text, or the calls that it made.
Answer = str | list[dict[str, Any]]
# From a system prompt, a task and the definitions of any tools to the model's answer.
Solver = Callable[[str, str, Sequence[dict[str, Any]]], Answer]


def answer_key(system: str, task: str) -> str:
    return digest([system, task])[:16]


@cache
def recorded_answers() -> dict[str, Answer]:
    answers: dict[str, Answer] = json.loads(PATH.read_text(encoding="utf-8"))
    return answers


def play_back(system: str, task: str, tools: Sequence[dict[str, Any]] = ()) -> Answer:
    """Return the recorded answer to exactly this prompt and task."""
    try:
        return recorded_answers()[answer_key(system, task)]
    except KeyError:
        raise NotFound(
            f"The demo has no recorded answer to {task!r} under this prompt. "
            "Record it with benchmarks/record_demo.py."
        ) from None
