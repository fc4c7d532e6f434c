"""Feeds one stream to both projects, and scores four arms on the final cases at each checkpoint."""

from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import Any

from benchmarks import scores
from benchmarks.stream.projects import Forced, Gated
from benchmarks.stream.settings import Settings
from benchmarks.stream.solver import Solver
from benchmarks.stream.tasks import Stream, Task, split
from memoryreview.lib import limits, llm
from memoryreview.lib.text.budget import estimate_tokens

# From a task to the memory block that its solver is given.
Arm = Callable[[Task], str]


def run(stream: Stream, settings: Settings, model: llm.Model) -> Iterator[dict[str, Any]]:
    """One result for each checkpoint. A project meets a final case only as a recall's query."""
    solver, step = Solver(model, stream.answer_tokens), settings.episodes
    sizes = {
        "final": settings.final_cases,
        "gate": settings.gate_cases,
        "episodes": settings.checkpoints * step,
    }
    splits = [split(stream, family, settings.seed, **sizes) for family in settings.families]
    final = [task for each in splits for task in each.final]
    forced = Forced(settings, stream.context_tokens)
    gated = Gated(settings, stream.context_tokens, [task for each in splits for task in each.gate], solver)
    for end in range(step, sizes["episodes"] + 1, step):
        arrivals = [each.episodes[n] for n in range(end - step, end) for each in splits]
        steps = {}
        for project in (forced, gated):
            project.record(arrivals)
            steps[project.name] = project.consolidate()
        measured = _measure(_arms(forced, gated), final, solver)
        yield {"episodes": end * len(splits), **measured, "steps": steps}


def _arms(forced: Forced, gated: Gated) -> dict[str, Arm]:
    # A downgrade keeps only the episodes that its proposal cites, and a failed or silent run keeps none.
    # So the gated agent also asks for examples, which fill whatever its memory leaves of the budget.
    examples = 0 if gated.settings.cited_only else limits.RECALL_ITEMS
    return {
        "none": lambda task: "",
        "episodes": lambda task: gated.block(task, episodes_only=True),
        "forced": forced.block,
        "gated": lambda task: gated.block(task, examples=examples) if examples else gated.block(task),
    }


def _measure(arms: dict[str, Arm], final: Sequence[Task], solver: Solver) -> dict[str, Any]:
    marks, told = {}, {}
    for name, arm in arms.items():
        asked = [(task, arm(task)) for task in final]
        outputs = solver.answers(asked)
        marks[name] = [int(task.is_right(output)) for task, output in zip(final, outputs, strict=True)]
        told[name] = scores.accuracy(marks[name]) | {
            "tokens": round(fmean(estimate_tokens(block) for _, block in asked)),
            "marks": "".join(map(str, marks[name])),
        }
    against = {name: scores.difference(marks["gated"], marks[name]) for name in arms if name != "gated"}
    return {"arms": told, "gated_against": against}
