"""Finds a confidence that is higher than the evidence supports."""

from collections.abc import Iterator

from memoryreview.evidence.checks.base import Check, CheckContext, Finding, SuggestedFix
from memoryreview.evidence.checks.matching.sources import (
    ENOUGH_SITUATIONS,
    count_situations,
    first_hand_share,
    said_by_user,
    source_ids,
)
from memoryreview.vocabulary import Kind, Outcome, Severity, Stance

_HIGH = 0.8
_NEAR_CERTAIN = 0.9
_MODEST = 0.6
# Contradicting sources are ignored if each is outnumbered by more than this many supporting ones.
_OUTWEIGHED = 5
# One plain statement or one record can settle these. The other kinds generalise.
_STATED = (Kind.FACT, Kind.PREFERENCE, Kind.CONTEXT)


def _run(context: CheckContext) -> Iterator[Finding]:
    confidence = context.content.confidence
    if confidence is None or confidence < _HIGH:
        return
    against = source_ids(source for source in context.sources if source.stance == Stance.CONTRADICTS)
    contradicted = len(against) * _OUTWEIGHED >= max(len(context.supporting), 1)
    doubt = (
        f"{len(against)} of its sources saying otherwise" if contradicted else _weakness(context, confidence)
    )
    if doubt:
        fix = SuggestedFix(f"Lower the confidence to {_MODEST}", {"confidence": _MODEST})
        episodes = against if contradicted else source_ids(context.supporting)
        message = f"It claims a confidence of {confidence:g} with {doubt}."
        yield Finding(Severity.INFO, message, episodes=episodes, fix=fix)


def _weakness(context: CheckContext, confidence: float) -> str | None:
    """Return what is weak about the evidence, as a phrase for the message, or None."""
    if context.evidence_is_elsewhere:
        return None
    sources = context.supporting
    if not sources:
        return "no supporting source"
    if context.content.kind in _STATED and _is_first_hand(context):
        return None
    situations = count_situations(sources)
    if situations == 1 and confidence > _HIGH:
        return "only one situation behind it"
    if confidence < _NEAR_CERTAIN:
        return None
    if situations < ENOUGH_SITUATIONS:
        return "only two situations behind it"
    if context.content.kind == Kind.HYPOTHESIS:
        return "what it calls a hypothesis"
    if context.content.kind == Kind.WORKFLOW and all(each.outcome == Outcome.FAILURE for each in sources):
        return "no run in which it worked"
    return None


def _is_first_hand(context: CheckContext) -> bool:
    return (
        any(each.unread or said_by_user(each) for each in context.supporting)
        or first_hand_share(context) >= 0.5
    )


CHECK = Check(
    name="overconfident",
    title="Overconfident",
    summary="Its confidence is higher than its evidence supports.",
    why="Models give wrong lessons a high confidence as readily as right ones.",
    run=_run,
)
