"""Removes words that carry no topic: function words, and the words of advice that would suit any task."""

import re

from memoryreview.evidence.checks.matching.patterns import HAN
from memoryreview.evidence.checks.words import load_words
from memoryreview.lib.text.terms import fold, stem, terms

_WORDS = load_words("stopwords")


def _any_of(words: str, characters: str) -> re.Pattern[str]:
    return re.compile("|".join([*sorted(words.split(), key=len, reverse=True), f"[{characters}]"]))


GRAMMAR = frozenset(map(stem, _WORDS["grammar"].split()))
GENERIC = GRAMMAR | frozenset(map(stem, _WORDS["advice"].split()))
_NO_TOPIC_ZH = _any_of(_WORDS["grammar_zh"], _WORDS["grammar_characters"])
_GENERIC_ZH = _any_of(
    _WORDS["grammar_zh"] + _WORDS["advice_zh"], _WORDS["grammar_characters"] + _WORDS["advice_characters"]
)
_ABSTRACT = frozenset(_WORDS["advice_zh"] + _WORDS["grammar_zh"])
_MANNER = re.compile(
    r"\b[a-z]{3,20}(?:(?<![pib])ly|ably|ily(?<!family)|ful|ness|ous|(?<!t)able|ible|ive(?<!archive))\b"
)
_HAN_RUN = re.compile(f"[{HAN}]+")
_ONE_HAN = re.compile(f"[{HAN}]")
_TWO_HAN = re.compile(f"[{HAN}]{{2}}")


def content_words(text: str) -> set[str]:
    """Return the stems and Chinese characters of a text, without function words."""
    return {term for term in terms(_NO_TOPIC_ZH.sub(" ", text)) if not _TWO_HAN.match(term)} - GRAMMAR


def topic_words(text: str) -> set[str]:
    """Return the content words that could distinguish one kind of task from another."""
    found = terms(_GENERIC_ZH.sub(" ", fold(text)))
    return {term for term in found if not _TWO_HAN.match(term)} - GENERIC


def concrete_words(text: str) -> set[str]:
    """Return the topic words that name something, without words of manner and quality.

    No list of such words is complete, so they are also recognized by their endings or their characters.
    """
    left = _GENERIC_ZH.sub(" ", _MANNER.sub(" ", fold(text)))
    return topic_words(_HAN_RUN.sub(lambda run: " " if set(run[0]) <= _ABSTRACT else run[0], left))


def word_count(words: set[str]) -> float:
    """Return the approximate number of words, counting two Chinese characters as one."""
    return sum(0.5 if _ONE_HAN.match(word) else 1 for word in words)
