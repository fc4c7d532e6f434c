"""Decides whether one memory restates another, contradicts it, or does neither."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memoryreview.evidence.checks.base import RULE_KINDS, Span
from memoryreview.evidence.checks.compare import lexicon
from memoryreview.evidence.checks.compare.clashes import Clash, Extent, antonyms, find_clash, many_valued
from memoryreview.evidence.checks.compare.language import is_foreign
from memoryreview.evidence.checks.compare.person_attributes import attributes, conflicting_values
from memoryreview.evidence.checks.compare.reading import (
    Passage,
    align_sentences,
    bag_of,
    coverage,
    overlap,
    parse,
    shared_weight,
)
from memoryreview.evidence.checks.compare.scope import (
    LIGHT,
    complementary,
    condition_of,
    different_condition,
    different_point,
    different_subject,
    different_topic,
    never_apply_together,
    relatives_mentioned,
    same_template,
    unique_words,
)
from memoryreview.evidence.checks.compare.wording import differs_unreadably, repeats, same_words
from memoryreview.models.content import Content

# Longer texts are compared sentence by sentence, as a whole one says too many things.
_MAX_WORDS = 60
_REGION = re.compile("|".join(rf"\b{name.title()}\b|{name.upper()}" for name in lexicon.REGIONS.split()))
_CODE = re.compile(r"`([^`\n]{1,200})`")
_SPACING = re.compile(r"(?<!\d)[\s-]+(?!\d)|[.!。！]$")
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
    """Return where our text contradicts theirs, or None."""
    mine, yours = parse(ours.text), parse(theirs.text)
    found = _first_clash(mine, yours)
    if not found and ours.kind not in RULE_KINDS and theirs.kind not in RULE_KINDS:
        found = _other_value(mine, yours)
    if not found or never_apply_together(ours, theirs):
        return None
    if found.kind == "value" and _names_a_region(mine) != _names_a_region(yours):
        return None
    # In Portuguese "no" is "in the", so of another language only the numbers are read.
    if not _is_of_numbers(found, mine) and (is_foreign(mine.text) or is_foreign(yours.text)):
        return None
    quotes = mine.quote(*found.ours), yours.quote(*found.theirs)
    return Contradiction(found.kind, Span("text", *found.ours), *quotes)


def _is_of_numbers(found: Clash, ours: Passage) -> bool:
    return found.kind == "value" and any(w.kind == "number" and w.start == found.ours[0] for w in ours.words)


def _names_a_region(passage: Passage) -> bool:
    return "live" in passage.bag and bool(_REGION.search(passage.source))


def _first_clash(mine: Passage, yours: Passage) -> Clash | None:
    if not shared_weight(mine.bag, yours.bag):
        return None
    for one, other in _comparable_pairs(mine, yours):
        if (found := find_clash(one, other)) and _same_scope(one, other, found):
            return found
    return None


def _other_value(mine: Passage, yours: Passage) -> Clash | None:
    stated = attributes(mine)
    if not stated or not (rivals := conflicting_values(stated, attributes(yours))):
        return None
    one, other = (
        {word.key for word in passage.words if word.end <= first.extent[0] and word.key not in LIGHT}
        for passage, first in ((mine, min(stated, key=lambda each: each.extent)), (yours, rivals[1]))
    )
    # What comes before the attribute says whose it is.
    if relatives_mentioned(mine) != relatives_mentioned(yours) or (one - other and other - one):
        return None
    return Clash("value", rivals[0].extent, rivals[1].extent)


def restates(ours: Content, theirs: Content) -> bool:
    """Return whether ours seems to be theirs reworded, with no difference that the rules cannot read."""
    if repeats(ours, theirs):
        return True
    if not resembles(ours, theirs):
        return False
    mine, yours = ours.text or "", theirs.text or ""
    return same_words(mine, yours) or not (differs_unreadably(mine, yours) or is_foreign(mine))


def resembles(ours: Content, theirs: Content) -> bool:
    """Return whether, as far as the rules can read them, our text says nothing that theirs does not."""
    mine, yours = parse(ours.text), parse(theirs.text)
    if not mine.words:
        return bool(mine.text) and mine.text.split() == yours.text.split()
    if mine.signature == yours.signature or _same_letters(mine, yours):
        return not never_apply_together(ours, theirs)
    if not shared_weight(mine.bag, yours.bag) or other_code(mine.source, yours.source):
        return False
    alike = _paraphrase(mine, yours, ours, theirs) or _contained(mine, yours, ours, theirs)
    return alike and not never_apply_together(ours, theirs)


def other_code(one: str, other: str) -> bool:
    """Return whether each quotes code that the other lacks. Code is not reworded."""
    return all(any(code not in b for code in _CODE.findall(a)[:50]) for a, b in ((one, other), (other, one)))


def _same_letters(one: Passage, other: Passage) -> bool:
    """Return whether they differ only in spacing, hyphens and case."""
    if abs(len(one.words) - len(other.words)) > 4 or overlap(one, other) < 0.4:
        return False
    return _SPACING.sub("", one.text).casefold() == _SPACING.sub("", other.text).casefold()


def _comparable_pairs(mine: Passage, yours: Passage) -> Iterator[tuple[Passage, Passage]]:
    """Yield the pairs of passages that are similar enough for a clash between them to count."""
    if _NARRATIVE.search(mine.source) or _NARRATIVE.search(yours.source):
        if _both_short(mine, yours) and overlap(mine, yours) >= 0.95:
            yield mine, yours
        return
    if _both_short(mine, yours) and overlap(mine, yours) >= _min_overlap(mine, yours):
        yield mine, yours
    if (
        (taste := _opening_preference(mine))
        and (other_taste := _opening_preference(yours))
        and _overlap_strongly(taste, other_taste)
    ):
        yield taste, other_taste
    if len(mine.sentences) + len(yours.sentences) <= 2:
        return
    ours = {sentence.signature for sentence in mine.sentences}
    for one, other in align_sentences(mine.sentences, yours.sentences):
        # A sentence that both texts hold is not contradicted by its neighbour.
        if (
            other
            and other.signature not in ours
            and _both_short(one, other)
            and _overlap_strongly(one, other)
        ):
            yield one, other


def _opening_preference(passage: Passage) -> Passage | None:
    """Return the preference that the passage opens with, without the advice that follows from it."""
    first, *rest = passage.clauses
    limited = rest and (not rest[0].after_comma or (rest[0].role and len(rest) == 1))
    if limited or first.role or "like" not in bag_of(first.words):
        return None
    return Passage(passage.source, [first], first.start, first.end)


def _both_short(one: Passage, other: Passage) -> bool:
    return max(len(one.words), len(other.words)) <= _MAX_WORDS


def _overlap_strongly(one: Passage, other: Passage) -> bool:
    return (
        overlap(one, other) >= max(0.6, _min_overlap(one, other)) and shared_weight(one.bag, other.bag) >= 2
    )


def _min_overlap(one: Passage, other: Passage) -> float:
    """Return the overlap required. It grows with the clauses, as long texts often differ by chance."""
    return min(0.3 + 0.05 * max(len(one.clauses) + len(other.clauses) - 4, 0), 0.75)


def _same_scope(one: Passage, other: Passage, found: Clash) -> bool:
    """Return whether, apart from the clash, the two are about one thing under one condition."""
    if found.kind == "swap":
        near = overlap(one, other) >= 0.85 or not different_subject(one, other)
        return near and not different_topic(one, other)
    if complementary(one, other) or different_condition(one, other, found):
        return False
    if found.kind == "polarity" and other_code(one.text, other.text):
        return False
    if found.kind == "polarity" and (_denies(one, other, found.ours) or _denies(other, one, found.theirs)):
        return True
    if different_subject(one, other, found):
        return False
    if found.kind == "value":
        return _same_attribute(one, other, found)
    # With two words reversed, as in "approve small" and "reject large", both can hold.
    if found.kind == "polarity" and len(antonyms(one, other)) > 1:
        return False
    return _mostly_shared(shared_weight(one.bag, other.bag), _unshared(one, other), _unshared(other, one))


def _denies(one: Passage, other: Passage, where: Extent) -> bool:
    """Return whether the first forbids, unconditionally, exactly what the second asks for."""
    denial = next((c for c in one.clauses if c.negated and (c.start, c.end) == where), None)
    if not denial or denial.role not in ("", "and", "but", "so") or any(c.negated for c in other.clauses):
        return False
    limits = [c for c in one.clauses if c.role not in ("", "and", "but", "so", "because")]
    keys = bag_of(word for clause in (one.clauses[0], denial, *limits) for word in clause.words)
    if "like" in bag_of(denial.words):
        keys = bag_of(word for clause in (denial, *limits) for word in clause.words)
    held = coverage(keys, other.bag) == 1 and sum(keys.values()) >= 2
    return held and not antonyms(one, other) and relatives_mentioned(one) == relatives_mentioned(other)


def _same_attribute(one: Passage, other: Passage, found: Clash) -> bool:
    common = shared_weight(one.bag, other.bag)
    counted = any(word.kind == "number" and word.start == found.ours[0] for word in one.words)
    # One can like, or avoid, both red and blue. It takes a named attribute to make them rivals.
    several = many_valued(one) or any(clause.negated for clause in one.clauses)
    named = common - (one.words[0].key == other.words[0].key != "like") >= 2
    if antonyms(one, other) or (several and not counted and not named):
        return False
    # Two numbers in the same unit are themselves a sign of a shared topic.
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
    return sum(bag_of(unique_words(one, other, skip)).values())


def _paraphrase(mine: Passage, yours: Passage, ours: Content, theirs: Content) -> bool:
    # A condition may sit in the text of one and in the field of the other.
    known = parse(theirs.applies_when).bag | yours.bag if len(yours.bag) < 200 else yours.bag
    said = parse(ours.applies_when).bag | mine.bag if len(mine.bag) < 200 else mine.bag
    ours_known, theirs_said = _significant_coverage(mine, known), _significant_coverage(yours, said)
    if (
        ours_known < 0.55
        or theirs_said < 0.5
        or ours_known + theirs_said < _min_coverage(mine)
        or overlap(mine, yours) < 0.45
    ):
        return False
    if any(word.kind != "word" and word.key not in known for word in mine.words):
        return False
    if relatives_mentioned(mine) != relatives_mentioned(yours):
        return False
    if not _both_short(mine, yours):
        return ours_known >= 0.8 and _all_matched(mine, yours)
    if complementary(mine, yours) or different_point(mine, yours):
        return False
    if find_clash(mine, yours) or same_template(mine, yours) or _adds_a_clause(mine, known):
        return False
    return len(antonyms(mine, yours)) <= 1 and not (
        condition_of(yours).words and condition_of(mine).words and different_condition(mine, yours)
    )


def _min_coverage(passage: Passage) -> float:
    """Return the coverage required. It is higher for long texts, which share many words by chance."""
    return 1.14 if passage.weight <= 9 else 1.3


def _significant_coverage(passage: Passage, known: dict[str, float]) -> float:
    return coverage(
        {key: weight for key, weight in passage.bag.items() if key in known or key not in LIGHT}, known
    )


def _adds_a_clause(mine: Passage, known: dict[str, float]) -> bool:
    for clause in mine.clauses:
        bag = bag_of(clause.words)
        limiting = clause.role in ("if", "unless", "and") or clause.negated
        if (
            clause.role not in ("because", "otherwise", "rather")
            and sum(bag.values()) >= (1 if limiting else 2.5)
            and not shared_weight(bag, known)
        ):
            return True
    return False


def _all_matched(mine: Passage, yours: Passage) -> bool:
    for one, other in align_sentences(mine.sentences, yours.sentences):
        if other is None or coverage(one.bag, yours.bag) < 0.6:
            return False
        if (
            one.signature != other.signature
            and _both_short(one, other)
            and (find_clash(one, other) or same_template(one, other))
        ):
            return False
    return True


def _contained(mine: Passage, yours: Passage, ours: Content, theirs: Content) -> bool:
    """Return whether each of our sentences is one of the entries of a longer memory."""
    if len(yours.sentences) <= len(mine.sentences) or coverage(mine.bag, yours.bag) < 0.75:
        return False
    return all(
        other and (one.signature == other.signature or _paraphrase(one, other, ours, theirs))
        for one, other in align_sentences(mine.sentences, yours.sentences)
    )
