"""Serializes a replay for the API and for the record that a decision keeps."""

from typing import Any

from memoryreview.evidence.replay.attempts import out_of_date
from memoryreview.models import Replay
from memoryreview.vocabulary import Progress


def serialize_verdict(replay: Replay) -> dict[str, Any]:
    """Serialize only what an agent may know."""
    return {
        "state": Progress.RUNNING if replay.unfinished else replay.state,
        "verdict": replay.verdict if replay.state == Progress.DONE else None,
        "cases": (replay.summary or {}).get("cases", 0),
    }


def serialize_replay(replay: Replay) -> dict[str, Any]:
    serialized = (
        (replay.summary or {}) | serialize_verdict(replay) | {"id": replay.pk, "recorded": replay.recorded}
    )
    if replay.frozen is None:
        return serialized
    plan, method = replay.plan, replay.plan.method
    return serialized | {
        "attempt": plan.attempt,
        "bar": plan.bar,
        "repeats": plan.repeats,
        "runner": method.runner,
        "model": method.model,
        "grader": method.grader,
        "out_of_date": out_of_date(replay),
    }
