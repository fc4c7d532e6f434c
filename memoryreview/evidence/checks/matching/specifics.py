"""Finds the numbers, dates, names and identifiers in a proposal that its sources do not contain."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from memoryreview.evidence.checks.base import CheckContext, Span
from memoryreview.evidence.checks.compare.language import GERMAN, OTHER_SCRIPT, language
from memoryreview.evidence.checks.compare.lexicon import CHINESE_DIGITS, CHINESE_POWERS, NUMBER_WORDS
from memoryreview.evidence.checks.matching.dates import SourceDates, WrittenDate, find_dates, find_weekdays
from memoryreview.evidence.checks.matching.patterns import (
    HAN,
    MONTH,
    WEEKDAY,
    fold_lookalikes,
    mostly_chinese,
    phrases,
    sentence_before,
)
from memoryreview.evidence.checks.matching.sources import user_words
from memoryreview.evidence.checks.matching.stopwords import content_words, topic_words
from memoryreview.lib.text.languages import ENGLISH
from memoryreview.lib.text.terms import fold

# Each is looked for in all the sources, so their number must be bounded.
_MAX_SPECIFICS = 40
_DIGITS = r"\d{1,15}(?:,\d{3}){0,4}(?:\.\d{1,6})?"
# Other languages write 1,500 as 1.500 or 1 500, and 2.5 as 2,5.
_GROUPED = re.compile(r"(?<![\d.,])\d{1,3}(?:[.'\ \u00a0\u202f]\d{3}){1,4}(?!\d)")
_DECIMAL_COMMA = re.compile(r"(?<![\d.,])\d{1,15},\d{1,2}(?!\d)")
# Numbers up to this one are usually spelled out.
_SPELLED_OUT = 12
_HAN_NUMBER = "[一二两三四五六七八九十][零一二两三四五六七八九十百千万]{0,9}"
_SPECIFIC = re.compile(
    rf"""(?P<date>\b(?i:{WEEKDAY}s?|{MONTH})\b)
    |(?P<code>https?://[\w./-]{{3,80}}\w|\b[\w.+-]{{1,40}}@[\w.-]{{2,40}}\w|(?<![\w-])--[a-z][\w-]{{2,40}}
      |\b[A-Za-z]{{1,30}}(?:_[A-Za-z\d]{{1,30}}){{1,6}}\b|\b[a-z]{{2,20}}(?:[A-Z][a-z]{{2,20}}){{1,5}}\b
      |\b[A-Z]{{1,6}}-?\d{{2,20}}[A-Z]{{0,3}}\b)
    |(?P<number>(?<![\w.]){_DIGITS}|(?<![第周期之每]){_HAN_NUMBER}(?=[元天岁%]|小时|分钟|个(?:工作日|月|孩子))
      |\b(?:two|three|four|five|six|seven|eight|nine|ten|twelve|fourteen|thirty)
        (?=\ (?:\w+\ )?(?:days|hours|weeks|years|kids|children)))
    |(?P<name>(?<![À-ɏ])\b[A-Z][A-Za-z]{{2,30}}\b(?![À-ɏ]))""",
    re.VERBOSE | re.ASCII,
)
# Chinese has no capitals, and an allergen has none in English: these are known by the words around them.
_SLOT = re.compile(
    rf"(?:住在|搬到了?|来自|就职于|任职于|毕业于|名叫|名字[是叫]|老家[在是]|位于)([{HAN}]{{2,6}})"
    rf"|在([{HAN}]{{2,8}}?)(?:工作|上班|任职|读书)|对([{HAN}]{{1,6}}?)过敏|allergic to ([a-z]{{3,20}})"
)
_NOT_A_CLAIM = phrases(
    r"(?:e\.g\.|for example|such as|like)[^)]{0,60}$|step $", "(?:例如|比如)[^）)]{0,30}$|(?:第|步骤)$"
)
_STARTS = re.compile(r"""(?:^|[:：|(（"“'*#>\]—–-]|\d[.)、])[\s*_`]{0,6}$""")
_COMMON_NAMES = topic_words(
    """API URL JSON HTTP HTTPS PDF CSV SQL SMS FAQ CLI UTC USD EUR RMB CNY HTML ISO PIN VIP ETA SKU English
    Chinese True False None"""
)
# Looking a number up can afford more spellings than the tokenizer reads as numbers.
_WORDS = NUMBER_WORDS | CHINESE_DIGITS | {"俩": 2, "半": 30}
_WORDS |= {"thirteen": 13, "sixteen": 16, "seventeen": 17, "eighteen": 18, "nineteen": 19}
_WORDS |= {"seventy": 70, "eighty": 80, "second": 2, "third": 3, "fourth": 4, "fifth": 5}
_WORDS |= {"twins": 2, "both": 2, "couple": 2, "dozen": 12, "noon": 12, "fortnight": 14, "half": 30}
_SCALES = CHINESE_POWERS | {"hundred": 100, "thousand": 1000, "k": 1000, "million": 10**6}
_ENGLISH = "|".join(
    sorted((word for word in _WORDS | _SCALES if word.isascii() and word != "k"), key=len, reverse=True)
)
_PART = re.compile(rf"{_DIGITS}|{_ENGLISH}|k|[零一二两俩半三四五六七八九十百千万]")
_NUMBER = re.compile(
    rf"{_DIGITS}(?:k\b|\s?(?:[千万]|thousand|million))?"
    rf"|\b(?:{_ENGLISH})(?:[ -](?:and )?(?:{_ENGLISH})){{0,5}}\b|{_HAN_NUMBER}|[俩半]",
    re.ASCII,
)
# The same amount in another unit: weeks, hours, minutes, per cent, thousands.
_CONVERSIONS = (
    (7, r"week|周|星期"),
    (24, r"day|天"),
    (60, r"hour|minute|小时|分钟"),
    (12, r"year|年"),
    (100, r"0\.\d|cent"),
    (1000, r"\dms|\d ms|\d ?kg"),
)


class SourceText:
    """The text of the sources, in which a number, name or identifier is looked up in any spelling."""

    def __init__(self, text: str) -> None:
        self.text = fold(text)

    def contains(self, kind: str, words: str) -> bool:
        words = fold(words)
        if kind == "number":
            return self._contains_number(words)
        if kind == "slot":
            return any(word[:4] in self.text for word in content_words(words) or {""})
        if kind == "name":
            # A stem is enough: "Spanish" is backed by "Spain".
            return words[: 3 if words.endswith(("ish", "ese", "an")) else 5].removesuffix("s") in self.text
        return words in self.text or _bare(words.split("://")[-1]) in self._bare_text

    @cached_property
    def _bare_text(self) -> str:
        return _bare(self.text)

    @cached_property
    def _numbers(self) -> set[float]:
        found = {_value(number) for number in set(_NUMBER.findall(self.text))}
        found |= {float(_bare(number)) for number in set(_GROUPED.findall(self.text))}
        found |= {float(number.replace(",", ".")) for number in set(_DECIMAL_COMMA.findall(self.text))}
        return found | {float(digits) for digits in set(re.findall(r"\d{1,15}", self.text))}

    @cached_property
    def _factors(self) -> list[int]:
        return [factor for factor, unit in _CONVERSIONS if re.search(unit, self.text)]

    def _contains_number(self, words: str) -> bool:
        value = _value(words)
        if value <= 1 and value.is_integer():
            return True
        return value in self._numbers or any(
            value == factor or round(value / factor, 6) in self._numbers for factor in self._factors
        )

    def contains_hour(self, words: str) -> bool:
        return words.isdigit() and bool({int(words) - 12, int(words) + 12, int(words)} & self._numbers)


def missing_from(context: CheckContext, sources: SourceText) -> tuple[Span, ...]:
    """Return the spans of the numbers, dates, names and identifiers that `sources` does not contain."""
    text = fold_lookalikes(context.content.text or "")
    ours, theirs = language(text), source_language(context)
    # A name in translation cannot be looked up, and German gives every noun a capital.
    translated = ours != theirs or mostly_chinese(text) != mostly_chinese(sources.text)
    foreign = {ours, theirs} != {ENGLISH}
    unnamed = translated or ours in (GERMAN, OTHER_SCRIPT)
    grouped = islice(_GROUPED.finditer(text), _MAX_SPECIFICS)
    dates = find_dates(text)[:_MAX_SPECIFICS]
    settled = [(each.start, each.end) for each in dates]
    settled += [match.span() for match in grouped if sources.contains("number", _bare(match[0]))]
    others = [
        Span("text", *match.span(match.lastindex or 0))
        for kind, match in islice(_specifics(text), _MAX_SPECIFICS)
        if not any(start <= match.start() < end for start, end in settled)
        and not (unnamed and kind in ("name", "slot"))
        and not (foreign and kind == "number" and _value(match[0]) <= _SPELLED_OUT)
        and not _is_supported(kind, match, sources)
    ]
    return tuple(sorted([*others, *_missing_dates(context, text, dates, sources, foreign)]))


def source_language(context: CheckContext) -> str:
    """Return the language that the users wrote in. Prompts and tools are often English regardless."""
    return language(
        "\n".join(said[:300] for source in context.supporting[:5] for said in user_words(source)[:5])
    )


def _missing_dates(
    context: CheckContext, text: str, dates: list[WrittenDate], sources: SourceText, foreign: bool
) -> list[Span]:
    days = {(source.occurred_at or context.now).date() for source in context.sources}
    given = SourceDates(sources.text, list(days))
    unknown = (each for each in dates if not given.gives(each))
    missing = [(each.start, each.end) for each in unknown if not (foreign and given.may_give(each))]
    weekdays = {} if foreign else {match[0]: match.span() for match in find_weekdays(text)}
    missing += [span for name, span in weekdays.items() if not given.gives_weekday(name)]
    return [Span("text", *span) for span in missing if not _NOT_A_CLAIM.search(text[: span[0]][-80:])]


def _is_supported(kind: str, match: re.Match[str], sources: SourceText) -> bool:
    words = match[match.lastindex or 0]
    if kind != "number":
        return sources.contains(kind, words)
    after = match.string[match.end() : match.end() + 14]
    if re.match(r":\d\d|\s?[ap]\.?m\b|点", after) and sources.contains_hour(words):
        return True
    scaled = _NUMBER.match(words + after.lower())
    return sources.contains(kind, scaled[0] if scaled else words) or sources.contains(kind, words)


def _specifics(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    yield from (("slot", match) for match in _SLOT.finditer(text))
    for match in _SPECIFIC.finditer(text):
        kind = match.lastgroup or ""
        if kind != "date" and _is_claim(kind, match):
            yield kind, match


def _is_claim(kind: str, match: re.Match[str]) -> bool:
    before = sentence_before(match)
    if kind == "name" and (_STARTS.search(before) or not topic_words(match[0]) - _COMMON_NAMES):
        return False
    if kind == "name" and before.lstrip().startswith(("#", "**")):
        return False
    numbers_a_step = len(match[0]) <= 2 and re.match(
        r"[)）、]|\.\s{1,2}\S", match.string[match.end() : match.end() + 4]
    )
    return not (kind == "number" and numbers_a_step) and not _NOT_A_CLAIM.search(before)


def _bare(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)


def _value(number: str) -> float:
    total = current = 0.0
    last_scale = 0
    parts = _PART.findall(number)
    for part in parts:
        if part not in _SCALES:
            current += _WORDS[part] if part in _WORDS else float(part.replace(",", ""))
        elif _SCALES[part] > last_scale:
            total, current, last_scale = ((total + current) or 1) * _SCALES[part], 0, _SCALES[part]
        else:
            total, current, last_scale = total + (current or 1) * _SCALES[part], 0, _SCALES[part]
    # 两千五 is 2,500.
    clipped = len(parts) > 2 and parts[-2] in ("百", "千", "万")
    return total + (current * last_scale / 10 if clipped else current)
