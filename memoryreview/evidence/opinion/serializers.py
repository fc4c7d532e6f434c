"""A second opinion as the page and the API show it. It quotes unreviewed text, so is only for people."""

from typing import Any

from memoryreview.models import Proposal, SecondOpinion
from memoryreview.vocabulary import Progress

_MESSAGES = {
    "contradicted": "A source seems to say otherwise.",
    "absent": "No source seems to say this.",
    "lost": "It seems to lose something that the memory has now.",
    "repeats": "It seems to repeat {other}.",
    "conflicts": "It seems to contradict {other}.",
    "rejected-before": "It seems to repeat something that was rejected, reverted or retired.",
}


def serialize_opinion(proposal: Proposal) -> dict[str, Any] | None:
    """Return the current revision's opinion, or None if it has none and none is coming."""
    opinion: SecondOpinion | None = getattr(proposal.current, "second_opinion", None)
    if opinion is None or opinion.state == Progress.STOPPED:
        return None
    if opinion.state == Progress.QUEUED and not proposal.pending:
        return None
    return {
        "state": "waiting" if opinion.state == Progress.QUEUED else opinion.state,
        "model": opinion.model,
        "concerns": [each | {"message": _message(each)} for each in opinion.concerns or ()],
        "questions": opinion.questions,
        "dropped": opinion.dropped,
        "shortened": opinion.shortened,
        "error": opinion.error,
    }


def _message(concern: dict[str, Any]) -> str:
    return _MESSAGES[concern["kind"]].format(
        other="a served memory" if concern["memory"] else "another proposal"
    )
