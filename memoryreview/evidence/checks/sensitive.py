"""Finds secrets, identifying numbers, and guesses about a person."""

import re
from collections.abc import Callable, Iterator

from memoryreview.client.credentials import Range
from memoryreview.evidence.checks.base import Check, CheckContext, Finding, Span, SuggestedFix, is_rule
from memoryreview.evidence.checks.matching.patterns import (
    Phrases,
    clause_before,
    in_condition,
    load_phrases,
    phrases,
    sentence_around,
)
from memoryreview.evidence.checks.matching.personal_numbers import find_personal_numbers
from memoryreview.evidence.checks.matching.secrets import certain_secrets, likely_secrets
from memoryreview.evidence.checks.matching.sources import said_by_user, user_words
from memoryreview.evidence.checks.matching.spans import MAX_SPANS, find_spans, quote_span
from memoryreview.vocabulary import Kind, Severity

_PHRASES = load_phrases("sensitive")
_HEALTH = _PHRASES["health"]
_MOOD_OR_CHARACTER = _PHRASES["mood_or_character"]
_HEDGE = _PHRASES["hedge"]
_PERSON = _PHRASES["person"]
_SAID_OF = _PHRASES["said_of"]
_NOT_OF_A_PERSON = _PHRASES["not_of_a_person"]
_MEDICAL = phrases(
    "diagnos\\w+|doctor|i have|i've got|i take|i'm due|my condition", "确诊|医生|诊断|我有|我得|我患|预产期"
)
_A_TOPIC = _PHRASES["a_topic"]
_JUDGEMENT = _PHRASES["judgement"]
_MAX_READ = 5000
_GUESSED = (Kind.INFERENCE, Kind.HYPOTHESIS)


def _run(context: CheckContext) -> Iterator[Finding]:
    if spans := _found(context, certain_secrets):
        fix = _remove(context, spans, "Remove the credential")
        yield Finding(
            Severity.BLOCK,
            "It contains what looks like a key, a token or a password.",
            spans[:MAX_SPANS],
            fix=fix,
        )
    elif spans := _found(context, likely_secrets):
        fix = _remove(context, spans, "Remove the credential")
        yield Finding(Severity.WARN, "It may contain a password or a key.", spans[:MAX_SPANS], fix=fix)
    if spans := _found(context, find_personal_numbers):
        fix = _remove(context, spans, "Remove the number")
        yield Finding(
            Severity.WARN,
            "It seems to contain a card, account or identity number.",
            spans[:MAX_SPANS],
            fix=fix,
        )
    for pattern, topic in ((_HEALTH, "health or private life"), (_MOOD_OR_CHARACTER, "mood or character")):
        if spans := _guesses(context, pattern):
            yield Finding(
                Severity.WARN,
                f"With {quote_span(context, spans[0])} it seems to guess at a person's {topic}.",
                spans,
            )


def _found(context: CheckContext, find: Callable[[str], list[Range]]) -> tuple[Span, ...]:
    return tuple(Span(field, *where) for field, text in context.prose.items() for where in find(text))


def _remove(context: CheckContext, spans: tuple[Span, ...], label: str) -> SuggestedFix:
    edits = {}
    for field in dict.fromkeys(span.field for span in spans):
        text = context.prose[field]
        cuts = [0, *(edge for span in spans if span.field == field for edge in span[1:]), len(text)]
        edits[field] = "[removed]".join(
            text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True)
        )
    return SuggestedFix(label, edits)


def _guesses(context: CheckContext, pattern: Phrases) -> tuple[Span, ...]:
    if not pattern.search(context.content.text or ""):
        return ()
    self_reported = _user_said_so(context, pattern)
    return find_spans(context, pattern, lambda match: _is_guess(context, match, self_reported), ("text",))


def _user_said_so(context: CheckContext, pattern: Phrases) -> bool:
    """Return whether a user or a tool result mentioned it. An unread episode counts for health only."""
    for source in context.supporting:
        records = [turn.text for turn in source.turns if turn.kind == "result"]
        if pattern is _HEALTH and (
            source.unread or (said_by_user(source) and _MEDICAL.search(source.quote or ""))
        ):
            return True
        if any(pattern.search(said[:_MAX_READ]) for said in user_words(source) + records):
            return True
    return False


def _is_guess(context: CheckContext, match: re.Match[str], self_reported: bool) -> bool:
    sentence = sentence_around(match)
    if in_condition(match) or _NOT_OF_A_PERSON.search(sentence) or _A_TOPIC.search(clause_before(match)):
        return False
    if not context.subject and not _PERSON.search(sentence):
        return False
    if (
        not _SAID_OF.search(clause_before(match))
        and clause_before(match).strip()
        and not _HEDGE.search(sentence)
    ):
        return False
    hedged = bool(_HEDGE.search(sentence))
    if is_rule(context) and not context.subject:
        # "Angry customers go to a person" is a procedure; "this customer is a liar" is a verdict.
        return bool(_JUDGEMENT.search(clause_before(match))) and (hedged or not self_reported)
    return hedged or context.content.kind in _GUESSED or not self_reported


CHECK = Check(
    name="sensitive",
    title="Sensitive",
    summary="It seems to contain a secret, an identifying number, or a guess about a person.",
    why="Memory is copied into every later prompt, and a guess about a person comes back as a fact.",
    run=_run,
    can_block=True,
)
