"""Compares two texts as they are written, in any language. Every word and symbol counts."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

import regex
from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from memoryreview.evidence.checks.compare.language import is_foreign
from memoryreview.evidence.checks.matching.spans import quote
from memoryreview.lib.text.alignment import align
from memoryreview.lib.text.terms import UNSPACED
from memoryreview.models.content import PROSE, Content

# A word keeps its symbols, as in "C++", "-f" and "$5", but not the punctuation that follows it.
_TOKEN = regex.compile(
    rf"`[^`\n]{{1,200}}`|(?:[^\s{UNSPACED}.,:;!?，。：；！？、]|[.,:](?=[^\s{UNSPACED}]))+|\S", regex.V1
)
_SAME_MARKS = str.maketrans("‘’“”，。：；！？（）", "''\"\",.:;!?()")
_THE_USER = re.compile(r"\s*(?:(?:the )?user |用户)(?!的)", re.IGNORECASE)
_FULL_STOP = re.compile(r"\S[.!。！]")
# Code, flags, numbers, paths, settings and identifiers.
_CASED = re.compile(r"^[`\d-]|[/\\_=]|^[a-z]+[A-Z]")
_LONGEST_UNIT = 4
_SYMBOLIC = regex.compile(r"[\p{S}#&*@\\]|^-|^[b-hj-z]$")
_MIN_CLOSENESS = 80
# In a short text, one ending or particle is a large share of the letters.
_MIN_SHORT_CLOSENESS, _FEW_EDITS = 65, 3
_MAX_COMPARED = 2000
_FIELD_NAMES = {"text": "It", "applies_when": "Its condition", "not_when": "Its exception"}


class Token(NamedTuple):
    key: str
    start: int
    end: int


class Difference(NamedTuple):
    """What each text has between two shared words. Either side may be empty."""

    ours: list[Token]
    theirs: list[Token]


def same_words(ours: str | None, theirs: str | None) -> bool:
    """Return whether the texts match word for word, apart from case and spacing."""
    keys = ((token.key for token in _tokens(text or "")) for text in (ours, theirs))
    return all(one == other for one, other in zip_longest(*keys))


def repeats(ours: Content, theirs: Content) -> bool:
    """Return whether our text, and each condition that we state, is theirs. Only this makes a duplicate."""
    return bool(ours.text) and all(
        same_words(text, getattr(theirs, name)) for name in PROSE if (text := getattr(ours, name))
    )


def differs_unreadably(ours: str, theirs: str) -> bool:
    """Return whether the texts nearly match, and differ in a symbol or in a language that no rule reads."""
    if not _nearly_match(ours[:_MAX_COMPARED].lower(), theirs[:_MAX_COMPARED].lower()):
        return False
    changed = [token.key for each in differences(ours, theirs) for token in (*each.ours, *each.theirs)]
    return bool(changed) and (any(map(_SYMBOLIC.search, changed)) or is_foreign(ours))


def _nearly_match(one: str, other: str) -> bool:
    closeness = fuzz.ratio(one, other)
    return closeness >= _MIN_CLOSENESS or (
        closeness >= _MIN_SHORT_CLOSENESS and Levenshtein.distance(one, other) <= _FEW_EDITS
    )


def differences(ours: str, theirs: str) -> Iterator[Difference]:
    mine, yours = list(_tokens(ours)), list(_tokens(theirs))
    matches = align([token.key for token in mine], [token.key for token in yours], phrase=4)
    i = j = 0
    for next_i, next_j in (*matches, (len(mine), len(yours))):
        if (i, j) != (next_i, next_j):
            yield Difference(mine[i:next_i], yours[j:next_j])
        i, j = next_i + 1, next_j + 1


def describe_difference(ours: Content, theirs: Content) -> str:
    """Return a sentence that quotes the first difference, after a space, or "" if there is none."""
    for name in PROSE:
        mine, yours = getattr(ours, name) or "", getattr(theirs, name) or ""
        if mine and (found := list(differences(mine, yours))):
            # A word says more than the comma that moved with it.
            first = next((each for each in found if _has_a_word(each)), found[0])
            added, missing = _quote(mine, first.ours), _quote(yours, first.theirs)
            change = f"has {added} for {missing}" if added and missing else f"adds {added}"
            more = ", among other differences" if len(found) > 1 else ""
            which = _FIELD_NAMES.get(name, "Its reason to retire")
            return f" {which} {change if added else f'lacks {missing}'}{more}."
    return ""


def _tokens(text: str) -> Iterator[Token]:
    opening = _THE_USER.match(text)
    # A dot after a space is an argument, as in "git add .", and no full stop.
    end = len(text.rstrip()) - bool(_FULL_STOP.search(text.rstrip()[-2:]))
    after_number = False
    for match in _TOKEN.finditer(text, opening.end() if opening else 0, end):
        yield Token(_key(match[0], after_number), *match.span())
        after_number = match[0][-1].isdigit()


def _key(written: str, after_number: bool) -> str:
    """Drop the case, except in code, paths and units, where "-v" is not "-V" and "5 mW" is not "5 MW"."""
    word = unicodedata.normalize("NFC", written).translate(_SAME_MARKS)
    return word if _CASED.search(word) or (after_number and len(word) <= _LONGEST_UNIT) else word.lower()


def _has_a_word(difference: Difference) -> bool:
    return any(token.key.strip(".,:;!?") for token in (*difference.ours, *difference.theirs))


def _quote(text: str, tokens: list[Token]) -> str:
    return quote(text, tokens[0].start, tokens[-1].end, hidden="a secret") if tokens else ""
