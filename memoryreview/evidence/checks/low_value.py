"""What is not worth a place in memory: chatter, small talk, passing states, and what can be looked up."""

import re
from collections.abc import Iterator

from memoryreview.evidence.checks.base import Check, CheckContext, Finding, is_rule
from memoryreview.evidence.checks.matching.chatter import chatter
from memoryreview.evidence.checks.matching.patterns import in_condition, in_quotes, load_phrases
from memoryreview.evidence.checks.matching.spans import find_spans, quote_span, whole_text_span
from memoryreview.evidence.checks.matching.stopwords import content_words, word_count
from memoryreview.vocabulary import Severity

_PHRASES = load_phrases("low_value")
_SMALL_TALK = _PHRASES["small_talk"]
_TEMPORARY = _PHRASES["temporary"]
_IN_CODE_OR_LOGS = _PHRASES["in_code_or_logs"]
# A habit, a reason or an instruction makes the same words worth keeping.
_LASTING = _PHRASES["lasting"]
_KINDS = (
    (_SMALL_TALK, "It looks like small talk: {}."),
    (_TEMPORARY, "It looks like a temporary state: {}."),
    (_IN_CODE_OR_LOGS, "It looks like something that the code or the logs would say: {}."),
)
# Among more words than this, a greeting is not all that it says.
_MAX_WORDS = 16
_MAX_CHARACTERS = 1000


def _run(context: CheckContext) -> Iterator[Finding]:
    text = context.content.text or ""
    if len(text) <= _MAX_CHARACTERS and (what := chatter(context)):
        yield Finding(Severity.INFO, f"It looks like {what}.", whole_text_span(context))
        return
    if len(text) > _MAX_CHARACTERS or _LASTING.search(text) or word_count(content_words(text)) > _MAX_WORDS:
        return
    for pattern, message in _KINDS:
        if pattern is _TEMPORARY and context.content.expires_at:
            continue
        if spans := find_spans(context, pattern, lambda match: _is_stated(context, match), ("text",)):
            yield Finding(Severity.INFO, message.format(quote_span(context, spans[0])), spans)
            return


def _is_stated(context: CheckContext, match: re.Match[str]) -> bool:
    in_procedure = is_rule(context) and re.search(
        r"\b(?:after|before|then)\b|[先再后]", match.string, re.IGNORECASE
    )
    return not (in_procedure or in_condition(match) or in_quotes(match))


CHECK = Check(
    name="low-value",
    title="Low value",
    summary="It looks like chatter, small talk, a temporary state, or something that can be looked up.",
    why="Every memory costs tokens and attention, and trivia pushes out what matters.",
    run=_run,
)
