"""Finds the parts of a line that vary from run to run, such as ids, numbers, names and paths."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import regex

from memoryreview.lib.text.terms import UNSPACED

Span = tuple[int, int]

_LETTER = rf"[[\p{{L}}\p{{N}}_]--[{UNSPACED}]]"
_TOKEN = regex.compile(
    rf"""(?<!{_LETTER})['"`“‘「](?P<quoted>[^\s'"`”’」]+(?:\ [^\s'"`”’」]+){{0,4}})['"`”’」](?!{_LETTER})
      | (?<=.)(?P<quoted>\[[^\]]*\]?)
      | (?P<word>[~./\\$€£¥\#]*{_LETTER}
        (?:(?:[./\\@+=-]|(?<=\d)[:,](?=\d)|:(?=[/\\\d])|{_LETTER})*{_LETTER})?)""",
    regex.VERBOSE | regex.V1,
)
_IN_A_WORD = regex.compile(_LETTER, regex.V1)
_PATH = regex.compile(r".*[/\\].*|[\w-]+(?:\.[\w-]+)*\.[a-z]{1,4}")
_NUMBER = regex.compile(r"[$€£¥]?[\d.,]+")
_DATE = regex.compile(r"(?:\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}).*")
_BRACKETED = regex.compile(r"\[.*")
_ID = regex.compile(r".*[\d@].*")
# A name, a code in capitals, or an id such as "ORD-XKCD" or "cus_NffrFe". "NOT_FOUND" is none of these.
_NAME = regex.compile(r"\p{Lu}\p{Ll}+|\p{Lu}{5,}|\w+-\w*\p{Lu}[\w-]*|\w*\p{Ll}_\w*\p{Lu}\w*")
_PLAIN_WORD = regex.compile(r"\b\p{Ll}{2,}\b")
_SENTENCE_START = regex.compile(r"(?:^|[.:!?]\s)\W*$")
_HTTP_STATUS = regex.compile(r"(?<=(?:^|http\S*|status|code|error)\W{0,2})[45]\d\d\b", regex.IGNORECASE)
# A quoted column, field or module is part of the message: a wrong one is a different mistake each time.
_IDENTIFIER = regex.compile(r"[a-z_]{3,}")
_PARTICLES = r"(?:\ (?:van|von|de[nrl]?|d[aiu]|l[ae]|bin|al))*\ (?:\p{Lu}['’])?"
_SURNAME = regex.compile(rf"{_PARTICLES}\p{{Lu}}\p{{Ll}}")
_BETWEEN_PARTS = regex.compile(rf"""[\s,'"]*|{_PARTICLES}""")


@dataclass(frozen=True)
class MaskedLine:
    text: str
    # The parts that vary, in order.
    spans: tuple[Span, ...]

    @property
    def values(self) -> list[str]:
        return [self.text[start:end] for start, end in self.spans]

    @property
    def fixed_parts(self) -> list[str]:
        """The text before, between and after the values."""
        edges = [(0, 0), *self.spans, (len(self.text), 0)]
        return [self.text[end:start] for (_, end), (start, _) in pairwise(edges)]

    def with_values(self, values: Iterable[str]) -> str:
        return "".join(part + value for part, value in zip(self.fixed_parts, [*values, ""], strict=True))


def mask(text: str, known_values: Iterable[str] = ()) -> MaskedLine:
    """Mask whatever looks like a value, and any of `known_values`, such as the call's own arguments."""
    # With no plain words around them, capitalised words are the message itself, as in "Not Found".
    is_prose = len(_PLAIN_WORD.findall(text)) >= 2
    spans = [
        match.span("quoted") if match["quoted"] else match.span()
        for match in _TOKEN.finditer(text)
        if _is_value(match, is_prose=is_prose)
    ]
    for value in known_values:
        if len(value.encode()) >= 3 and value != text:
            spans += _whole_word_spans(value, text)
    return MaskedLine(text, _joined(text, spans))


def placeholder(value: str) -> str:
    kinds = {_BRACKETED: "[…]", _NUMBER: "<number>", _DATE: "<date>", _PATH: "<path>", _ID: "<id>"}
    return next((name for pattern, name in kinds.items() if pattern.fullmatch(value)), "<name>")


def _whole_word_spans(value: str, text: str) -> Iterator[Span]:
    start = -1
    while (start := text.find(value, start + 1)) >= 0:
        end = start + len(value)
        if not _IN_A_WORD.search(text[max(start - 1, 0) : start] + text[end : end + 1]):
            yield start, end


def _is_value(match: "regex.Match[str]", *, is_prose: bool) -> bool:
    word, text = match[0], match.string
    if match["quoted"]:
        return not _IDENTIFIER.fullmatch(match["quoted"])
    if _ID.fullmatch(word) or _PATH.fullmatch(word):
        return not _HTTP_STATUS.fullmatch(text, match.start(), match.end())
    # Any word has a capital at the start of a sentence. There it is a name only if another follows.
    opens_a_sentence = _SENTENCE_START.search(text[: match.start()]) and not _SURNAME.match(text, match.end())
    return is_prose and bool(_NAME.fullmatch(word)) and not opens_a_sentence


def _joined(text: str, spans: list[Span]) -> tuple[Span, ...]:
    """Join neighbours, so that a name or a list is one value however many words it has."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and (start <= joined[-1][1] or _BETWEEN_PARTS.fullmatch(text[joined[-1][1] : start])):
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return tuple(joined)
