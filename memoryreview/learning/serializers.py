"""Serializes consolidation runs and their steps for the API, the pages and the command line."""

from typing import Any

from memoryreview.learning.engine import waiting_for
from memoryreview.learning.scheduling import FORCE_WARNING
from memoryreview.models import Consolidation, Step
from memoryreview.vocabulary import Progress


def serialize_run(run: Consolidation) -> dict[str, Any]:
    steps = list(run.steps.all())
    same = ("id", "subject", "strategy", "mode", "schedule", "state", "error", "actor", "created_at")
    return {name: getattr(run, name) for name in same} | {
        "family": run.family.name,
        "waiting": waiting_for(run) if run.state == Progress.QUEUED else None,
        "warning": FORCE_WARNING if run.mode == "force" else None,
        "tokens": sum(step.tokens for step in steps),
        "proposals": [pk for step in steps for pk in step.proposals],
    }


def serialize_step(step: Step) -> dict[str, Any]:
    words = step.words or {"calls": [], "why": {}, "dropped": []}
    same = {name: getattr(step, name) for name in ("model", "tokens", "held_back", "unread", "proposals")}
    episodes = [each | {"why": words["why"].get(each["id"])} for each in step.episodes]
    return same | {
        "episodes": episodes,
        "calls": words["calls"],
        "dropped": words["dropped"],
        "erased": step.words is None,
    }
