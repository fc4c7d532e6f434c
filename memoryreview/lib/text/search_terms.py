"""Turns a memory into the terms that recall indexes, and a query into the terms that it looks for.

A memory's words are stemmed in its own language. A query is too short to tell its language, so its words are
stemmed in each language that the index has. A term that is not English starts with its language's code.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple

import regex

from memoryreview.lib.text.languages import ENGLISH, language_of, stems
from memoryreview.lib.text.terms import LONGEST_WORD, STOP_WORDS, UNSPACED, fold, stem

# C, C++ and C# are three words.
_SIGNED_LETTER = r"[a-z](?:\+\+|#)(?![a-z])"
_ASCII_WORDS = re.compile(rf"{_SIGNED_LETTER}|[a-z0-9]+")
_RUNS = regex.compile(
    rf"([{UNSPACED}]+)|({_SIGNED_LETTER}|[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]+)", regex.V1
)
_LATIN = regex.compile(r"[\p{Latin}\p{N}]")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_WITH_CAPITAL = re.compile(r"\b\w[a-z0-9_]*+[A-Z]\w*", re.ASCII)

_LINES = (files(__package__) / "irregular_words.txt").read_text("utf-8").splitlines()
_BASE_FORMS = {form: base for base, *forms in map(str.split, _LINES) if base != "#" for form in forms}
_FUNCTION_WORDS = STOP_WORDS.union((files(__package__) / "function_words.txt").read_text("utf-8").split())


class QueryWord(NamedTuple):
    # Any of these stands for the word.
    terms: tuple[str, ...]
    is_function_word: bool = False
    # A stop word adds to a match, but does not make one.
    is_stop_word: bool = False


def text_terms(text: str) -> tuple[list[str], set[str]]:
    """Return the text's terms, and their languages other than English."""
    latin, other, found = _split(text)
    languages = set()
    for words in (latin, other):
        if (language := language_of(words)) == ENGLISH:
            found += map(_in_english, words)
        else:
            languages.add(language)
            found += (term for word in words for term in _in_language(word, language))
    return found, languages


def query_words(query: str, languages: Iterable[str]) -> list[QueryWord]:
    latin, other, unspaced = _split(query)
    codes = sorted(languages)
    words: dict[tuple[str, ...], QueryWord] = {(term,): QueryWord((term,)) for term in unspaced}
    for word in (*latin, *other):
        terms: tuple[str, ...] = (_in_english(word),)
        for code in codes:
            # A stemmer may shorten a base form further than its inflections, so the word itself counts too.
            terms += tuple(dict.fromkeys([*_in_language(word, code), f"{code}:{fold(word)}"]))
        if word not in _FUNCTION_WORDS:
            words[terms] = QueryWord(terms)
        elif terms not in words:
            words[terms] = QueryWord(terms, is_function_word=True, is_stop_word=word in STOP_WORDS)
    return list(words.values())


def _split(text: str) -> tuple[list[str], list[str], list[str]]:
    """Return the words in Latin letters, the other words, and the terms of scripts without spaces."""
    # A name in camelCase counts whole, and as its parts.
    names = (_HUMP.sub(" ", name[:LONGEST_WORD]) for name in _WITH_CAPITAL.findall(text))
    text = " ".join([text, *(parts for parts in names if " " in parts)])
    if text.isascii():
        return [word[:LONGEST_WORD] for word in _ASCII_WORDS.findall(text.lower())], [], []
    latin: list[str] = []
    other: list[str] = []
    unspaced: list[str] = []
    # Stemmers need the accents. A capital "İ" would leave a second dot on the "i".
    for run, word in _RUNS.findall(unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i")):
        if run:
            unspaced += [*run, *map("".join, pairwise(run))]
        else:
            (latin if word.isascii() or _LATIN.match(word) else other).append(word[:LONGEST_WORD])
    return latin, other, unspaced


@lru_cache(maxsize=30_000)
def _in_english(word: str) -> str:
    return stem(_BASE_FORMS.get(word) or fold(word))


def _in_language(word: str, language: str) -> list[str]:
    return [f"{language}:{each}" for each in stems(word, language)]
