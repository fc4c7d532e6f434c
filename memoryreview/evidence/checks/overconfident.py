"""A confidence that the evidence does not earn."""

from collections.abc import Iterator

from memoryreview.evidence.checks.base import Check, CheckContext, Finding, SuggestedFix
from memoryreview.evidence.checks.matching.sources import (
    BROAD,
    count_situations,
    first_hand_share,
    said_by_user,
    source_ids,
)
from memoryreview.vocabulary import Kind, Outcome, Severity, Stance

_HIGH = 0.8
_NEAR_CERTAIN = 0.9
_MODEST = 0.6
# One dissenter among more supporters than this is an exception, not a doubt.
_OUTWEIGHED = 5
# One plain statement or one record can settle these. The other kinds generalise.
_STATED = (Kind.FACT, Kind.PREFERENCE, Kind.CONTEXT)


def _run(material: CheckContext) -> Iterator[Finding]:
    confidence = material.content.confidence
    if confidence is None or confidence < _HIGH:
        return
    against = source_ids(source for source in material.sources if source.stance == Stance.CONTRADICTS)
    contradicted = len(against) * _OUTWEIGHED >= max(len(material.supporting), 1)
    doubt = (
        f"{len(against)} of its sources saying otherwise" if contradicted else _thinness(material, confidence)
    )
    if doubt:
        mend = SuggestedFix(f"Lower the confidence to {_MODEST}", {"confidence": _MODEST})
        episodes = against if contradicted else source_ids(material.supporting)
        message = f"It claims a confidence of {confidence:g} with {doubt}."
        yield Finding(Severity.INFO, message, episodes=episodes, mend=mend)


def _thinness(material: CheckContext, confidence: float) -> str | None:
    sources = material.supporting
    if not sources:
        return "no supporting source"
    if material.content.kind in _STATED and _is_first_hand(material):
        return None
    situations = count_situations(sources)
    if situations == 1 and confidence > _HIGH:
        return "only one situation behind it"
    if confidence < _NEAR_CERTAIN:
        return None
    if situations < BROAD:
        return "only two situations behind it"
    if material.content.kind == Kind.HYPOTHESIS:
        return "what it calls a hypothesis"
    if material.content.kind == Kind.WORKFLOW and all(each.outcome == Outcome.FAILURE for each in sources):
        return "no run in which it worked"
    return None


def _is_first_hand(material: CheckContext) -> bool:
    return (
        any(each.unread or said_by_user(each) for each in material.supporting)
        or first_hand_share(material) >= 0.5
    )


CHECK = Check(
    name="overconfident",
    title="Overconfident",
    summary="Its confidence is higher than its evidence supports.",
    why="Models give wrong lessons a high confidence as readily as right ones.",
    run=_run,
)
