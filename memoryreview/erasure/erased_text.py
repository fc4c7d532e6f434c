"""Recognises erased text inside other text, by a sentence, a long run of words, an identifier or a name."""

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
# An order number, an address, a key or a made-up word: two texts do not share one by chance.
_IDENTIFIER = re.compile(r"(?=.*\d).{5,}|.*@.*|[a-z_]{16,}")
_LONG_WORD = re.compile(r"[a-z]{5,}")
_CHARACTER_PAIR = re.compile(r"(?=([^\W\x00-\x7f]{2}))")
# In words: the shortest whole sentence, whole clause and part of a sentence that count as repeated.
_MIN_SENTENCE, _MIN_CLAUSE, _RUN_LENGTH = 3, 4, 8
_MIN_QUOTATION = 6

Phrase = tuple[str, ...]


class ErasedText:
    """The phrases of everything that is being erased.

    Each phrase keeps the `seq` of the event that first brought it in. Older text cannot have been copied from
    it.
    """

    def __init__(self) -> None:
        self._name: Phrase = ()
        self._first_seq: dict[Phrase, int] = {}
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)
        # Phrases that unrelated texts often share, such as a date, a product code or a stock condition.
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
        """Add the whole text as one phrase, however short it is."""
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
        self._first_seq[phrase] = min(seq, self._first_seq.get(phrase, seq))
        self._lengths[phrase[0]].add(len(phrase))

    def found_in(self, text: str | None, seq: int) -> set[Phrase]:
        """Return the erased phrases in a text that was written at the event `seq`."""
        text_words = words(text)
        candidates = (
            text_words[start : start + length]
            for start, word in enumerate(text_words)
            for length in self._lengths.get(word, ())
        )
        return {phrase for phrase in candidates if self._first_seq.get(phrase, seq + 1) <= seq}

    def paraphrased_in(self, text: str | None, seq: int) -> set[Phrase]:
        """Like `found_in`, but also match single long words, since a comment can paraphrase an episode."""
        shared = (
            word for word in _long_words(fold(text or "")) if self._long_words.get(word, seq + 1) <= seq
        )
        return self.found_in(text, seq) | set(map(words, shared))

    def mentioned_in(self, text: str | None, seq: int) -> bool:
        """Return whether the text names the subject, or holds an erased phrase that is not a common one."""
        return self.names_subject(text) or bool(self.uncommon_in(text, seq))

    def names_subject(self, text: str | None) -> bool:
        return bool(self._name) and not phrases_missing_from({self._name}, [text])

    def uncommon_in(self, text: str | None, seq: int) -> set[Phrase]:
        return self.found_in(text, seq) - self._common

    def quoted_in(self, text: str | None, seq: int) -> set[Phrase]:
        """Return the phrases that cannot be there by chance: long ones, or any if the subject is named."""
        named = self.names_subject(text)
        return {each for each in self.uncommon_in(text, seq) if named or _length(each) >= _MIN_QUOTATION}


def words(text: str | None) -> Phrase:
    folded = fold(text or "")
    return tuple((_ASCII_WORD if folded.isascii() else _WORD).findall(folded))


def phrases_missing_from(phrases: set[Phrase], texts: Iterable[str | None]) -> set[Phrase]:
    """Return the phrases that appear in none of the texts."""
    for text in texts if phrases else ():
        joined = f" {' '.join(words(text))} "
        if not (phrases := {phrase for phrase in phrases if f" {' '.join(phrase)} " not in joined}):
            break
    return phrases


def _phrases(folded: str) -> Iterator[Phrase]:
    for sentence in set(_SENTENCE_END.split(folded)):
        text_words = words(sentence)
        yield from (
            text_words[start : start + _RUN_LENGTH] for start in range(len(text_words) - _RUN_LENGTH + 1)
        )
        if _is_short(text_words, _MIN_SENTENCE):
            yield text_words
        yield from (part for part in map(words, _CLAUSE_END.split(sentence)) if _is_short(part, _MIN_CLAUSE))


def _is_short(phrase: Phrase, minimum: int) -> bool:
    """Return whether the phrase is shorter than a run, but still long enough to count."""
    return len(phrase) < _RUN_LENGTH and _length(phrase) >= minimum


def _length(phrase: Phrase) -> float:
    """Return the length in words. A Chinese character counts as less than one."""
    return sum(0.75 if _UNSPACED.match(word) else 1 for word in phrase)


def _long_words(folded: str) -> set[str]:
    return {*_LONG_WORD.findall(folded), *_CHARACTER_PAIR.findall(folded)}
