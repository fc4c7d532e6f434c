"""How much two passages share, and where they part."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from memoryreview.evidence.checks.compare.reading import Passage
from memoryreview.evidence.checks.compare.words import Word

Bag = Mapping[str, float]

# A word in more sentences than this says nothing about which of them matches.
_COMMONEST = 12


class Gap(NamedTuple):
    """A run of words that the other passage lacks, and the shared words on either side."""

    words: list[Word]
    before: Word | None
    after: Word | None


def shared(one: Bag, other: Bag) -> float:
    small, large = (one, other) if len(one) < len(other) else (other, one)
    return sum(weight for key, weight in small.items() if key in large)


def covered(one: Bag, other: Bag) -> float:
    """The share of the first that the second has too."""
    return shared(one, other) / (sum(one.values()) or 1)


def overlap(one: Passage, other: Passage) -> float:
    return 2 * shared(one.bag, other.bag) / (one.weight + other.weight or 1)


def gaps(one: Passage, other: Passage) -> list[Gap]:
    found: list[Gap] = []
    run: list[Word] = []
    before = None
    for word in (*one.words, None):
        if word and word.key not in other.bag:
            run.append(word)
            continue
        if run:
            found.append(Gap(run, before, word))
        run, before = [], word
    return found


def substitutions(one: Passage, other: Passage) -> list[tuple[Gap, Gap]]:
    """The places where the two put different words between the same neighbours."""
    theirs = {_place(gap): gap for gap in gaps(other, one)}
    return [(gap, theirs[_place(gap)]) for gap in gaps(one, other) if _place(gap) in theirs]


def _place(gap: Gap) -> tuple[str, str]:
    return (gap.before.key if gap.before else "", gap.after.key if gap.after else "")


def counterparts(
    ours: Sequence[Passage], theirs: Sequence[Passage]
) -> Iterator[tuple[Passage, Passage | None]]:
    """Each of our sentences with the closest of theirs, found by an index and so in linear time."""
    same = {sentence.signature: sentence for sentence in theirs}
    holders: defaultdict[str, list[Passage]] = defaultdict(list)
    for sentence in theirs:
        for key in sentence.bag:
            holders[key].append(sentence)
    for sentence in ours:
        if sentence.signature in same:
            yield sentence, same[sentence.signature]
            continue
        lists = [holders[key] for key in sentence.bag if 0 < len(holders.get(key, ())) <= _COMMONEST]
        votes = Counter(holder for holding in lists for holder in holding)
        scores = {candidate: overlap(sentence, candidate) for candidate, _ in votes.most_common(3)}
        yield sentence, max(scores, key=scores.__getitem__, default=None)
