"""Splits text into terms, in scripts with and without spaces.

Stored sketches depend on `terms`, so it cannot change. Recall has its own, in `search_terms`.
"""

import re
import threading
import unicodedata
from functools import lru_cache
from itertools import pairwise

import regex
import Stemmer

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"

_RUNS = regex.compile(rf"([{UNSPACED}]+)|([[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]+)", regex.V1)
_ASCII_WORDS = re.compile("[a-z0-9]+")
# Only Latin, Greek and Cyrillic accents: in other scripts a mark makes another word.
_ACCENTS = re.compile("[\u0300-\u036f]")
_UNDECOMPOSED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
STOP_WORDS = frozenset(
    {"a", "an", "and", "are", "as", "at", "be", "by", "for", "from", "in", "is", "it", "of", "on", "or"}
    | {"s", "that", "the", "this", "to", "was", "were", "with"}
)

# Stems are cached by count, so a word's length must be bounded too.
LONGEST_WORD = 100

_stemmer = Stemmer.Stemmer("english")
_stemmer_lock = threading.Lock()


def fold(text: str) -> str:
    """Drop case, accents and width."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFKC", bare).translate(_UNDECOMPOSED)


@lru_cache(maxsize=30_000)
def stem(word: str) -> str:
    with _stemmer_lock:
        return str(_stemmer.stemWord(word))


def terms(text: str) -> list[str]:
    """Return the stemmed words. In a script without spaces, return each character and each adjacent pair."""
    if text.isascii():
        # A fast path that gives the same result in half the time.
        return [
            stem(word[:LONGEST_WORD]) for word in _ASCII_WORDS.findall(text.lower()) if word not in STOP_WORDS
        ]
    found: list[str] = []
    for run, word in _RUNS.findall(fold(text)):
        if run:
            found += run
            found += map("".join, pairwise(run))
        elif word not in STOP_WORDS:
            found.append(stem(word[:LONGEST_WORD]))
    return found
