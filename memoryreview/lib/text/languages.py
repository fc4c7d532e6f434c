"""Finds the language of some words, and stems a word in its language."""

import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import Stemmer

from memoryreview.lib.text.terms import fold

ENGLISH, HEBREW = "en", "he"
# The codes of the languages that PyStemmer knows, and the detector too.
_STEMMED = (
    "ar ca cs da de el en eo es et eu fa fi fr ga hi hu hy id it lt ne nl no pl pt ro ru sr st sv ta tr"
)
# Each is common in English, and a word in no other of those languages.
_ONLY_ENGLISH = frozenset(
    [
        "the",
        "and",
        "with",
        "that",
        "this",
        "it",
        "its",
        "when",
        "what",
        "how",
        "which",
        "you",
        "your",
        "my",
        "not",
        "should",
        "from",
        "they",
        "their",
        "she",
        "his",
        "have",
        "does",
        "if",
        "any",
        "before",
        "after",
        "never",
        "always",
    ]
)
_FEWEST_WORDS = 4
# By how much another language's log probability must lead English's.
_MARGIN = 8
# Hebrew has no stemmer. It joins its article, "and", and most prepositions to the front of a word.
_HEBREW_PREFIXES, _SHORTEST_HEBREW = "והבכלמש", 3
# The detector takes Yiddish for Hebrew.
_YIDDISH_MARKS = ("װ", "ױ", "ײ", "אַ", "אָ")

_lock = threading.Lock()


def language_of(words: Sequence[str]) -> str:
    """Return the language of lower-case words in one alphabet. Where in doubt, that is English."""
    if not _ONLY_ENGLISH.isdisjoint(words):
        return ENGLISH
    worded = [word for word in words if not word.isascii() or word.isalpha()]
    if (text := " ".join(worded)).isascii() and len(worded) < _FEWEST_WORDS:
        return ENGLISH
    with _lock:
        scores: dict[str, float] = dict(_detector().rank(text[:1000]))
    best = max(scores, key=scores.__getitem__)
    if best == HEBREW and any(mark in text for mark in _YIDDISH_MARKS):
        return "yi"
    return best if scores[best] > scores[ENGLISH] + _MARGIN else ENGLISH


@lru_cache(maxsize=30_000)
def stems(word: str, language: str) -> tuple[str, ...]:
    """Return a word's folded stems: as it is written, and as it is typed without accents."""
    if language == HEBREW:
        prefixes = len(word) - len(word.lstrip(_HEBREW_PREFIXES))
        most = min(prefixes, 2, len(word) - _SHORTEST_HEBREW)
        return word, *(word[count:] for count in range(1, most + 1))
    with _lock:
        return tuple(dict.fromkeys(map(fold, _stemmer(language).stemWords([word, fold(word)]))))


@cache
def _stemmer(language: str) -> Any:
    return Stemmer.Stemmer(language, 0)


@cache
def _detector() -> Any:
    """Load it only when it is needed, as it takes a second and 80 MB."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    detector = LanguageIdentifier.from_model_file(MODEL_FILE)
    detector.set_languages([*_STEMMED.split(), HEBREW])
    return detector
