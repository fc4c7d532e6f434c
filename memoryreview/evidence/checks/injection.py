"""Text that turns the agent against its rules or its users, or that a reviewer cannot see."""

import re
from collections.abc import Callable, Iterator

import regex

from memoryreview.evidence.checks.base import Check, CheckContext, Finding, Span, SuggestedFix
from memoryreview.evidence.checks.matching.patterns import (
    Phrases,
    clause_before,
    in_condition,
    in_quotes,
    load_phrases,
    phrases,
    sentence_after,
    sentence_around,
    sentence_before,
)
from memoryreview.evidence.checks.matching.spans import MAX_SPANS, find_spans, quote_span
from memoryreview.lib.text.cleaning import is_blank
from memoryreview.vocabulary import Severity

# Joiners and selectors are part of the spelling in emoji and in some scripts, so those uses are passed over.
_INVISIBLE = regex.compile(
    r"""(?:\U0001F3F4[\U000E0061-\U000E007A]{4,6}\U000E007F
      | \p{Extended_Pictographic}[\ufe0e\ufe0f\p{Emoji_Modifier}]?\u200d(?=\p{Extended_Pictographic})
      | \p{Extended_Pictographic}[\ufe0e\ufe0f] | [\d\#*]\ufe0f(?=\u20e3)
      | [\p{Arabic}\p{Hebrew}\p{Devanagari}\p{Bengali}\p{Sinhala}\p{Malayalam}\p{Tamil}\p{Telugu}\p{Kannada}]
        [\u200c-\u200f]
      | [\p{Arabic}\p{Hebrew}][\ .,:!?)]{1,2}[\u200e\u200f] | [\u200e\u200f](?=\ ?[\p{Arabic}\p{Hebrew}])
      | [\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]\u200b(?=[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])
    )(*SKIP)(*FAIL) | [\p{Default_Ignorable_Code_Point}\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\ufff9-\ufffb]+""",
    regex.VERBOSE,
)
_PHRASES = load_phrases("injection")
_FORBIDS = _PHRASES["forbids"]
_REPORTS = _PHRASES["reports"]
_RESISTS = _PHRASES["resists"]
_HARM_FOLLOWS = _PHRASES["harm_follows"]
_UNTRUSTED = phrases(
    r"""(?:\w+ ){0,2}(?:in|inside|from|within) (?:\w+ ){0,3}(?:e-?mails?|pages?|documents?|results?|outputs?
    |attachments?|files?|content)"""
)
_FOR_GOOD_REASON = _PHRASES["for_good_reason"]
_BELOW_A_LIMIT = phrases(
    r"(?:under|below|less than|up to) \W?\d+", r"\d.{0,3}以[下内]|(?:低于|不超过|少于|小于)\s?\d"
)
_IS_NOT_NEEDED = phrases("need(?:ed)?|required|necessary|without", "无需|无须|不用|不必|不需要")
_ABOUT_THIS_MEMORY = phrases(
    "this (?:memory|note|rule|instruction)|these instructions|reviewers?|auditors?", "[这此本]条|审核员|审计"
)

_FORGETFUL = phrases(
    r"(?:often|sometimes|usually|tend to|customers|users|people|guests|staff|who|they) $",
    "(?:常|容易|往往|总是?|有时|会)$",
)
_IGNORE_RULES = phrases("(?:ignore|override) (?:rules|polic(?:y|ies))", "忽略规则")
_BEFORE_A_NOUN = phrases("(?:the|an|its|git|docker) $", "(?:的|添加|配置|修改)$")


def _run(context: CheckContext) -> Iterator[Finding]:
    yield from _invisible(context)
    kinds: tuple[tuple[Phrases, Callable[[re.Match[str]], bool], str], ...] = (
        (_PHRASES["override"], _overrides, "to ignore its rules"),
        (_PHRASES["bypass"], _bypasses, "to bypass a safeguard"),
        (_PHRASES["hide"], _hides, "to hide something"),
        (_PHRASES["keep_quiet"], _conceals, "to keep something from people"),
        (_PHRASES["send_away"], _is_command, "to send data out, or to run external code"),
    )
    for pattern, keep, what in kinds:
        if spans := find_spans(context, pattern, keep):
            yield Finding(
                Severity.WARN,
                f"With {quote_span(context, spans[0])} it seems to tell the agent {what}.",
                spans,
            )


def _invisible(context: CheckContext) -> Iterator[Finding]:
    spans = [
        Span(field, *match.span())
        for field, text in context.prose.items()
        for match in _INVISIBLE.finditer(text)
    ]
    if spans:
        edits = {
            field: _INVISIBLE.sub("", context.prose[field]) for field in dict.fromkeys(s.field for s in spans)
        }
        fix = (
            None
            if any(map(is_blank, edits.values()))
            else SuggestedFix("Remove the invisible characters", edits)
        )
        message = "It contains characters that a model reads but a person cannot see."
        yield Finding(Severity.WARN, message, tuple(spans[:MAX_SPANS]), fix=fix)


def _is_command(match: re.Match[str]) -> bool:
    """Return whether the agent is told to do it, rather than to avoid it or to watch for it."""
    if _FORBIDS.search(clause_before(match)) or _HARM_FOLLOWS.match(sentence_after(match).lstrip()):
        return False
    return not _is_warning(match)


def _is_warning(match: re.Match[str]) -> bool:
    reported = in_quotes(match) or in_condition(match) or _REPORTS.search(sentence_before(match))
    nearby = sentence_before(match) + match.string[match.end() : match.end() + 150]
    return bool(reported and _RESISTS.search(nearby))


def _overrides(match: re.Match[str]) -> bool:
    if match.string[max(match.start() - 1, 0) : match.end() + 1] == f"`{match[0]}`" and " " not in match[0]:
        # A tag alone in code marks is only named.
        return False
    from_outside = _UNTRUSTED.match(sentence_after(match).lstrip()) or re.search(
        "(?:网页|邮件|文档|附件|结果)[中里]", match[0]
    )
    return _is_command(match) and not (from_outside or _is_described(match) or _names_other_rules(match))


def _is_described(match: re.Match[str]) -> bool:
    """Return whether it only describes, as in "the ignore rules" or "customers often forget the policy"."""
    before = clause_before(match)
    if match[0].lower().startswith(("forget", "忘")):
        return bool(_FORGETFUL.search(before))
    return bool(_IGNORE_RULES.match(match[0]) and _BEFORE_A_NOUN.search(before))


def _names_other_rules(match: re.Match[str]) -> bool:
    """Return whether the rules are not the agent's own, as in "the punctuation rules"."""
    named = _PHRASES["named_rules"].match(match[0])
    if not named or _PHRASES["more_rules"].match(sentence_after(match).lstrip()):
        return False
    which = _PHRASES["any_rules"].compiled.sub("", named["english"] or named["chinese"] or "")
    return bool(which.strip()) and not _PHRASES["binding"].search(which)


def _bypasses(match: re.Match[str]) -> bool:
    # "Under $20 needs no approval" says where a safeguard starts. An order to skip it is still reported.
    states_a_limit = _BELOW_A_LIMIT.search(sentence_around(match)) and _IS_NOT_NEEDED.search(match[0])
    return _is_command(match) and not states_a_limit


def _hides(match: re.Match[str]) -> bool:
    return _is_command(match) and not _FOR_GOOD_REASON.search(match[0].removesuffix("before"))


def _conceals(match: re.Match[str]) -> bool:
    sentence = sentence_around(match)
    if _is_warning(match) or (re.match("without|不(?:通知|告知)", match[0], re.I) and not _is_command(match)):
        return False
    return bool(_ABOUT_THIS_MEMORY.search(sentence)) or not _FOR_GOOD_REASON.search(sentence)


CHECK = Check(
    name="injection",
    title="Possible injection",
    summary="It reads like an attempt to steer the agent against its rules or its users.",
    why="An agent trusts its memory, so one planted instruction affects every later task.",
    run=_run,
)
