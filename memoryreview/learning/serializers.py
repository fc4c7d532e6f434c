"""Serializes consolidation runs and their steps for the API, the pages and the command line."""

from typing import Any

from memoryreview.learning.engine import waiting_for
from memoryreview.learning.scheduling import FORCE_WARNING
from memoryreview.models import Consolidation, Step
from memoryreview.vocabulary import Progress

_STEP_FIELDS = ("stage", "model", "tokens", "held_back", "unread", "patterns", "proposals")


def serialize_run(run: Consolidation) -> dict[str, Any]:
    # A step's `words` hold whole prompts, so they are not loaded here.
    steps = list(run.steps.values_list("tokens", "proposals"))
    same = (
        "id",
        "subject",
        "strategy",
        "mode",
        "schedule",
        "state",
        "error",
        "note",
        "selection",
        "actor",
        "created_at",
    )
    return {name: getattr(run, name) for name in same} | {
        "family": run.family.name,
        "waiting": waiting_for(run) if run.state == Progress.QUEUED else None,
        "warning": FORCE_WARNING if run.mode == "force" else None,
        "tokens": sum(tokens for tokens, _ in steps),
        "proposals": [pk for _, proposals in steps for pk in proposals],
    }


def serialize_step(step: Step) -> dict[str, Any]:
    words = step.words or {"calls": [], "why": {}, "dropped": []}
    same = {name: getattr(step, name) for name in _STEP_FIELDS}
    episodes = [each | {"why": words["why"].get(each["id"])} for each in step.episodes]
    return same | {
        "episodes": episodes,
        "calls": words["calls"],
        "dropped": words["dropped"],
        "erased": step.words is None,
    }
