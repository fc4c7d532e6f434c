"""ARC-AGI Stream as tasks. A solver gives a grid or names a rule, so no code that a model wrote is run."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from random import Random

from pydantic import TypeAdapter

from benchmarks.stream.grids import FAMILIES, SKILLS, Grid, Rule, apply
from benchmarks.stream.puzzles import Puzzle, puzzle
from benchmarks.stream.tasks import Stream, Task
from memoryreview.evidence.replay.graders import read_json
from memoryreview.lib.errors import Invalid

INSTRUCTIONS = (
    "Each pair of grids shows one rule: it selects some objects, transforms them, and erases the rest. 0 is "
    "the background. Reply only with JSON: the last input's output as a list of rows of numbers, or the rule "
    'as an object. Its "family" is colour (objects of "colour"), largest, key (all, if the top-left cell is '
    '"colour"), shape (the most frequent), frame (those inside one) or panel (those on "side": left or '
    'right). Its "skill" is keep, border (in "paint"), recolor (to "paint"), translate (by "down" and '
    '"right"), flip (horizontally), centre (marked in "paint") or hollow.'
)
_RULE = TypeAdapter(Rule)


def is_right(asked: Puzzle, output: str) -> bool:
    """Every cell must match. A rule is applied first, so any that gives the right grid counts."""
    try:
        answer = read_json(output)
        if isinstance(answer, dict):
            rule = _RULE.validate_python(answer)
            answer = rule.family in FAMILIES and rule.skill in SKILLS and apply(rule, asked.question)
    except (Invalid, ValueError):
        return False
    return bool(answer == apply(asked.rule, asked.question))


def as_task(asked: Puzzle) -> Task:
    shown = [f"Input:\n{_text(before)}\nOutput:\n{_text(after)}" for before, after in asked.pairs]
    text = "\n\n".join([*shown, f"Input:\n{_text(asked.question)}"])
    rule = {name: value for name, value in asdict(asked.rule).items() if value}
    if asked.rule.family != "panel":
        del rule["side"]
    return Task(asked.rule.family, INSTRUCTIONS, text, json.dumps(rule), partial(is_right, asked))


def _text(grid: Grid) -> str:
    return "\n".join("".join(map(str, row)) for row in grid)


def _draw(family: str, part: str, random: Random) -> Iterator[Task]:
    while True:
        yield as_task(puzzle(family, random))


STREAM = Stream(tuple(FAMILIES), _draw, budget_tokens=16_000, answer_tokens=2000, context_tokens=60_000)
