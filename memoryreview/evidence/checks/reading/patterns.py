"""Patterns over English and Chinese, written so that a list of phrases reads as one."""

import re
from collections.abc import Iterator
from functools import cached_property

HAN = "\u3400-\u9fff"

# Bounded, like every repeat in these patterns, so that a search stays linear in the text.
_GAP = r"(?:[^.!?;\n。！？；]|\.(?=\w)){0,45}?"
_SHORT_GAP = r"[^,.!?;\n，。！？；]{0,12}?"
_SENTENCE_END = re.compile(r"[!?;\n。！？；]|(?<!e\.g)(?<!i\.e)(?<!etc)\.(?=\s|$)")
_CLAUSE_END = re.compile(r"[,:，：—]|\bbut\b")
_QUOTE_MARKS = {"“": "”", "「": "」", "‘": "'", "《": "》"}
_REACH = 200
# One character for one, so that offsets hold: wide letters, curly apostrophes and Cyrillic twins.
_TWINS = {wide: wide - 0xFEE0 for wide in range(0xFF10, 0xFF5B) if chr(wide).isalnum()} | {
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
    """English matches whole words in any case. Line breaks are ignored, and a space is any spacing.

    `~` is a gap within a sentence in English, and a shorter one within a clause in Chinese.
    """
    parts = []
    if english:
        parts.append(rf"\b(?:{_joined(english).replace('~', _GAP)})(?!(?<=\w)\w)")
    if chinese:
        parts.append(_joined(chinese).replace("~", _SHORT_GAP))
    return Phrases("|".join(parts))


def _joined(source: str) -> str:
    source = "".join(line.strip() for line in source.splitlines())
    return source.replace(" ~ ", r"\b~\b").replace(" ", r"\s++")


def plain(text: str) -> str:
    return text if text.isascii() else text.translate(_TWINS)


def sentence_before(match: re.Match[str]) -> str:
    return _SENTENCE_END.split(match.string[max(0, match.start() - _REACH) : match.start()] + "x")[-1][:-1]


def clause_before(match: re.Match[str]) -> str:
    return _CLAUSE_END.split(sentence_before(match))[-1]


def sentence_after(match: re.Match[str]) -> str:
    return _SENTENCE_END.split(match.string[match.end() : match.end() + _REACH], maxsplit=1)[0]


def sentence_around(match: re.Match[str]) -> str:
    return sentence_before(match) + match[0] + sentence_after(match)


def in_quotes(match: re.Match[str]) -> bool:
    """Whether the words are mentioned rather than used."""
    before = sentence_before(match)
    if (
        before.count('"') % 2
        or before.count("`") % 2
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
    return bool(CONDITION.search(clause_before(match)) or _CONDITION_CLOSES.match(sentence_after(match)))
