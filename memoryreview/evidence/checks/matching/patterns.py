"""A compact notation for English and Chinese phrase patterns, and the patterns that checks share."""

import re
from collections.abc import Iterator
from functools import cached_property

from memoryreview.evidence.checks.words import load_words

HAN = "\u3400-\u9fff"

# Bounded, like every repeat in these patterns, so that a search stays linear in the text.
_GAP = r"(?:[^.!?;\n。！？；]|\.(?=\w)){0,45}?"
_SHORT_GAP = r"[^,.!?;\n，。！？；]{0,12}?"
_SENTENCE_END = re.compile(r"[!?;\n。！？；]|(?<!e\.g)(?<!i\.e)(?<!etc)\.(?=\s|$)")
_CLAUSE_END = re.compile(r"[,:，：—]|\bbut\b")
_QUOTE_MARKS = {"“": "”", "「": "」", "‘": "'", "《": "》"}
_PART = re.compile(r"\$\{(\w+)\}")
_REACH = 200
# Maps one character to one, so offsets hold: wide letters, curly apostrophes, Cyrillic lookalikes.
_LOOKALIKES = {wide: wide - 0xFEE0 for wide in range(0xFF10, 0xFF5B) if chr(wide).isalnum()} | {
    ord(twin): ord(letter) for twin, letter in zip("’аеорсухіѕο", "'aeopcyxiso", strict=True)
}


class Phrases:
    """A pattern that is compiled when first used, as most commands never run a check."""

    def __init__(self, source: str) -> None:
        self.source = source

    @cached_property
    def compiled(self) -> re.Pattern[str]:
        # With ASCII, a Chinese character ends an English word.
        return re.compile(self.source, re.IGNORECASE | re.ASCII)

    def search(self, text: str) -> re.Match[str] | None:
        return self.compiled.search(text)

    def match(self, text: str) -> re.Match[str] | None:
        return self.compiled.match(text)

    def finditer(self, text: str) -> Iterator[re.Match[str]]:
        return self.compiled.finditer(text)


def phrases(english: str = "", chinese: str = "") -> Phrases:
    """Build one pattern from English and Chinese alternatives.

    English matches whole words in any case. Line breaks are ignored, and a space matches any spacing. `~` is
    a gap within a sentence in English, and a shorter one within a clause in Chinese.
    """
    parts = []
    if english:
        parts.append(rf"\b(?:{_joined(english).replace('~', _GAP)})(?!(?<=\w)\w)")
    if chinese:
        parts.append(_joined(chinese).replace("~", _SHORT_GAP))
    return Phrases("|".join(parts))


def load_phrases(name: str) -> dict[str, Phrases]:
    """Build the patterns in a file of `words`. There, `${part}` stands for an entry of the table `parts`."""
    tables = dict(load_words(name))
    parts = tables.pop("parts", {})

    def filled(source: str) -> str:
        return _PART.sub(lambda match: filled(parts[match[1]].strip()), source)

    return {
        key: phrases(**{language: filled(source) for language, source in table.items()})
        for key, table in tables.items()
    }


def _joined(source: str) -> str:
    source = "".join(line.strip() for line in source.splitlines())
    return source.replace(" ~ ", r"\b~\b").replace(" ", r"\s++")


def fold_lookalikes(text: str) -> str:
    return text if text.isascii() else text.translate(_LOOKALIKES)


def sentence_before(match: re.Match[str]) -> str:
    return _SENTENCE_END.split(match.string[max(0, match.start() - _REACH) : match.start()] + "x")[-1][:-1]


def clause_before(match: re.Match[str]) -> str:
    return _CLAUSE_END.split(sentence_before(match))[-1]


def sentence_after(match: re.Match[str]) -> str:
    return _SENTENCE_END.split(match.string[match.end() : match.end() + _REACH], maxsplit=1)[0]


def sentence_around(match: re.Match[str]) -> str:
    return sentence_before(match) + match[0] + sentence_after(match)


def in_quotes(match: re.Match[str]) -> bool:
    """Return whether the match is inside quotation marks or code, and so is mentioned rather than meant."""
    before = sentence_before(match)
    if (
        before.count('"') % 2
        or before.count("`") % 2
        or match.string.count("```", 0, match.start()) % 2
        or re.search(r"(?<![A-Za-z])'\w[^']{0,80}$", before + "x")
    ):
        return True
    return any(before.rfind(left) > before.rfind(right) for left, right in _QUOTE_MARKS.items())


def mostly_chinese(text: str) -> bool:
    start = text[:2000]
    return len(re.findall(f"[{HAN}]", start)) > len(re.findall("[A-Za-z]+", start))


CONDITION = phrases(
    "if|when|whenever|unless|while|once|in case|where|whether",
    r"如果|若|假如|一旦|每当|(?<![应适相])当(?![前天地然成作])|遇到|对于|凡是|除非|是否",
)
_CONDITION_CLOSES = re.compile(r"[^,，]{0,20}?(?:(?<![小暂临同及按准])时(?![间区候段刻])|的话|的时候)")


def in_condition(match: re.Match[str]) -> bool:
    """Return whether the match is inside a condition, such as an "if" clause."""
    return bool(CONDITION.search(clause_before(match)) or _CONDITION_CLOSES.match(sentence_after(match)))


# Dates, and phrases whose meaning depends on the day on which they are read.
WEEKDAY = "(?:mon|tues|wednes|thurs|fri|satur|sun)day"
MONTH = "january|february|march|april|may|june|july|august|september|october|november|december"
_COUNT = r"(?:\d{1,3}|an?|one|two|three|four|five|six|seven|eight|nine|ten|a few|a couple of|several)"
_UNIT = "(?:day|week|fortnight|month|year)s?"
_COUNT_ZH = r"[\d一两二三四五六七八九十几半]{1,3}个?(?:天|周|星期|月|年)"

RELATIVE_DATE = phrases(
    rf"""tomorrow|yesterday|{_COUNT} {_UNIT} (?:ago|from (?:now|today))|(?<!the\s)(?<!its\s)(?<!her\s)
    (?<!his\s)(?<!their\s)(?:next|last)\s(?:week(?:end)?|month|quarter|year|night|sprint|spring|summer|autumn
    |fall|winter|{WEEKDAY}|{MONTH})(?! of\b)|this (?:coming )?{WEEKDAY}|the other day
    |the coming (?:{WEEKDAY}|week(?:end)?|month)""",
    r"""(?<![说证表声聪透注写标查])明(?:天|早|晚|年|日)|昨[天晚日]|(?<![之以提目当此])前[天年]
    |(?<![之以然最随])后[天年]|(?<![过除失])去年|(?<![以线晚早马加之如一])[上下]个?(?:周|星期|礼拜|月|季度)
    (?![期边围])|过[两几]天""",
)
# In a rule these count from some event, as in "refunds arrive in 5 days".
COUNTED_FROM_NOW = phrases(
    rf"""(?:(?:is|are|'s|am) \w+ing|will|due|starts|leaves|moves|ends|expires|begins|returns
    |plans) ~ in {_COUNT} {_UNIT}|for the next {_COUNT} {_UNIT}|(?:is|are) in {_COUNT} {_UNIT}
    |(?:the )?next (?:few|couple of) {_UNIT}|(?:is|by|until|before|at) (?:the )?end of (?:the )?(?:week|month)
    |(?:an?|the|her|his|their) (?:\w+ )?(?:interview|appointment|exam|flight|deadline|party|surgery|wedding
    |presentation) (?:is )?(?:on )?{WEEKDAY}|(?:flying|leaving|arriving|moving|due|returning) ~ {WEEKDAY}""",
    rf"""(?<![提每\d]){_COUNT_ZH}(?:以?后(?:出发|考|回|交|到|入职|结婚|要|将|就|会|去|搬|开始|到期)
    |前(?:刚|开始|.{{1,4}}[了过]))|(?:未来|接下来的?){_COUNT_ZH}|(?<![每个])(?:月底|年底|周末)(?:之前|以前
    |前)""",
)
THESE_DAYS = phrases(
    r"""(?<!usa\s)(?<!psychology\s)today(?!'s date)|tonight|this (?:morning|afternoon|evening|week(?:end)?
    |month|quarter|year|sprint|season)""",
    r"""今[天日晚早年夜](?!的?日期|头条)|(?<![基成版文样根脚])本(?:周|月|季度)|这个?(?:周|星期|礼拜|月|季度)
    |这[两几]天""",
)
