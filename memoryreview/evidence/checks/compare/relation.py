"""Decides whether one memory restates another, contradicts it, or does neither."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from memoryreview.evidence.checks.base import Span
from memoryreview.evidence.checks.compare import lexicon
from memoryreview.evidence.checks.compare.cases import complementary, other_point
from memoryreview.evidence.checks.compare.likeness import (
    counterparts,
    covered,
    gaps,
    overlap,
    shared,
    substitutions,
)
from memoryreview.evidence.checks.compare.opposition import Clash, Extent, antonyms, clash, many_valued
from memoryreview.evidence.checks.compare.profile import attributes, rival_values
from memoryreview.evidence.checks.compare.reading import Passage, bag_of, read
from memoryreview.evidence.checks.compare.words import Word, keys_of
from memoryreview.models.content import Content
from memoryreview.vocabulary import Kind

# Longer texts are compared sentence by sentence, as a whole one says too many things.
_MOST_WORDS = 60
_RULES = (Kind.LESSON, Kind.WORKFLOW)
_BROAD = keys_of("anytime task time conversation general relevant")
LIGHT = keys_of(lexicon.LIGHT)
_REGION = re.compile("|".join(rf"\b{name.title()}\b|{name.upper()}" for name in lexicon.REGIONS.split()))
_WITH = re.compile(r"(?:\bwith (?:\w+ )?|[和跟与][他她]?的?)$")
_SPACING = re.compile(r"(?<!\d)[\s-]+(?!\d)|[.!。！]$")
_RELATIVES = keys_of(lexicon.RELATIVES)
# A reflection tells what was done and what should have been, so it holds both sides of its own rule.
_NARRATIVE = re.compile(
    r"\b(?:I|we|agent) (?:did|didn't|was|had|got|\w{2,20}ed|should have)\b|\bI will\b|我本应|我本该|我没有"
)


class Contradiction(NamedTuple):
    kind: str
    span: Span
    ours: str
    theirs: str


def contradiction(ours: Content, theirs: Content) -> Contradiction | None:
    mine, yours = read(ours.text), read(theirs.text)
    found = _first_clash(mine, yours)
    if not found and ours.kind not in _RULES and theirs.kind not in _RULES:
        found = _other_value(mine, yours)
    if not found or _apart(ours, theirs):
        return None
    if found.kind == "value" and _names_a_region(mine) != _names_a_region(yours):
        return None
    quotes = mine.quote(*found.ours), yours.quote(*found.theirs)
    return Contradiction(found.kind, Span("text", *found.ours), *quotes)


def _names_a_region(passage: Passage) -> bool:
    return "live" in passage.bag and bool(_REGION.search(passage.source))


def _first_clash(mine: Passage, yours: Passage) -> Clash | None:
    if not shared(mine.bag, yours.bag):
        return None
    for one, other in _comparable(mine, yours):
        if (found := clash(one, other)) and _same_ground(one, other, found):
            return found
    return None


def _other_value(mine: Passage, yours: Passage) -> Clash | None:
    stated = attributes(mine)
    if not stated or not (rivals := rival_values(stated, attributes(yours))):
        return None
    one, other = (
        {word.key for word in passage.words if word.end <= first.extent[0] and word.key not in LIGHT}
        for passage, first in ((mine, min(stated, key=lambda each: each.extent)), (yours, rivals[1]))
    )
    # What comes before the attribute says whose it is.
    if _relatives(mine) != _relatives(yours) or (one - other and other - one):
        return None
    return Clash("value", rivals[0].extent, rivals[1].extent)


def restates(ours: Content, theirs: Content) -> bool:
    """Whether ours says nothing that theirs does not."""
    mine, yours = read(ours.text), read(theirs.text)
    if not mine.words:
        return bool(mine.text) and mine.text.split() == yours.text.split()
    if mine.signature == yours.signature or _respelt(mine, yours):
        return not _apart(ours, theirs)
    if not shared(mine.bag, yours.bag):
        return False
    alike = _paraphrase(mine, yours, ours, theirs) or _contained(mine, yours, ours, theirs)
    return alike and not _apart(ours, theirs)


def _respelt(one: Passage, other: Passage) -> bool:
    """The same letters, with other spacing, hyphens and case."""
    if abs(len(one.words) - len(other.words)) > 4 or overlap(one, other) < 0.4:
        return False
    return _SPACING.sub("", one.text).casefold() == _SPACING.sub("", other.text).casefold()


def _comparable(mine: Passage, yours: Passage) -> Iterator[tuple[Passage, Passage]]:
    if _NARRATIVE.search(mine.source) or _NARRATIVE.search(yours.source):
        if _short(mine, yours) and overlap(mine, yours) >= 0.95:
            yield mine, yours
        return
    if _short(mine, yours) and overlap(mine, yours) >= _least_overlap(mine, yours):
        yield mine, yours
    if (taste := _taste(mine)) and (other_taste := _taste(yours)) and _weighty(taste, other_taste):
        yield taste, other_taste
    if len(mine.sentences) + len(yours.sentences) <= 2:
        return
    ours = {sentence.signature for sentence in mine.sentences}
    for one, other in counterparts(mine.sentences, yours.sentences):
        # A sentence that both texts hold is not contradicted by its neighbour.
        if other and other.signature not in ours and _short(one, other) and _weighty(one, other):
            yield one, other


def _taste(passage: Passage) -> Passage | None:
    """The liking that it opens with, without the advice that follows from it."""
    first, *rest = passage.clauses
    limited = rest and (not rest[0].after_comma or (rest[0].role and len(rest) == 1))
    if limited or first.role or "like" not in bag_of(first.words):
        return None
    return Passage(passage.source, [first], first.start, first.end)


def _short(one: Passage, other: Passage) -> bool:
    return max(len(one.words), len(other.words)) <= _MOST_WORDS


def _weighty(one: Passage, other: Passage) -> bool:
    return overlap(one, other) >= max(0.6, _least_overlap(one, other)) and shared(one.bag, other.bag) >= 2


def _least_overlap(one: Passage, other: Passage) -> float:
    """The more clauses there are, the likelier that two differ by chance, so the more must be shared."""
    return min(0.3 + 0.05 * max(len(one.clauses) + len(other.clauses) - 4, 0), 0.75)


def _same_ground(one: Passage, other: Passage, found: Clash) -> bool:
    """Apart from the clash itself, are the two about one thing under one condition?"""
    if found.kind == "swap":
        near = overlap(one, other) >= 0.85 or not _other_subject(one, other)
        return near and not _other_topic(one, other)
    if complementary(one, other) or _other_case(one, other, found):
        return False
    if found.kind == "polarity" and (_denies(one, other, found.ours) or _denies(other, one, found.theirs)):
        return True
    if _other_subject(one, other, found):
        return False
    if found.kind == "value":
        return _same_attribute(one, other, found)
    # With two words reversed, as in "approve small" and "reject large", both can hold.
    if found.kind == "polarity" and len(antonyms(one, other)) > 1:
        return False
    return _mostly_shared(shared(one.bag, other.bag), _unshared(one, other), _unshared(other, one))


def _denies(one: Passage, other: Passage, where: Extent) -> bool:
    """It rules out, with no limit of its own, just what the other asks for. What else it says is moot."""
    denial = next((c for c in one.clauses if c.negated and (c.start, c.end) == where), None)
    if not denial or denial.role not in ("", "and", "but", "so") or any(c.negated for c in other.clauses):
        return False
    limits = [c for c in one.clauses if c.role not in ("", "and", "but", "so", "because")]
    keys = bag_of(word for clause in (one.clauses[0], denial, *limits) for word in clause.words)
    if "like" in bag_of(denial.words):
        keys = bag_of(word for clause in (denial, *limits) for word in clause.words)
    held = covered(keys, other.bag) == 1 and sum(keys.values()) >= 2
    return held and not antonyms(one, other) and _relatives(one) == _relatives(other)


def _same_attribute(one: Passage, other: Passage, found: Clash) -> bool:
    common = shared(one.bag, other.bag)
    counted = any(word.kind == "number" and word.start == found.ours[0] for word in one.words)
    # One can like, or avoid, both red and blue. It takes a named attribute to make them rivals.
    several = many_valued(one) or any(clause.negated for clause in one.clauses)
    named = common - (one.words[0].key == other.words[0].key != "like") >= 2
    if antonyms(one, other) or (several and not counted and not named):
        return False
    # Two figures in one unit are themselves a sign of common ground.
    return (
        _mostly_shared(
            common + counted, _unshared(one, other, found.ours), _unshared(other, one, found.theirs)
        )
        and common >= 1
    )


def _mostly_shared(common: float, ours: float, theirs: float) -> bool:
    least = min(ours, theirs)
    return common >= 1 and least <= common / 3 and ours + theirs <= common * (1 if least else 1.5)


def _unshared(one: Passage, other: Passage, skip: Extent = (0, 0)) -> float:
    return sum(bag_of(_own(one, other, skip)).values())


def _other_subject(one: Passage, other: Passage, found: Clash | None = None) -> bool:
    """Besides the clash, each names a thing of its own: another person, product or place."""
    valued = found if found and found.kind == "value" else Clash("", (0, 0), (0, 0))
    mine, yours = _own(one, other, valued.ours), _own(other, one, valued.theirs)
    if _relatives(one) != _relatives(other):
        return True
    kinds = {word.kind for word in mine} & {word.kind for word in yours}
    if kinds - {"word", "number" if valued.kind else ""}:
        return True
    if _modifiers(one, mine) & _modifiers(other, yours):
        return True
    return any(mine & {*a.words} and yours & {*b.words} for a, b in substitutions(one, other))


def _other_topic(one: Passage, other: Passage) -> bool:
    """Each opens with a thing of its own, as in "keep tomatoes" and "keep berries"."""
    mine, yours = (
        {
            gap.before.key if gap.before else ""
            for gap in gaps(a, b)[:1]
            if gap.words[0] in a.words[:2] and any(word.key not in LIGHT for word in gap.words)
        }
        for a, b in ((one, other), (other, one))
    )
    return bool(mine & yours)


def _relatives(passage: Passage) -> set[str]:
    """Those whom it is about, and not those whom the subject is merely with."""
    return {
        word.key
        for word in passage.words
        if word.key in _RELATIVES and not _WITH.search(passage.source, max(word.start - 12, 0), word.start)
    }


def _modifiers(passage: Passage, own: set[Word]) -> set[str]:
    """The words that it narrows with one of its own, as "unit" narrows "tests"."""
    return {b.key for a, b in pairwise(passage.words) if a in own and b not in own and b.start - a.end == 1}


def _own(one: Passage, other: Passage, skip: Extent = (0, 0)) -> set[Word]:
    """The telling words that only the first has. A reason is left out, as it does not change the rule."""
    words = (word for clause in one.clauses if clause.role != "because" for word in clause.words)
    return {
        w for w in words if w.key not in other.bag and w.key not in LIGHT and not skip[0] <= w.start < skip[1]
    }


def _other_case(one: Passage, other: Passage, found: Clash | None = None) -> bool:
    """Their own words put the two under different conditions."""
    if found and found.kind == "polarity" and _other_purpose(one, other) and _other_purpose(other, one):
        return True
    mine, yours = _condition(one), _condition(other)
    if not mine.words or not yours.words:
        # An exception to a rule is not its contradiction.
        lone, rest = (mine, other) if mine.words else (yours, one)
        return bool(lone.words) and covered(lone.bag, rest.bag) < 0.3
    inner = clash(mine, yours)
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
        or _twins(mine, yours)
        or max(covered(mine.bag, other.bag), covered(yours.bag, one.bag)) < 0.5
    )


def _other_purpose(one: Passage, other: Passage) -> bool:
    purpose = bag_of(word for clause in one.clauses if clause.role == "for" for word in clause.words)
    return bool(purpose) and not shared(purpose, other.bag)


def _condition(passage: Passage) -> Passage:
    """A "for" that comes later is as often part of its verb."""
    clauses = [
        clause
        for sentence in passage.sentences
        for clause in sentence.clauses
        if clause.role == "if" or (clause.role == "for" and clause is sentence.clauses[0])
    ]
    return Passage(passage.source, clauses, passage.start, passage.end)


def _apart(ours: Content, theirs: Content) -> bool:
    """Whether their condition fields keep the two from ever applying together."""
    mine, yours = read(ours.applies_when), read(theirs.applies_when)
    for applies, excluded in ((mine, read(theirs.not_when)), (yours, read(ours.not_when))):
        if overlap(applies, excluded) >= 0.7 and not clash(applies, excluded):
            return True
    if mine.bag.keys() <= _BROAD or yours.bag.keys() <= _BROAD or mine.signature == yours.signature:
        return False
    if clash(mine, yours) or antonyms(mine, yours) or _twins(mine, yours):
        return True
    if ours.kind not in _RULES:
        # What is true of a person stays true, however the occasion for recalling it is worded.
        return overlap(mine, yours) > 0 and _other_subject(mine, yours) and overlap(mine, yours) >= 0.5
    reach = max(
        covered(a.bag, b.bag | read(c.text).bag) for a, b, c in ((mine, yours, theirs), (yours, mine, ours))
    )
    return reach < 0.4 or _named_apart(mine, yours)


def _named_apart(one: Passage, other: Passage) -> bool:
    return all(
        any(w.kind != "word" and w.key not in b.bag for w in a.words) for a, b in ((one, other), (other, one))
    )


def _twins(one: Passage, other: Passage) -> bool:
    """One template filled in two ways. A paraphrase seldom changes words and leaves all else in place."""
    pairs = [p for p in substitutions(one, other) if not any(all(w.key in LIGHT for w in g.words) for g in p)]
    if not pairs or not shared(one.bag, other.bag):
        return False
    mine, yours = (
        [a.source[w.start : w.end].lower() for w in a.words if w.key in b.bag]
        for a, b in ((one, other), (other, one))
    )
    return mine == yours and len(gaps(one, other)) + len(gaps(other, one)) <= 2 * len(pairs) + 1


def _paraphrase(mine: Passage, yours: Passage, ours: Content, theirs: Content) -> bool:
    # A condition may sit in the text of one and in the field of the other.
    known = read(theirs.applies_when).bag | yours.bag if len(yours.bag) < 200 else yours.bag
    said = read(ours.applies_when).bag | mine.bag if len(mine.bag) < 200 else mine.bag
    ours_known, theirs_said = _recalled(mine, known), _recalled(yours, said)
    if (
        ours_known < 0.55
        or theirs_said < 0.5
        or ours_known + theirs_said < _least_recall(mine)
        or overlap(mine, yours) < 0.45
    ):
        return False
    if any(word.kind != "word" and word.key not in known for word in mine.words):
        return False
    if _relatives(mine) != _relatives(yours):
        return False
    if not _short(mine, yours):
        return ours_known >= 0.8 and _all_matched(mine, yours)
    if complementary(mine, yours) or other_point(mine, yours):
        return False
    if clash(mine, yours) or _twins(mine, yours) or _adds_a_clause(mine, known):
        return False
    return len(antonyms(mine, yours)) <= 1 and not (
        _condition(yours).words and _condition(mine).words and _other_case(mine, yours)
    )


def _least_recall(passage: Passage) -> float:
    """A short paraphrase can share little, but a long text shares as much with any other on its topic."""
    return 1.14 if passage.weight <= 9 else 1.3


def _recalled(passage: Passage, known: dict[str, float]) -> float:
    return covered(
        {key: weight for key, weight in passage.bag.items() if key in known or key not in LIGHT}, known
    )


def _adds_a_clause(mine: Passage, known: dict[str, float]) -> bool:
    for clause in mine.clauses:
        bag = bag_of(clause.words)
        limiting = clause.role in ("if", "unless", "and") or clause.negated
        if (
            clause.role not in ("because", "otherwise", "rather")
            and sum(bag.values()) >= (1 if limiting else 2.5)
            and not shared(bag, known)
        ):
            return True
    return False


def _all_matched(mine: Passage, yours: Passage) -> bool:
    for one, other in counterparts(mine.sentences, yours.sentences):
        if other is None or covered(one.bag, yours.bag) < 0.6:
            return False
        if (
            one.signature != other.signature
            and _short(one, other)
            and (clash(one, other) or _twins(one, other))
        ):
            return False
    return True


def _contained(mine: Passage, yours: Passage, ours: Content, theirs: Content) -> bool:
    """Each of our sentences is one of the entries of a longer memory."""
    if len(yours.sentences) <= len(mine.sentences) or covered(mine.bag, yours.bag) < 0.75:
        return False
    return all(
        other and (one.signature == other.signature or _paraphrase(one, other, ours, theirs))
        for one, other in counterparts(mine.sentences, yours.sentences)
    )
