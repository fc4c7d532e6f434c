"""Finds a text that embeddings put close to the proposal. It may be a repeat, an opposite or neither."""

from collections.abc import Iterator

from memoryreview.evidence.checks.base import Check, CheckContext, Finding, Neighbour
from memoryreview.evidence.checks.compare.wording import describe_difference
from memoryreview.evidence.checks.matching.spans import quote, whole_text_span
from memoryreview.lib.text.terms import terms
from memoryreview.vocabulary import Severity

# These were chosen on benchmarks/checks/tuning, with all-MiniLM-L6-v2.
_NOTE_FROM, _WARN_FROM = 0.65, 0.75
# Texts with the same words are close whatever they say. The rules have read those, so they get only a note.
_MAX_SHARED_WORDS = 0.3
_MAX_COMPARED = 3


def _run(context: CheckContext) -> Iterator[Finding]:
    if failure := context.meaning.failure:
        yield Finding(Severity.WARN, f"It could not be compared by meaning. {failure}")
    ours = context.content
    for other, closeness in context.meaning.closest[:_MAX_COMPARED]:
        if closeness >= _NOTE_FROM:
            theirs = other.content.text or ""
            reworded = _shared_words(ours.text or "", theirs) <= _MAX_SHARED_WORDS
            yield Finding(
                Severity.WARN if reworded and closeness >= _WARN_FROM else Severity.INFO,
                f"It is close in meaning to {other.description}: "
                f"{quote(theirs, hidden='a text with a secret')}."
                f"{describe_difference(ours, other.content)}{_reason(other)}",
                spans=whole_text_span(context),
                memory=other.memory,
                proposal=other.proposal,
            )


def _shared_words(ours: str, theirs: str) -> float:
    mine, yours = set(terms(ours)), set(terms(theirs))
    return len(mine & yours) / max(len(mine | yours), 1)


def _reason(other: Neighbour) -> str:
    return f" The reason given was “{' '.join(other.reason.split())}”." if other.reason else ""


CHECK = Check(
    name="close-in-meaning",
    title="Close in meaning",
    summary="It is close in meaning to a memory or another proposal, or could not be compared by meaning.",
    why="It may repeat that text or say the opposite. Embeddings cannot tell which, so read both.",
    run=_run,
    advisory=True,
)
