"""Finds a rule that describes one run rather than a kind of task."""

import re
from collections import Counter
from collections.abc import Iterator

from memoryreview.evidence.checks.base import Check, CheckContext, Finding, Span, is_rule
from memoryreview.evidence.checks.compare.language import is_foreign
from memoryreview.evidence.checks.matching.patterns import HAN, load_phrases, phrases, sentence_before
from memoryreview.evidence.checks.matching.sources import count_situations, source_ids
from memoryreview.evidence.checks.matching.spans import find_spans, quote_span, span_text
from memoryreview.evidence.checks.matching.stopwords import topic_words
from memoryreview.vocabulary import Severity

_PHRASES = load_phrases("overfit")
_RUN_LITERAL = _PHRASES["run_literal"]
_STANDARD = re.compile(
    r"(?:ISO|IEC|IEEE|RFC|CVE|CWE|PEP|GB|EN|ORA|ERR|TS|CS|SC|UTF|SHA|AES|RSA|ED|CP)[-_]?\d"
)
_NOT_RUN_SPECIFIC = _PHRASES["not_run_specific"]
# Numbered objects, as in "take mug 1 to fridge 2". One may be a name, but two describe one scene.
_INSTANCE = phrases(
    r"[a-z]{3,20} \d{1,2}(?=[,;]|\.(?!\d)|$| (?:from|to|in|on|with|and|then|into|first|at|using)\b)",
    rf"""(?<![\d月])\d{{1,2}}\s?号(?![前后之以至到起])[{HAN}]{{2}}
    |(?<![{HAN}]第)[{HAN}][子箱柜炉台屉池架桌杯]\s?\d{{1,2}}(?![\d个次件只.])""",
)
_COUNTED = topic_words(
    """page index tier phase stage version python node java react status exit size limit count retries day
    week least rating score length line column row offset timeout max min default set equal plus return rate
    increment zone terminal"""
)
_ONLY_IN_ONE = phrases(r"[\w.+-]{1,40}@[\w-]{1,40}\.[a-z.]{2,20}[a-z]|\d{7,20}|\d{1,3}(?:\.\d{1,3}){3}")
_FIRST_STEP = re.compile(r"(?:^|[:.\n] *)1\. ")
_CITATION = re.compile(r"#\d+")
_IN_A_LINK = re.compile(r"https?://\S*#\S*$")
_LONGEST_LIST = 1000
_MAX_SOURCES = 50


def _run(context: CheckContext) -> Iterator[Finding]:
    if not is_rule(context):
        return
    episodes = source_ids(context.supporting)
    if len(episodes) == 1:
        yield Finding(Severity.WARN, "It rests on a single episode.", episodes=episodes)
    elif count_situations(context.supporting) == 1:
        message = f"Its {len(episodes)} supporting episodes open with nearly the same request."
        yield Finding(Severity.WARN, message, episodes=episodes)
    if spans := _literals(context):
        message = f"It carries what looks like a detail of a single run: {quote_span(context, spans[0])}."
        yield Finding(Severity.WARN, message, spans)


def _literals(context: CheckContext) -> tuple[Span, ...]:
    """Find ids, names and other values that belong to a single run."""
    shaped = find_spans(context, _RUN_LITERAL, _may_be_run_specific) + _instances(context)
    loose = find_spans(context, _ONLY_IN_ONE, _may_be_run_specific)
    if not shaped and not loose:
        return ()
    texts = [source.text.casefold() for source in context.supporting[:_MAX_SOURCES] if not source.unread]
    # What recurs in several episodes is a fixture of the family, however much it looks like an id.
    seen = Counter(
        {span: sum(_search_key(context, span) in text for text in texts) for span in shaped + loose}
    )
    # A bare "#1234" that no episode holds cites an issue, or is a colour.
    cited = {span for span in shaped if not seen[span] and _CITATION.fullmatch(span_text(context, span))}
    own = [span for span in shaped if seen[span] < 2 and span not in cited]
    return tuple(
        own
        or [
            span
            for span in loose
            if seen[span] == 1 and len(texts) > 2 and not _is_shared_contact(context, span)
        ]
    )


def _search_key(context: CheckContext, span: Span) -> str:
    words = span_text(context, span).casefold()
    return number[0] if (number := re.search(r"\d{4,}$", words)) else words


def _is_shared_contact(context: CheckContext, span: Span) -> bool:
    return bool(
        re.match(
            r"(?:support|billing|help|info|sales|security|hr|it|legal|ops)\b|[48]00",
            _search_key(context, span),
        )
    )


def _may_be_run_specific(match: re.Match[str]) -> bool:
    before = sentence_before(match)
    return not (
        _STANDARD.match(match[0].upper()) or _NOT_RUN_SPECIFIC.search(before) or _IN_A_LINK.search(before)
    )


def _instances(context: CheckContext) -> tuple[Span, ...]:
    spans = find_spans(context, _INSTANCE, _is_an_instance)
    several = len({frozenset(_noun(span_text(context, span))) for span in spans}) > 1
    # The words for steps and stages in other languages are unknown.
    return spans if several and not is_foreign(context.content.text or "") else ()


def _is_an_instance(match: re.Match[str]) -> bool:
    return bool(_noun(match[0]) - _COUNTED) and not _numbers_a_step(match) and _may_be_run_specific(match)


def _numbers_a_step(match: re.Match[str]) -> bool:
    """Return whether the number opens a line, or the next step of a list within a line."""
    if "\n" in match[0]:
        return True
    number = re.search(r"\d+$", match[0])
    listed = _FIRST_STEP.search(match.string, max(match.start() - _LONGEST_LIST, 0), match.start())
    return bool(number and listed and match.string.startswith(". ", match.end()))


def _noun(instance: str) -> set[str]:
    return topic_words(re.sub(r"\d", " ", instance))


CHECK = Check(
    name="overfit",
    title="Fitted to one run",
    summary="It rests on too narrow a set of episodes, or carries details of a single run.",
    why="What happened once may be chance, and the details of one run mislead the next.",
    run=_run,
)
