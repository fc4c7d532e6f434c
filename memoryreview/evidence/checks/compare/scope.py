"""Tests of whether two passages with similar words are about different subjects, cases or conditions."""

import re
from itertools import pairwise

from memoryreview.evidence.checks.base import RULE_KINDS
from memoryreview.evidence.checks.compare import lexicon
from memoryreview.evidence.checks.compare.clashes import Clash, Extent, antonyms, find_clash
from memoryreview.evidence.checks.compare.reading import (
    Passage,
    bag_of,
    coverage,
    gaps,
    overlap,
    parse,
    shared_weight,
    substitutions,
)
from memoryreview.evidence.checks.compare.tokenizer import Word, keys_of
from memoryreview.models.content import Content

_BROAD = keys_of("anytime task time conversation general relevant")
LIGHT = keys_of(lexicon.LIGHT)
_WITH = re.compile(r"(?:\bwith (?:\w+ )?|[和跟与][他她]?的?)$")
_RELATIVES = keys_of(lexicon.RELATIVES)
_DENIED = re.compile(r"(?:\bnot?|n't|\bnever|cannot) (?:be |go )?$|[不未没][得能可要应有]?$", re.IGNORECASE)
_COMPARED = re.compile(
    r"\b(?:(smaller|shorter|lower|lighter|younger|cheaper)|larger|bigger|longer|higher|heavier|older)"
    r" (?!than)|较([小短低轻少])|较[大长高重多]",
    re.IGNORECASE,
)


def complementary(one: Passage, other: Passage) -> bool:
    """Return whether they are two halves of one rule, on either side of a threshold."""
    mine, yours = _sides(one), _sides(other)
    if len(mine) != 1 or len(yours) != 1 or mine == yours:
        return False
    below, above = (one, other) if True in mine else (other, one)
    tops, floors = _amounts(below), _amounts(above)
    if tops and floors and min(tops) > max(floors):
        return False
    return _waives(one) != _waives(other) and not any(c.only for c in (*one.clauses, *other.clauses))


def different_point(one: Passage, other: Passage) -> bool:
    """Return whether one says something new about a thing that the other only mentions.

    For example, "ice trolls drop fire opals" does not restate "use fire arrows against ice trolls".
    """
    if overlap(one, other) >= 0.7 or any(w.kind == "number" and w.key in other.bag for w in one.words):
        return False
    return _shifts_subject(one, other) or _shifts_subject(other, one)


def _shifts_subject(one: Passage, other: Passage) -> bool:
    common = [word.key for word in other.words if word.key in one.bag]
    if len(one.clauses) > 1 or len(common) == len(other.words) or one.words[-1].key in other.bag:
        return False
    return one.words[0].key in common[1:] and one.words[0].key != common[0]


def _bounds(passage: Passage) -> list[tuple[bool, bool]]:
    """For each bound, return whether it says "under", and whether it is negated, as in "no more than"."""
    return [
        (word.opposite, bool(_DENIED.search(passage.source, max(word.start - 12, 0), word.start)))
        for word in passage.words
        if word.key == "over"
    ]


def _sides(passage: Passage) -> set[bool]:
    """Return the sides of a threshold that the passage covers: True for below, False for above."""
    if any(word.kind == "number" for word in passage.words):
        return {under != denied for under, denied in _bounds(passage)}
    return {bool(match.lastindex) for match in _COMPARED.finditer(passage.text)}


def _amounts(passage: Passage) -> list[float]:
    keys = (word.key[1:] for word in passage.words if word.kind == "number")
    return [float(key) for key in keys if key.replace(".", "", 1).isdecimal()]


def _waives(passage: Passage) -> bool:
    negations = sum(clause.negated for clause in passage.clauses)
    return bool((negations + sum(denied for _, denied in _bounds(passage))) % 2)


def different_subject(one: Passage, other: Passage, found: Clash | None = None) -> bool:
    """Return whether, apart from the clash, each names its own person, product or place."""
    valued = found if found and found.kind == "value" else Clash("", (0, 0), (0, 0))
    mine, yours = unique_words(one, other, valued.ours), unique_words(other, one, valued.theirs)
    if relatives_mentioned(one) != relatives_mentioned(other):
        return True
    kinds = {word.kind for word in mine} & {word.kind for word in yours}
    if kinds - {"word", "number" if valued.kind else ""}:
        return True
    if _modified_words(one, mine) & _modified_words(other, yours):
        return True
    return any(mine & {*a.words} and yours & {*b.words} for a, b in substitutions(one, other))


def different_topic(one: Passage, other: Passage) -> bool:
    """Return whether each opens with its own topic, as in "keep tomatoes" and "keep berries"."""
    mine, yours = (
        {
            gap.before.key if gap.before else ""
            for gap in gaps(a, b)[:1]
            if gap.words[0] in a.words[:2] and any(word.key not in LIGHT for word in gap.words)
        }
        for a, b in ((one, other), (other, one))
    )
    return bool(mine & yours)


def relatives_mentioned(passage: Passage) -> set[str]:
    """Return the relatives and friends whom it is about, but not those who only accompany the subject."""
    return {
        word.key
        for word in passage.words
        if word.key in _RELATIVES and not _WITH.search(passage.source, max(word.start - 12, 0), word.start)
    }


def _modified_words(passage: Passage, own: set[Word]) -> set[str]:
    """Return the shared words that one of its unique words narrows, as "unit" narrows "tests"."""
    return {b.key for a, b in pairwise(passage.words) if a in own and b not in own and b.start - a.end == 1}


def unique_words(one: Passage, other: Passage, skip: Extent = (0, 0)) -> set[Word]:
    """Return the significant words that only the first has. Reasons are skipped: they change no rule."""
    words = (word for clause in one.clauses if clause.role != "because" for word in clause.words)
    return {
        w for w in words if w.key not in other.bag and w.key not in LIGHT and not skip[0] <= w.start < skip[1]
    }


def different_condition(one: Passage, other: Passage, found: Clash | None = None) -> bool:
    """Return whether the two texts state different conditions."""
    if found and found.kind == "polarity" and _other_purpose(one, other) and _other_purpose(other, one):
        return True
    mine, yours = condition_of(one), condition_of(other)
    if not mine.words or not yours.words:
        # An exception to a rule is not its contradiction.
        lone, rest = (mine, other) if mine.words else (yours, one)
        return bool(lone.words) and coverage(lone.bag, rest.bag) < 0.3
    inner = find_clash(mine, yours)
    if inner and inner.kind == "value" and found and found.kind == "value":
        # A threshold that moved is a conflict; another value with another outcome is another case.
        moved = inner.ours == found.ours and any(
            w.kind == "number" and w.start == inner.ours[0] for w in mine.words
        )
        lasting = all(
            w.key in other.bag for w in one.words if w.kind == "number" and w.start != inner.ours[0]
        )
        return not (moved and lasting and ("over" in mine.bag or any(w.group for w in mine.words)))
    return (
        bool(inner)
        or same_template(mine, yours)
        or max(coverage(mine.bag, other.bag), coverage(yours.bag, one.bag)) < 0.5
    )


def _other_purpose(one: Passage, other: Passage) -> bool:
    purpose = bag_of(word for clause in one.clauses if clause.role == "for" for word in clause.words)
    return bool(purpose) and not shared_weight(purpose, other.bag)


def condition_of(passage: Passage) -> Passage:
    """Return the clauses that state a condition. A later "for" is skipped, as it often belongs to a verb."""
    clauses = [
        clause
        for sentence in passage.sentences
        for clause in sentence.clauses
        if clause.role == "if" or (clause.role == "for" and clause is sentence.clauses[0])
    ]
    return Passage(passage.source, clauses, passage.start, passage.end)


def never_apply_together(ours: Content, theirs: Content) -> bool:
    """Return whether the `applies_when` and `not_when` fields keep the two from applying together."""
    mine, yours = parse(ours.applies_when), parse(theirs.applies_when)
    for applies, excluded in ((mine, parse(theirs.not_when)), (yours, parse(ours.not_when))):
        if overlap(applies, excluded) >= 0.7 and not find_clash(applies, excluded):
            return True
    if mine.bag.keys() <= _BROAD or yours.bag.keys() <= _BROAD or mine.signature == yours.signature:
        return False
    if find_clash(mine, yours) or antonyms(mine, yours) or same_template(mine, yours):
        return True
    if ours.kind not in RULE_KINDS:
        # What is true of a person stays true, however the occasion for recalling it is worded.
        return overlap(mine, yours) > 0 and different_subject(mine, yours) and overlap(mine, yours) >= 0.5
    reach = max(
        coverage(a.bag, b.bag | parse(c.text).bag) for a, b, c in ((mine, yours, theirs), (yours, mine, ours))
    )
    return reach < 0.4 or _named_apart(mine, yours)


def _named_apart(one: Passage, other: Passage) -> bool:
    return all(
        any(w.kind != "word" and w.key not in b.bag for w in a.words) for a, b in ((one, other), (other, one))
    )


def same_template(one: Passage, other: Passage) -> bool:
    """Return whether they are one template filled in two ways, which a paraphrase seldom is."""
    pairs = [p for p in substitutions(one, other) if not any(all(w.key in LIGHT for w in g.words) for g in p)]
    if not pairs or not shared_weight(one.bag, other.bag):
        return False
    mine, yours = (
        [a.source[w.start : w.end].lower() for w in a.words if w.key in b.bag]
        for a, b in ((one, other), (other, one))
    )
    return mine == yours and len(gaps(one, other)) + len(gaps(other, one)) <= 2 * len(pairs) + 1
