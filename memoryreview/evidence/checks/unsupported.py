"""Finds claims that the cited episodes do not support."""

import re
from collections.abc import Iterator
from dataclasses import replace

from memoryreview.evidence.checks.base import (
    Check,
    CheckContext,
    Finding,
    SourceEpisode,
    Span,
    SuggestedFix,
    is_rule,
)
from memoryreview.evidence.checks.compare.language import is_foreign
from memoryreview.evidence.checks.compare.reversal import find_reversal
from memoryreview.evidence.checks.matching.patterns import load_phrases, mostly_chinese, phrases
from memoryreview.evidence.checks.matching.sources import (
    acknowledgements,
    claim_words,
    found_in,
    quote_occurs,
    said_by_user,
    source_ids,
    source_input,
    split_first_hand,
    user_words,
)
from memoryreview.evidence.checks.matching.spans import (
    MAX_SPANS,
    find_spans,
    quote,
    quote_span,
    whole_text_span,
)
from memoryreview.evidence.checks.matching.specifics import SourceText, missing_from, source_language
from memoryreview.evidence.checks.matching.stopwords import content_words, word_count
from memoryreview.lib.text.languages import ENGLISH
from memoryreview.models.content import PROSE
from memoryreview.vocabulary import Kind, Outcome, Severity

_PHRASES = load_phrases("unsupported")
_CLAIMS_SUCCESS = _PHRASES["claims_success"]
_WARNING = _PHRASES["warning"]
_OF_THE_ASSISTANT = phrases("^(?:the )?(?:assistant|agent|ai|bot)", "^(?:助手|助理|智能体|机器人)")
_AMOUNT = re.compile(r"[$€£¥]\d|\d ?(?:%|元|天|小时|days?|hours?|dollars)")
_MISQUOTED = "A quote does not occur in the episode that it is said to come from."
_UNVERIFIED = (
    "Its sources are too large for every quote to be verified. Quote them letter for letter, or quote fewer."
)
_ONLY_THE_ASSISTANT = "It seems to rest on the assistant's words, and not on a user's, a tool's or feedback."
_DETAIL = re.compile(r"(?P<number>\d[\d,]{0,14}\d)|(?<=\w )(?P<name>[A-Z][A-Za-z]{4,30})", re.ASCII)
_DETAILED_TASK = 12
_STATED = (Kind.FACT, Kind.PREFERENCE)


def _run(context: CheckContext) -> Iterator[Finding]:
    for message, ids in (
        (_MISQUOTED, source_ids(filter(_misquotes, context.sources))),
        (_UNVERIFIED, source_ids(source for source in context.sources if source.quote_unverified)),
    ):
        if ids:
            yield Finding(Severity.BLOCK, message, episodes=ids, fix=_unquote(context, set(ids)))
    if context.erased:
        message = "A source has been erased or pruned. Check that the others still support it."
        yield Finding(Severity.WARN, message, episodes=context.erased)
    episodes = source_ids(context.supporting)
    if not episodes or not context.content.text:
        return
    if spans := _success_claimed_from_failures(context):
        yield Finding(
            Severity.WARN,
            "It seems to say how to succeed, yet every supporting episode failed.",
            spans,
            episodes,
        )
    if not _can_be_judged(context):
        return
    if reversal := find_reversal(context):
        message = (
            f"A source seems to say the opposite: {quote(reversal.said, hidden='a sentence with a secret')}."
        )
        yield Finding(Severity.WARN, message, (reversal.claim.span(),), (reversal.episode,))
    everything = "\n".join([*(source.text for source in context.sources), _already_known(context)])
    if spans := missing_from(context, SourceText(everything))[:MAX_SPANS]:
        more = ", or the other highlighted details" if len(spans) > 1 else ""
        yield Finding(
            Severity.WARN, f"No source contains {quote_span(context, spans[0])}{more}.", spans, episodes
        )
    elif context.content.kind in _STATED and (doubt := _hearsay(context)):
        yield Finding(Severity.WARN, doubt, whole_text_span(context), episodes)


def _misquotes(source: SourceEpisode) -> bool:
    if not source.quote or source.unread:
        return source.quote_missing
    return not quote_occurs(source.quote, source.text)


def _unquote(context: CheckContext, misquoted: set[str]) -> SuggestedFix:
    sources = [
        source_input(replace(each, quote=None) if each.id in misquoted else each) for each in context.sources
    ]
    return SuggestedFix("Remove the quote", {"sources": sources})


def _can_be_judged(context: CheckContext) -> bool:
    """Return whether the sources were read, and are detailed enough for a missing detail to matter."""
    if any(source.unread for source in context.supporting):
        return False
    return not is_rule(context) or any(map(_is_detailed, context.supporting))


def _is_detailed(source: SourceEpisode) -> bool:
    if source.turns or source.notes or _AMOUNT.search(source.task):
        return True
    return word_count(content_words(source.task[:1000])) >= _DETAILED_TASK


def _already_known(context: CheckContext) -> str:
    """Return the text that needs no new source: the family, the subject and the targets' approved words."""
    contents = [target.content for target in context.targets]
    contents += [content for target in context.targets for _, content in target.earlier]
    approved = (getattr(content, field) or "" for content in contents for field in PROSE)
    return "\n".join([context.family, context.subject or "", *approved])


def _success_claimed_from_failures(context: CheckContext) -> tuple[Span, ...]:
    text = context.content.text or ""
    if not is_rule(context) or any(source.outcome != Outcome.FAILURE for source in context.supporting):
        return ()
    # A warning is just what failures teach, and feedback on a failure may well give the right way.
    words = claim_words(context)
    feedback = "\n".join(source.notes for source in context.supporting)
    if _WARNING.search(text) or 2 * word_count(found_in(words, feedback)) >= word_count(words):
        return ()
    spans = find_spans(context, _CLAIMS_SUCCESS, fields=("text",))
    return spans or (whole_text_span(context) if context.content.kind == Kind.WORKFLOW else ())


def _hearsay(context: CheckContext) -> str | None:
    """Return a message if no user, tool or feedback said it, or None."""
    text = context.content.text or ""
    first_hand, assistant = split_first_hand(context.supporting)
    first_hand += "\n" + _already_known(context)
    stated = any(_is_users_statement(source) for source in context.supporting)
    if _OF_THE_ASSISTANT.match(text) and _speaks_of_self(context):
        return "It seems to say of the assistant what the user said of themselves."
    if assistant and missing_from(context, SourceText(first_hand)):
        return "Some of its details occur only in what the assistant said."
    if stated or mostly_chinese(text) != mostly_chinese(first_hand):
        return None
    if is_foreign(text) or source_language(context) != ENGLISH:
        # Words there change their endings, so counting the shared ones proves nothing.
        return _ONLY_THE_ASSISTANT if assistant and _quotes_only_the_assistant(context) else None
    words = claim_words(context)
    if 2 * word_count(found_in(words, acknowledgements(context.supporting))) > word_count(words):
        return None
    grounded = found_in(words, first_hand)
    repeated = word_count(found_in(words - grounded, assistant))
    if repeated >= 1 and (repeated > word_count(grounded) or _quotes_only_the_assistant(context)):
        return _ONLY_THE_ASSISTANT
    if grounded or _shares_a_detail(text, first_hand):
        return None
    if word_count(words) >= 2 and any(source.turns for source in context.supporting):
        return "None of its main words occurs in what its sources' users or tools said."
    return None


def _shares_a_detail(text: str, said: str) -> bool:
    """Return whether a number or a name was said in another spelling, as "postgres" is of "PostgreSQL"."""
    sources = SourceText(said)
    return any(sources.contains(m.lastgroup or "", m[0]) for m in _DETAIL.finditer(text[:1000]))


def _is_users_statement(source: SourceEpisode) -> bool:
    return said_by_user(source) and not re.search(r"[?？吗]\W{0,2}$", source.quote or "")


def _speaks_of_self(context: CheckContext) -> bool:
    words = claim_words(context) - content_words("assistant agent 助手")
    lines = (line[:500] for source in context.supporting for line in user_words(source)[:50])
    own = [line for line in lines if re.search(r"\bI\b|\b[Mm]y\b|我", line)]
    return bool(words) and any(word_count(found_in(words, line)) > word_count(words) / 2 for line in own)


def _quotes_only_the_assistant(context: CheckContext) -> bool:
    quoting = [source for source in context.supporting if source.quote]
    return bool(quoting) and not any(
        quote_occurs(each.quote or "", split_first_hand((each,))[0]) for each in quoting
    )


CHECK = Check(
    name="unsupported",
    title="Unsupported",
    summary="Its sources do not seem to support all that it says.",
    why="A detail that no episode contains was probably invented, and memory would repeat it as fact.",
    run=_run,
    can_block=True,
)
