"""Finds something true of one occasion that is stored as if it would stay true."""

import re
from collections.abc import Iterator
from datetime import timedelta

from memoryreview.evidence.checks.base import Check, CheckContext, Finding, Span, SuggestedFix, is_rule
from memoryreview.evidence.checks.compare.language import is_foreign
from memoryreview.evidence.checks.matching.dates import find_dates
from memoryreview.evidence.checks.matching.patterns import (
    COUNTED_FROM_NOW,
    MONTH,
    RELATIVE_DATE,
    THESE_DAYS,
    WEEKDAY,
    in_condition,
    in_quotes,
    load_phrases,
    phrases,
    sentence_after,
    sentence_before,
)
from memoryreview.evidence.checks.matching.spans import find_spans, quote_span, span_text
from memoryreview.vocabulary import Severity

_OCCASION = """(?:order|trip|booking|flight|call|chat|conversation|session|ticket|visit|meeting|release
    |delivery|purchase|stay|appointment|task|request|report|run|project|ride|meal)"""
_THIS_TIME = phrases(
    rf"""(?<!\bat\s)(?<!during\s)this time(?![\s-]?(?:zone|of|frame|slot|window|period|limit|range|format))
    |this once|this one time|just once|for now|for the (?:time being|moment)|(?:as a|is a) one.(?:off|time)
    (?: exception)?(?=[,.]|$)|on this occasion|(?:just|only) (?:for|on|in) this|for this (?:\w+ )?(?:one|only)
    |(?:for|during) (?:this|the current) {_OCCASION}|this {_OCCASION} only|until further notice
    |as an exception|(?:the|her|his|their) upcoming {_OCCASION}|(?:is|are) (?:temporarily|currently) (?:down
    |offline|unavailable|broken|closed|disabled)|(?:down|offline|unavailable|broken|closed) (?:right now
    |at the moment)|just for (?:the )?(?:day|week)""",
    r"""这一?[次回趟单](?!数)|(?<![基成版文样根脚])本次|此次|仅此一次|眼下|暂且|先暂时|破例|下不为例
    |(?:暂时|目前|现在)(?:不可用|无法使用|关闭中|故障|宕机|维护中)""",
)
# Ordinary words in a rule ("temporarily lock the account"), but a passing state in anything else.
_TEMPORARY = phrases(
    rf"""right now|at the moment|temporar(?:ily|y)|these days|(?:until|till) {WEEKDAY}|for a few days
    |currently (?:down|offline|unavailable|broken|closed|out of|away|travell?ing|staying
    |on (?:hold|leave|vacation|holiday))|(?:is|are) (?:currently |now )?(?:away )?on (?:an? )?(?:\w+ )?(?:trip
    |vacation|holiday)(?! every)""",
    """暂时|临时|此刻|这会儿|(?:现在|目前|当前)正在|这段时间|最近几天|最近在?[^，。]{0,6}?(?:出差|休假|旅游
    |住院|加班)|(?<![天周日])[上下]午[^，。]{0,5}?要""",
)
_DATED = re.compile(
    rf"\W{{0,3}}(?:is |即|是)?(?:20\d\d|\d{{1,2}}月|(?:\d{{1,2}} )?(?:{MONTH})\b)", re.IGNORECASE
)
_PHRASES = load_phrases("one_off")
_OF_EACH_RUN = _PHRASES["of_each_run"]
_EACH_TIME = phrases("(?:every|each) (?:week|month|time)")
_ONLY = phrases("just|only|for|until|during", "只|仅|就")
_NAMES_A_THING = re.compile(
    r"'s (?!.{0,40}\b(?:is|was|are|were|has|will)\b)| ?=|的?(?:汇率|价格|库存|账单|余额|菜单|排班)"
)
_LABEL = _PHRASES["label"]
_ASKS = phrases("ask ~ (?:what|how|whether|if)", "核对|询问|确认")
_LIFETIMES = (
    (phrases("year", "年"), 365),
    (phrases("quarter|season|spring|summer|autumn|fall|winter", "季度"), 90),
    (phrases(rf"months?|{MONTH}", "月"), 60),
    (phrases(rf"weeks?|weekend|sprint|days|trip|{WEEKDAY}", "周|星期|礼拜|[两几]天"), 14),
    (phrases("today|tonight|tomorrow|morning|afternoon|evening|right now", "今|明|此刻"), 2),
)
_CURRENT = phrases("current|upcoming|ongoing", "当前|即将")
_BEGAN = phrases("(?:since|as of|from|started(?: on)?|began(?: on)?) $", "[自从]$")
_DEFAULT_DAYS = 7


def _run(context: CheckContext) -> Iterator[Finding]:
    def is_relative(match: re.Match[str]) -> bool:
        return _refers_to_now(context, match)

    relative = find_spans(context, RELATIVE_DATE, is_relative)
    temporary = find_spans(context, THESE_DAYS, is_relative) + find_spans(context, _THIS_TIME, is_relative)
    if not is_rule(context):
        relative += find_spans(context, COUNTED_FROM_NOW, is_relative)
        temporary += find_spans(context, _TEMPORARY, is_relative, ("text",))
        temporary += find_spans(context, _CURRENT, _ends_on_a_date, ("text",))
    if relative:
        message = f"Its date, {quote_span(context, relative[0])}, may mean another day when it is read."
        yield Finding(Severity.WARN, message, relative)
    if temporary and context.content.expires_at is None:
        message = f"With {quote_span(context, temporary[0])} it seems temporary, yet has no expiry."
        yield Finding(Severity.WARN, message, temporary, fix=_expiry(context, temporary + relative))


def _refers_to_now(context: CheckContext, match: re.Match[str]) -> bool:
    """Return whether the words are relative to the day of writing, with no date to anchor them."""
    after = sentence_after(match)
    if _is_a_name(match):
        return False
    if in_quotes(match) or (_DATED.match(after) and RELATIVE_DATE.compiled.fullmatch(match[0])):
        return False
    if _OF_EACH_RUN.search(sentence_before(match)) or _EACH_TIME.search(after):
        return False
    # Japanese has some of the Chinese words, but its conditions cannot be read.
    return not (
        is_rule(context) and (in_condition(match) or _refers_to_task_day(match) or is_foreign(match.string))
    )


def _ends_on_a_date(match: re.Match[str]) -> bool:
    """Return whether what is called current has dates of its own, and not only a day on which it began."""
    after = sentence_after(match)
    return any(each.day and not _BEGAN.search(after[: each.start]) for each in find_dates(after))


def _is_a_name(match: re.Match[str]) -> bool:
    """Return whether the words are part of a name, as in "the Today tab" and "The Tonight Show"."""
    before, after = sentence_before(match), sentence_after(match)
    if match[0].istitle() and re.search(r"\w $", before) and not (before + match[0] + after).istitle():
        return True
    return bool(_LABEL.match(match[0] + after))


def _refers_to_task_day(match: re.Match[str]) -> bool:
    """Return whether the day is that of each task, as in "quote today's rate"."""
    before, after = sentence_before(match), sentence_after(match)
    if _ONLY.search(before + match[0]):
        return False
    return bool(_NAMES_A_THING.match(after) or _ASKS.search(before))


def _expiry(context: CheckContext, spans: tuple[Span, ...]) -> SuggestedFix:
    words = " ".join(span_text(context, span) for span in spans)
    days = next((days for pattern, days in _LIFETIMES if pattern.search(words)), _DEFAULT_DAYS)
    end = (context.now + timedelta(days=days)).replace(minute=0, second=0, microsecond=0)
    return SuggestedFix(f"Let it expire in {days} days", {"expires_at": end.isoformat()})


CHECK = Check(
    name="one-off",
    title="One-off",
    summary="It seems to be about one occasion and has no expiry, or it uses a relative date.",
    why="It will still be served long after the occasion, as if it were a standing fact.",
    run=_run,
)
