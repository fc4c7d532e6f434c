"""Runs one seed: the agent works, the product learns, and each arm is scored on held-out tasks."""

from collections.abc import Callable, Sequence
from itertools import chain, islice
from statistics import fmean
from typing import Any

from benchmarks.tool_desk.agent import attempt
from benchmarks.tool_desk.projects import ErrorsAlone, Forced, Gated
from benchmarks.tool_desk.tasks import Task, rounds
from memoryreview.lib import llm
from memoryreview.lib.text.budget import estimate_tokens
from memoryreview.models import Proposal

HELD_OUT_ROUNDS, ROUNDS_BEFORE_DRAFTING, ROUNDS_AFTER_DRAFTING = 2, 3, 8


def run(seed: int, model: llm.Model, say: Callable[[str], None]) -> dict[str, Any]:
    """A project meets a held-out task only as a recall's query."""
    tasks = rounds(seed)
    held_out = list(chain.from_iterable(islice(tasks, HELD_OUT_ROUNDS)))
    gated, errors, forced = Gated(f"gated-{seed}"), ErrorsAlone(f"errors-{seed}"), Forced(f"forced-{seed}")

    def work(count: int) -> list[list[Any]]:
        done = [[attempt(model, task) for task in each] for each in islice(tasks, count)]
        for project in (gated, errors):
            project.record(chain.from_iterable(done))
        return done

    def measure(name: str, memory: Callable[[Task], str]) -> dict[str, Any]:
        scored = _score(model, held_out, memory)
        say(f"{name}: {scored['marks'].count('1')} of {len(held_out)}")
        return scored

    early = work(ROUNDS_BEFORE_DRAFTING)
    no_lesson = gated.learn()
    say("\n".join(["Drafted:", *(each.current.text or "" for each in gated.proposals), *no_lesson]))
    work(ROUNDS_AFTER_DRAFTING)
    gated.replay()
    say("\n".join(str(_describe(each).get("replay")) for each in gated.proposals))

    checkpoints = [measure("after the policy's decisions", gated.memory)]
    queue = [each for each in gated.proposals if each.pending]
    for half, proposals in (("first", queue[: len(queue) // 2]), ("second", queue[len(queue) // 2 :])):
        for proposal in proposals:
            gated.review(proposal)
        checkpoints.append(measure(f"after the {half} half of the queue", gated.memory))
    lessons = list(map(_describe, gated.proposals))

    gated.withdraw()
    errors.learn()
    for each in early:
        forced.record(each)
        forced.learn()
    arms: dict[str, Callable[[Task], str]] = {
        "none": lambda task: "",
        "withdrawn": gated.memory,
        "errors": errors.memory,
        "episodes": gated.raw_episodes,
        "forced": forced.memory,
    }
    return {
        "seed": seed,
        "tasks": [task.kind for task in held_out],
        "arms": {name: measure(name, memory) for name, memory in arms.items()} | {"gated": checkpoints[-1]},
        "checkpoints": checkpoints,
        "lessons": lessons,
        "no_lesson": no_lesson,
        "cheatsheet": forced.sheet(),
    }


def _score(model: llm.Model, tasks: Sequence[Task], memory: Callable[[Task], str]) -> dict[str, Any]:
    prompts = list(map(memory, tasks))
    tries = [attempt(model, *each, errors_allowed=0) for each in zip(tasks, prompts, strict=True)]
    return {
        "marks": "".join(str(int(each.right)) for each in tries),
        "tokens": round(fmean(map(estimate_tokens, prompts))),
    }


def _describe(proposal: Proposal) -> dict[str, Any]:
    told: dict[str, Any] = {
        "text": proposal.current.text,
        "state": proposal.state,
        "decided_by": proposal.decision and proposal.decision.actor,
    }
    if replay := proposal.replay:
        told["replay"] = {name: replay.summary[name] for name in ("cases", "guards", "broken")} | {
            "verdict": replay.verdict,
            "right": {arm: each["total"] for arm, each in replay.summary["arms"].items()},
        }
    return told
