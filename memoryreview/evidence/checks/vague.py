"""Finds advice that would suit any task, and claims to hold everywhere that have little evidence."""

import re
from collections.abc import Iterator

from memoryreview.client.scopes import ALWAYS
from memoryreview.evidence.checks.base import Check, CheckContext, Finding, Span, is_rule
from memoryreview.evidence.checks.matching.patterns import CONDITION, load_phrases, phrases
from memoryreview.evidence.checks.matching.sources import ENOUGH_SITUATIONS, count_situations, source_ids
from memoryreview.evidence.checks.matching.spans import find_spans, quote_span, whole_text_span
from memoryreview.evidence.checks.matching.stopwords import (
    concrete_words,
    content_words,
    topic_words,
    word_count,
)
from memoryreview.vocabulary import Kind, Severity

_PHRASES = load_phrases("vague")
_PLATITUDE = _PHRASES["platitude"]
_INDEFINITE = _PHRASES["indefinite"]
_INDEFINITE_FILLER = topic_words(
    "prefers preferences likes wants mentioned said talked interests 喜欢 偏好 提到 说 想法 习惯 兴趣"
)
_EVERYWHERE = _PHRASES["everywhere"]
_ANY_TIME = _PHRASES["any_time"]
_BARE_ALWAYS = phrases("always", "总是|永远|一律|始终")
_SCOPE = phrases("before|after|for|during|over|under|above|except|on|in", "[前后时]|超过|以[上下内]")
_MOSTLY_GENERIC = 0.25
# A text that has said nothing in this many characters is vague, whatever follows.
_MAX_READ = 10_000


def _run(context: CheckContext) -> Iterator[Finding]:
    if _says_nothing(context):
        message = "It has almost only general words, so it may suit any task."
        yield Finding(Severity.WARN, message, whole_text_span(context))
    elif (spans := _claims_always(context)) and count_situations(context.supporting) < ENOUGH_SITUATIONS:
        quote = quote_span(context, spans[0])
        few = "" if context.evidence_is_elsewhere else f", on fewer than {ENOUGH_SITUATIONS} situations"
        message = f"With {quote} it seems to claim to apply always{few}."
        yield Finding(Severity.WARN, message, spans, source_ids(context.supporting))


def _is_general(context: CheckContext) -> bool:
    return context.subject is None and (is_rule(context) or context.content.kind == Kind.HYPOTHESIS)


def _says_nothing(context: CheckContext) -> bool:
    text = re.sub(r"(?m)(?:^|\s)\d{1,2}[.)、](?!\d)", " ", context.content.text or "")[:_MAX_READ]
    if not _is_general(context):
        # "Prefers clear answers" is all common words, and still says something about a person.
        return bool(_INDEFINITE.search(text)) and not topic_words(text) - _INDEFINITE_FILLER - topic_words(
            context.subject or ""
        )
    topics = concrete_words(text)
    platitudes = len(_PLATITUDE.compiled.findall(text))
    if not text or (platitudes and not topics):
        return bool(text)
    if re.search(r"`|\w[_(]\w", text):
        return False
    topics |= concrete_words(context.content.applies_when or "")
    if any(character.isdigit() for word in topics for character in word):
        return False
    # No list of common words is complete, so each platitude excuses one word that is not on it.
    few = word_count(topics) <= max(min(platitudes, 2), 0.5)
    return few and word_count(topics) <= _MOSTLY_GENERIC * word_count(content_words(text))


def _claims_always(context: CheckContext) -> tuple[Span, ...]:
    if not _is_general(context):
        return ()
    spans = find_spans(context, _EVERYWHERE, fields=("text", "applies_when"))
    # An importer gives this condition to what its store always served. The author claimed nothing by it.
    if not (context.evidence_is_elsewhere and context.content.applies_when == ALWAYS):
        spans = spans or find_spans(context, _ANY_TIME, fields=("applies_when",))
    text = context.content.text or ""
    if spans or len(context.prose) > 1 or CONDITION.search(text) or _SCOPE.search(text):
        return spans
    # Many a sound rule opens with "always", so the bare word counts only on the narrowest evidence.
    narrow = count_situations(context.supporting) < 2 and not context.evidence_is_elsewhere
    return find_spans(context, _BARE_ALWAYS) if narrow else ()


CHECK = Check(
    name="vague",
    title="Too vague",
    summary="It seems too general to act on, or to claim more than its evidence supports.",
    why="Advice that fits every task helps with none, and is recalled for all of them.",
    run=_run,
)
