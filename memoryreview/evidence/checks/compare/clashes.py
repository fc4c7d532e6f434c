"""Finds where two passages disagree: in polarity, in a value, in the order of steps, or by a swap."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from memoryreview.evidence.checks.compare.reading import Clause, Gap, Passage, gaps, overlap, substitutions
from memoryreview.evidence.checks.compare.tokenizer import Word, keys_of, sense_of, tokenize

# After these an attribute has one value. After the others it may have many: one can like tea and coffee.
_SINGLE = keys_of("live work favourite default name born use primary main timezone located owner manager")
_SINGLE |= keys_of("escalate save send deploy format address contact reply drive lead host")
_MANY = keys_of("like allergic speak visit own know support play learn study accept include 懂 学 玩 养")
_PREFERRING = ("prefer", "偏好", "首选", "更喜欢", "倾向")
_PLACING = frozenset({"to", "in", "at", "as", "by", "via", "在", "于", "到", "给"})
_COPULAS = frozenset({"is", "are", "是", "为", "=", ":", "："})
_PURPOSE = re.compile(" (?:for|as|in|on) |作为|用于|做")

Extent = tuple[int, int]


class Clash(NamedTuple):
    # "polarity", "value", "order" or "swap".
    kind: str
    ours: Extent
    theirs: Extent


def find_clash(ours: Passage, theirs: Passage) -> Clash | None:
    """Return the first difference that changes the meaning. The caller checks that the topic is the same."""
    finders: list[Callable[[Passage, Passage], Clash | None]] = [
        _swap_clash,
        _order_clash,
        _polarity_clash,
        _value_clash,
        _slot_clash,
        _name_clash,
    ]
    return next((found for finder in finders if (found := finder(ours, theirs))), None)


def extent(parts: Sequence[Word] | Sequence[Clause]) -> tuple[int, int]:
    return parts[0].start, parts[-1].end


def antonyms(ours: Passage, theirs: Passage) -> set[str]:
    mine, yours = ({(w.key, w.opposite) for w in passage.words} for passage in (ours, theirs))
    return {key for key, side in mine - yours if (key, not side) in yours and (key, not side) not in mine}


def _polarity_clash(ours: Passage, theirs: Passage) -> Clash | None:
    flipping = antonyms(ours, theirs)
    if found := _contradicted_clause(ours, theirs, flipping):
        return Clash("polarity", *found)
    if found := _contradicted_clause(theirs, ours, flipping):
        return Clash("polarity", found[1], found[0])
    return None


def _contradicted_clause(one: Passage, other: Passage, flipping: set[str]) -> tuple[Extent, Extent] | None:
    """Find a clause that the other passage states only with the opposite polarity."""
    ours, theirs = _signs(one, flipping), _signs(other, flipping)
    for clause in _asserted_clauses(one):
        sign = _is_negative(clause, flipping)
        known = [word for word in clause.words if word.key in theirs]
        if 2 * _weight(known) < max(_weight(clause.words), 1) or any(sign in theirs[w.key] for w in known):
            continue
        rival = theirs[known[-1].key][not sign]
        # Where both deny the same word, only the reach of the negation differs.
        if not sign and any(True in ours.get(word.key, ()) for word in rival.words):
            continue
        # "If it fails" does not say that it fails.
        roles = {clause.role, rival.role}
        if "if" not in roles or roles <= {"if", "unless"}:
            return extent([clause]), extent([rival])
    return None


def _signs(passage: Passage, flipping: set[str]) -> dict[str, dict[bool, Clause]]:
    """Map each word to a clause that affirms it and one that denies it, where they exist."""
    signs: defaultdict[str, dict[bool, Clause]] = defaultdict(dict)
    for clause in _asserted_clauses(passage):
        sign = _is_negative(clause, flipping)
        for word in clause.words:
            signs[word.key].setdefault(sign, clause)
    return signs


def _asserted_clauses(passage: Passage) -> list[Clause]:
    """Return all clauses but reasons, because "to avoid errors" agrees with "because of errors"."""
    return [clause for clause in passage.clauses if clause.role != "because"]


def _is_negative(clause: Clause, flipping: set[str]) -> bool:
    flips = {word.key for word in clause.words if word.opposite and word.key in flipping}
    return clause.negated != bool(len(flips) % 2)


def _weight(words: Iterable[Word]) -> float:
    return sum(word.weight for word in words)


def _value_clash(ours: Passage, theirs: Passage) -> Clash | None:
    """Find two different numbers, or two different values of one attribute."""
    rivals = {
        (w.kind, w.group): w for w in theirs.words if w.key not in ours.bag and w.kind in ("number", "value")
    }
    for word in ours.words:
        if word.key in theirs.bag:
            continue
        rival = rivals.get((word.kind, word.group))
        if word.kind == "number" and not rival:
            rival = (
                rivals.get(("number", ""))
                if word.group
                else next((r for r in rivals.values() if r.kind == "number"), None)
            )
        if rival:
            return Clash("value", extent([word]), extent([rival]))
    return None


def _slot_clash(ours: Passage, theirs: Passage) -> Clash | None:
    """Find the same sentence with different words in a slot that can hold only one value."""
    pairs = substitutions(ours, theirs)
    if len(pairs) != 1 or len(gaps(ours, theirs)) + len(gaps(theirs, ours)) > 3:
        return None
    mine, yours = pairs[0]
    # In "pytest for unit tests" and "Playwright for browser tests", the purpose differs too.
    if _PURPOSE.search(ours.source, *extent(mine.words)):
        return None
    if max(_weight(mine.words), _weight(yours.words)) > 3 or not (
        _is_single_valued(ours, mine) and _is_single_valued(theirs, yours)
    ):
        return None
    kinds = {mine.words[0].kind, yours.words[0].kind}
    if len(kinds) == 2 and "value" in kinds and "name" not in kinds and "favourite" not in ours.bag:
        # A language and a layout, or a channel and a time of day, are different attributes.
        return None
    return Clash("value", extent(mine.words), extent(yours.words))


def _name_clash(ours: Passage, theirs: Passage) -> Clash | None:
    """Find different names after the same attribute, anywhere in the sentence."""
    mine, yours = (
        {
            gap.before.key: gap
            for gap in gaps(one, other)
            if gap.before
            and gap.before.key in _SINGLE
            and gap.words[0].kind == "name"
            and _is_single_valued(one, gap)
        }
        for one, other in ((ours, theirs), (theirs, ours))
    )
    key = next((key for key in mine if key in yours), None)
    return Clash("value", _names_in(mine[key]), _names_in(yours[key])) if key else None


def _names_in(gap: Gap) -> Extent:
    return extent(list(takewhile(lambda word: word.kind == "name", gap.words)))


def _is_single_valued(passage: Passage, gap: Gap) -> bool:
    """Return whether the gap holds the value of an attribute that can have only one."""
    if any(c.negated and gap.words[0] in c.words for c in passage.clauses):
        return False
    between = passage.source[gap.before.end if gap.before else passage.start : gap.words[0].start]
    linking = {between[word.start : word.end].lower() for word in tokenize(between)}
    if gap.before and between.endswith("由") and gap.after:
        # Who bears or handles something: 由商家承担.
        return True
    if gap.before is None:
        # Chinese puts the place before its verb: 在星河科技工作.
        return bool(gap.after and gap.after.key in _SINGLE and linking & _PLACING)
    if any(sense_of(word).kind in ("for", "if", "and", "ifs") for word in linking):
        return False
    named = all(word.kind == "name" for word in gap.words) or gap.words[0].weight < 1
    attribute = bool(passage.bag.keys() & _SINGLE - {"use"}) or _states_a_preference(passage)
    if linking & _COPULAS:
        return named or attribute
    if gap.before.key == "use":
        # "Uses Slack" leaves room for other tools; "use Slack for alerts" does not.
        return passage.weight - _weight(gap.words) >= 2
    if many_valued(passage) or not attribute:
        return False
    if gap.before.key in _SINGLE or gap.before.key == "like":
        return named or bool(linking & _PLACING)
    return bool(linking & _PLACING) or (named and gap.after is None and gap.words[0].weight == 1)


def _states_a_preference(passage: Passage) -> bool:
    text = passage.text.lower()
    return any(word in text for word in _PREFERRING)


def many_valued(passage: Passage) -> bool:
    return not _MANY.isdisjoint(passage.bag) and not _states_a_preference(passage)


def _order_clash(ours: Passage, theirs: Passage) -> Clash | None:
    """Find two steps that the passages put in opposite orders."""
    for first, second in _sequences(ours)[:4]:
        for other_first, other_second in _sequences(theirs)[:4]:
            crossed = min(len(first & other_second), len(second & other_first))
            if (
                crossed
                and crossed >= max(len(first & other_first), len(second & other_second))
                and not (first & other_first and second & other_second)
            ):
                return Clash("order", (ours.start, ours.end), (theirs.start, theirs.end))
    return None


def _sequences(passage: Passage) -> list[tuple[set[str], set[str]]]:
    """Return pairs of word sets: what is said to come first, and what second."""
    found = []
    for sentence in passage.sentences:
        for place, clause in enumerate(sentence.clauses):
            if clause.role not in ("before", "after", "then") or len(sentence.clauses) == 1:
                continue
            main = sentence.clauses[place - 1 if place else 1]
            if not place and clause.role == "then":
                continue
            own, rest = {w.key for w in clause.words}, {w.key for w in main.words}
            own, rest = own - rest, rest - own
            found.append((own, rest) if (clause.role == "after") != main.negated else (rest, own))
    return found


def _swap_clash(ours: Passage, theirs: Passage) -> Clash | None:
    """Find two cases that have exchanged their outcomes: the same words, paired the other way."""
    # Steps that are only joined by "and" can be regrouped by any rewording.
    has_cases = len(ours.sentences) > 1 or any(c.after_comma or c.role in ("if", "for") for c in ours.clauses)
    if overlap(ours, theirs) < (0.7 if has_cases else 0.9):
        return None
    for cut in (_sentence_cases, _clause_cases):
        mine, yours = _case_by_word(cut(ours)), _case_by_word(cut(theirs))
        pairs = Counter((case, yours[feature]) for feature, case in mine.items() if feature in yours)
        # One stray word among many is a rewording, not half of a case.
        cells = {
            cell
            for cell, count in pairs.items()
            if 4 * count >= max(pairs.values()) or overlap(ours, theirs) > 0.9
        }
        if any((a, d) in cells and (c, b) in cells for a, b in cells for c, d in cells if a < c and b != d):
            return Clash("swap", (ours.start, ours.end), (theirs.start, theirs.end))
    return _exchanged_words(ours, theirs)


def _exchanged_words(ours: Passage, theirs: Passage) -> Clash | None:
    """Find the same sentence with two words exchanged, as in "from Oslo to Rome"."""
    if len(ours.words) != len(theirs.words):
        return None
    moved = [(a, b) for a, b in zip(ours.words, theirs.words, strict=True) if a[1:3] != b[1:3]]
    if len(moved) != 2 or moved[0][0].key != moved[1][1].key or moved[0][1].key != moved[1][0].key:
        return None
    mine, yours = ([pair[side] for pair in moved] for side in (0, 1))
    between = ours.source[mine[0].end : mine[1].start]
    if between != theirs.source[yours[0].end : yours[1].start] or not between.strip():
        return None
    if any(word.kind in ("and", "comma", "is") for word in tokenize(between)) or "、" in between:
        return None
    return Clash("swap", extent(mine), extent(yours))


def _sentence_cases(passage: Passage) -> list[list[Clause]]:
    return [sentence.clauses for sentence in passage.sentences]


def _clause_cases(passage: Passage) -> list[list[Clause]]:
    cases: list[list[Clause]] = []
    for sentence in passage.sentences:
        cases.append([])
        for clause in sentence.clauses:
            fronted = len(cases[-1]) == 1 and cases[-1][0].role in ("if", "for")
            if (
                cases[-1]
                and not fronted
                and (clause.after_comma or clause.role in ("and", "but", "otherwise"))
            ):
                cases.append([])
            cases[-1].append(clause)
    return cases


def _case_by_word(cases: list[list[Clause]]) -> dict[tuple[str, bool], int]:
    """Map each word that occurs in only one case to the number of that case."""
    features = [
        {(w.key, w.opposite) for clause in case for w in clause.words} | {("", any(c.negated for c in case))}
        for case in cases
    ]
    counts = Counter(feature for case in features for feature in case)
    return {
        feature: number for number, case in enumerate(features) for feature in case if counts[feature] == 1
    }
