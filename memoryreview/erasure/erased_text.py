"""Recognises erased words in other text: a sentence, a long run of words, an identifier or a name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import regex

from memoryreview.lib.text.terms import UNSPACED, fold

_WORD = regex.compile(rf"[{UNSPACED}]|[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]+", regex.V1)
_UNSPACED = regex.compile(rf"[{UNSPACED}]")
_ASCII_WORD = re.compile("[a-z0-9]+")
_SENTENCE_END = re.compile(r"[\n!?;。]|\.(?![a-z0-9])")
_CLAUSE_END = re.compile(r"""[,:"“”()\[\]{}—、]""")
_COMPOUND = re.compile(r"[a-z0-9]+(?:[_@.+-]+[a-z0-9]+)*")
# An order number, an address, a key or a made-up word: what two texts do not share by chance.
_IDENTIFIER = re.compile(r"(?=.*\d).{5,}|.*@.*|[a-z_]{16,}")
_LONG_WORD = re.compile(r"[a-z]{5,}")
_CHARACTER_PAIR = re.compile(r"(?=([^\W\x00-\x7f]{2}))")
# In words: the shortest whole sentence, whole clause and part of a sentence that count as repeated.
_SENTENCE, _CLAUSE, _RUN = 3, 4, 8
_QUOTATION = 6

Phrase = tuple[str, ...]


class ErasedText:
    """Each trace keeps the number of the event that brought it. What is older cannot have come from it."""

    def __init__(self) -> None:
        self._name: Phrase = ()
        self._since: dict[Phrase, int] = {}
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)
        # Those that unrelated texts often share, such as a date, a product's code or a stock condition.
        self._common: set[Phrase] = set()
        self._long_words: dict[str, int] = {}

    def add(self, text: str | None, seq: int, *, common: bool = False) -> None:
        folded = fold(text or "")
        phrases = set(_phrases(folded))
        for phrase in phrases:
            self._add(phrase, seq)
        self._common |= phrases if common else set()
        self.add_identifiers(folded, seq)
        for word in _long_words(folded):
            self._long_words[word] = min(seq, self._long_words.get(word, seq))

    def add_identifiers(self, text: str, seq: int) -> None:
        for identifier in map(words, filter(_IDENTIFIER.fullmatch, set(_COMPOUND.findall(fold(text))))):
            self._add(identifier, seq)
            self._common.add(identifier)

    def add_whole(self, text: str | None, seq: int) -> None:
        """A lesson that is erased by name is a trace however short it is."""
        if phrase := words(text):
            self._add(phrase, seq)

    def add_name(self, subject: str, seq: int) -> None:
        name = fold(subject)
        # A short number, or a letter or two, would be found in texts about anything.
        if len(name.encode()) >= (5 if name.isdigit() else 3):
            self.add_whole(name, seq)
            self._common.add(words(name))
        if len(name) > 4 and not name.isalpha():
            self._name = words(name)

    def _add(self, phrase: Phrase, seq: int) -> None:
        self._since[phrase] = min(seq, self._since.get(phrase, seq))
        self._lengths[phrase[0]].add(len(phrase))

    def found_in(self, text: str | None, seq: int) -> set[Phrase]:
        """The traces in a text that was written at the event `seq`."""
        said = words(text)
        candidates = (
            said[start : start + length]
            for start, word in enumerate(said)
            for length in self._lengths.get(word, ())
        )
        return {phrase for phrase in candidates if self._since.get(phrase, seq + 1) <= seq}

    def retold_in(self, text: str | None, seq: int) -> set[Phrase]:
        """Also single long words, as a comment or a reason can retell an episode in its own way."""
        shared = (
            word for word in _long_words(fold(text or "")) if self._long_words.get(word, seq + 1) <= seq
        )
        return self.found_in(text, seq) | set(map(words, shared))

    def mentioned_in(self, text: str | None, seq: int) -> bool:
        """Whether it holds a name that cannot be an ordinary word, or a trace that is not common."""
        return self.names_subject(text) or bool(self.uncommon_in(text, seq))

    def names_subject(self, text: str | None) -> bool:
        return bool(self._name) and not without({self._name}, [text])

    def uncommon_in(self, text: str | None, seq: int) -> set[Phrase]:
        return self.found_in(text, seq) - self._common

    def quoted_in(self, text: str | None, seq: int) -> set[Phrase]:
        """Those that cannot be there by chance: the long ones, and any that stands beside the name."""
        named = self.names_subject(text)
        return {each for each in self.uncommon_in(text, seq) if named or _length(each) >= _QUOTATION}


def words(text: str | None) -> Phrase:
    folded = fold(text or "")
    return tuple((_ASCII_WORD if folded.isascii() else _WORD).findall(folded))


def without(traces: set[Phrase], texts: Iterable[str | None]) -> set[Phrase]:
    """Those of the traces that none of the texts holds."""
    for text in texts if traces else ():
        spelt = f" {' '.join(words(text))} "
        if not (traces := {trace for trace in traces if f" {' '.join(trace)} " not in spelt}):
            break
    return traces


def _phrases(folded: str) -> Iterator[Phrase]:
    for sentence in set(_SENTENCE_END.split(folded)):
        said = words(sentence)
        yield from (said[start : start + _RUN] for start in range(len(said) - _RUN + 1))
        if _is_short(said, _SENTENCE):
            yield said
        yield from (part for part in map(words, _CLAUSE_END.split(sentence)) if _is_short(part, _CLAUSE))


def _is_short(phrase: Phrase, least: int) -> bool:
    """Too short to hold a run, and long enough to count."""
    return len(phrase) < _RUN and _length(phrase) >= least


def _length(phrase: Phrase) -> float:
    """In words. A Chinese character is less than one."""
    return sum(0.75 if _UNSPACED.match(word) else 1 for word in phrase)


def _long_words(folded: str) -> set[str]:
    return {*_LONG_WORD.findall(folded), *_CHARACTER_PAIR.findall(folded)}
