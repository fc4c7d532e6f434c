"""Signs that two passages with the same words are about different cases."""

import re

from memoryreview.evidence.checks.compare.likeness import overlap
from memoryreview.evidence.checks.compare.reading import Passage

_DENIED = re.compile(r"(?:\bnot?|n't|\bnever|cannot) (?:be |go )?$|[不未没][得能可要应有]?$", re.IGNORECASE)
_COMPARED = re.compile(
    r"\b(?:(smaller|shorter|lower|lighter|younger|cheaper)|larger|bigger|longer|higher|heavier|older)"
    r" (?!than)|较([小短低轻少])|较[大长高重多]",
    re.IGNORECASE,
)


def complementary(one: Passage, other: Passage) -> bool:
    """One asks above a threshold what the other waives below it, or the reverse: two halves of one rule."""
    mine, yours = _sides(one), _sides(other)
    if len(mine) != 1 or len(yours) != 1 or mine == yours:
        return False
    below, above = (one, other) if True in mine else (other, one)
    tops, floors = _amounts(below), _amounts(above)
    if tops and floors and min(tops) > max(floors):
        return False
    return _waives(one) != _waives(other) and not any(c.only for c in (*one.clauses, *other.clauses))


def other_point(one: Passage, other: Passage) -> bool:
    """One takes what the other only mentions as its subject, and goes on to say something new of it.

    So "ice trolls drop fire opals" does not restate "use fire arrows against ice trolls".
    """
    if overlap(one, other) >= 0.7 or any(w.kind == "number" and w.key in other.bag for w in one.words):
        return False
    return _takes_up(one, other) or _takes_up(other, one)


def _takes_up(one: Passage, other: Passage) -> bool:
    common = [word.key for word in other.words if word.key in one.bag]
    if len(one.clauses) > 1 or len(common) == len(other.words) or one.words[-1].key in other.bag:
        return False
    return one.words[0].key in common[1:] and one.words[0].key != common[0]


def _bounds(passage: Passage) -> list[tuple[bool, bool]]:
    """For each bound, whether it says "under", and whether it is denied, as in "no more than"."""
    return [
        (word.opposite, bool(_DENIED.search(passage.source, max(word.start - 12, 0), word.start)))
        for word in passage.words
        if word.key == "over"
    ]


def _sides(passage: Passage) -> set[bool]:
    """True for the cases below a threshold, and False for those above."""
    if any(word.kind == "number" for word in passage.words):
        return {under != denied for under, denied in _bounds(passage)}
    return {bool(match.lastindex) for match in _COMPARED.finditer(passage.text)}


def _amounts(passage: Passage) -> list[float]:
    keys = (word.key[1:] for word in passage.words if word.kind == "number")
    return [float(key) for key in keys if key.replace(".", "", 1).isdecimal()]


def _waives(passage: Passage) -> bool:
    negations = sum(clause.negated for clause in passage.clauses)
    return bool((negations + sum(denied for _, denied in _bounds(passage))) % 2)
