"""Parses a text into sentences and clauses, and measures how much two such passages share."""

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from cachetools import LRUCache, cached

from memoryreview.evidence.checks.base import Span
from memoryreview.evidence.checks.compare.tokenizer import CONTENT, Word, sense_of, tokenize

_OPENERS = frozenset(
    {
        "if",
        "unless",
        "without",
        "rather",
        "otherwise",
        "before",
        "until",
        "after",
        "then",
        "but",
        "so",
        "for",
        "because",
    }
)
# Chinese marks these at the end of the clause.
_CLOSERS = {"ifs": "if", "befores": "before", "excepted": "unless"}
_NEGATING = frozenset({"unless", "without", "rather", "otherwise"})
# These words negate what they govern, so "forbidden to share" is "never share".
_NEGATIVE_VERBS = frozenset({"like", "allow", "include", "required"})
# In 不要在备份期间重启 the negation belongs to what follows the condition.
_NEGATION_AHEAD = re.compile("(?:不要|不得|禁止|严禁|切勿|请勿|不能|不应该?|不可以?|避免|别)在")
_CACHED_CHARACTERS = 400_000
_MIN_CACHE_CHARGE = _CACHED_CHARACTERS // 512
_cache_lock = threading.Lock()
Bag = Mapping[str, float]
# A word in more sentences than this says nothing about which of them matches.
_MAX_SENTENCES_PER_WORD = 12


@dataclass(eq=False, slots=True)
class Clause:
    # The word that opens it, such as "if"; "" after a comma or at the start.
    role: str
    start: int
    end: int
    words: list[Word] = field(default_factory=list)
    negated: bool = False
    only: bool = False
    after_comma: bool = False


@dataclass(eq=False)
class Passage:
    """A parsed sentence, or a whole field with its sentences as `parts`."""

    source: str
    clauses: list[Clause]
    start: int
    end: int
    parts: list["Passage"] = field(default_factory=list)

    @property
    def text(self) -> str:
        return self.source[self.start : self.end]

    @property
    def sentences(self) -> list["Passage"]:
        return self.parts or ([self] if self.clauses else [])

    @cached_property
    def words(self) -> list[Word]:
        return [word for clause in self.clauses for word in clause.words]

    @cached_property
    def bag(self) -> dict[str, float]:
        """Return the bag of words: each word's key, with its weight."""
        return bag_of(self.words)

    @cached_property
    def weight(self) -> float:
        return sum(self.bag.values())

    @cached_property
    def signature(self) -> int:
        """Return a hash that ignores spacing, case, filler words and the choice among known synonyms."""
        return hash(tuple((c.role, c.negated, c.only, *(w[1:3] for w in c.words)) for c in self.clauses))

    def quote(self, start: int, end: int, most: int = 80) -> str:
        words = " ".join(self.source[start : min(end, start + 4 * most)].split())
        return f"“{words[:most]}…”" if len(words) > most else f"“{words}”"

    def span(self, name: str = "text") -> Span:
        return Span(name, self.start, self.end)


def bag_of(words: Iterable[Word]) -> dict[str, float]:
    return {word.key: word.weight for word in words}


# Several checks parse the same texts. Charging each a minimum size also bounds the number of entries.
_cache: LRUCache[object, Passage] = LRUCache(
    _CACHED_CHARACTERS, getsizeof=lambda passage: max(len(passage.source), _MIN_CACHE_CHARGE)
)


@cached(_cache, lock=_cache_lock)
def parse(text: str | None) -> Passage:
    """Return the text as a passage of sentences and clauses. The result is shared, so do not change it."""
    text = text or ""
    parts = list(_sentences(text))
    clauses = [clause for part in parts for clause in part.clauses]
    return Passage(text, clauses, len(text) - len(text.lstrip()), len(text.rstrip()), parts)


def forget_readings() -> None:
    """Clear the caches after an erasure, because they hold the parsed texts."""
    with _cache_lock:
        _cache.clear()
    sense_of.cache_clear()


def _sentences(text: str) -> Iterator[Passage]:
    words: list[Word] = []
    for word in (*tokenize(text), Word("stop", "", False, "", 0, len(text), len(text))):
        if word.kind != "stop":
            words.append(word)
            continue
        if clauses := _clauses(text, words):
            end = (
                word.end
                if text[word.start : word.end].strip()
                else len(text[words[0].start : word.start].rstrip()) + words[0].start
            )
            yield Passage(text, clauses, words[0].start, end)
        words = []


def _clauses(text: str, words: list[Word]) -> list[Clause]:
    clauses = [Clause("", words[0].start, words[0].start)] if words else []
    for position, word in enumerate(words):
        clause = clauses[-1]
        if word.kind == "comma":
            clauses.append(Clause("", word.end, word.end, after_comma=True))
        elif word.kind in _CLOSERS:
            clause.negated ^= clause.role == "unless"
            clause.role, clause.end = _CLOSERS[word.kind], word.end
            ahead = clause.negated and bool(_NEGATION_AHEAD.search(text, clause.start, clause.end))
            clause.negated = (clause.negated and not ahead) != (clause.role == "unless")
            clauses.append(Clause("", word.end, word.end, negated=ahead))
        elif role := _role_opened(word, words[position + 1 : position + 2], clause):
            _open_clause(clauses, role, word)
        else:
            _extend_clause(clause, word)
    if len(clauses) > 2 and clauses[-1].role == "then" and not clauses[-1].words:
        # As in "and water them afterwards".
        clauses[-2].role = "then"
    return _normalize_double_negative([clause for clause in clauses if clause.words or clause.negated])


def _role_opened(word: Word, following: list[Word], clause: Clause) -> str:
    """Return the role of the clause that this word opens, or "" if it opens none."""
    if word.kind in _OPENERS:
        return word.kind
    if word.kind == "and" and following and (following[0].kind == "not" or not clause.negated):
        return "and"
    # "Prefers tea over coffee", but not "over $200".
    compares = (
        word.key == "over" and word.end - word.start == 4 and following and following[0].kind != "number"
    )
    return "rather" if compares and any(w.key in ("like", "choose", "use") for w in clause.words[:9]) else ""


def _open_clause(clauses: list[Clause], role: str, word: Word) -> None:
    last = clauses[-1]
    if role == "and" and last.role in ("if", "unless", "before", "after", "rather", "without", "because"):
        return
    if last.words:
        negated = role in _NEGATING or (role == "for" and last.negated)
        clauses.append(Clause(role, word.start, word.end, negated=negated))
    elif last.role != "unless":
        last.role, last.start, last.end = role, word.start, word.end
        last.negated ^= role in _NEGATING


def _extend_clause(clause: Clause, word: Word) -> None:
    if clause.start == clause.end:
        clause.start = word.start
    clause.end = word.end
    if word.kind == "not":
        clause.negated = not clause.negated
    elif word.kind == "only":
        clause.only = True
    elif word.opposite and word.key in _NEGATIVE_VERBS:
        clause.negated = not clause.negated
        clause.words.append(word._replace(opposite=False))
    elif word.kind in CONTENT:
        clause.words.append(word)


def _normalize_double_negative(clauses: list[Clause]) -> list[Clause]:
    """Rewrite the clauses of "never deploy without tests" as those of "deploy only after tests"."""
    gate = next((c for c in clauses if c.role in ("without", "unless", "until", "before")), None)
    if gate is None or (gate.role == "before" and any(word.kind == "number" for word in gate.words)):
        return clauses
    place = clauses.index(gate)
    for main in clauses[max(place - 1, 0) : place + 2]:
        if main.negated != (main.role == "otherwise") and main.role in ("", "and", "but", "so", "otherwise"):
            gate.role, gate.negated, gate.only = "after", False, True
            main.negated = False
            break
    return clauses


class Gap(NamedTuple):
    """A run of words that the other passage lacks, and the shared words on either side."""

    words: list[Word]
    before: Word | None
    after: Word | None


def shared_weight(one: Bag, other: Bag) -> float:
    """Return the total weight of the words that both bags have."""
    small, large = (one, other) if len(one) < len(other) else (other, one)
    return sum(weight for key, weight in small.items() if key in large)


def coverage(one: Bag, other: Bag) -> float:
    """Return the fraction of the first bag's weight that the second has too."""
    return shared_weight(one, other) / (sum(one.values()) or 1)


def overlap(one: Passage, other: Passage) -> float:
    """Return the weighted Dice coefficient of two passages, from 0 to 1."""
    return 2 * shared_weight(one.bag, other.bag) / (one.weight + other.weight or 1)


def gaps(one: Passage, other: Passage) -> list[Gap]:
    """Return each run of words in the first passage that the second lacks."""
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
    """Return the places where the two passages put different words between the same neighbours."""
    theirs = {_place(gap): gap for gap in gaps(other, one)}
    return [(gap, theirs[_place(gap)]) for gap in gaps(one, other) if _place(gap) in theirs]


def _place(gap: Gap) -> tuple[str, str]:
    return (gap.before.key if gap.before else "", gap.after.key if gap.after else "")


def align_sentences(
    ours: Sequence[Passage], theirs: Sequence[Passage]
) -> Iterator[tuple[Passage, Passage | None]]:
    """Pair each of our sentences with the most similar of theirs. An inverted index keeps this linear."""
    same = {sentence.signature: sentence for sentence in theirs}
    holders: defaultdict[str, list[Passage]] = defaultdict(list)
    for sentence in theirs:
        for key in sentence.bag:
            holders[key].append(sentence)
    for sentence in ours:
        if sentence.signature in same:
            yield sentence, same[sentence.signature]
            continue
        lists = [
            holders[key] for key in sentence.bag if 0 < len(holders.get(key, ())) <= _MAX_SENTENCES_PER_WORD
        ]
        votes = Counter(holder for holding in lists for holder in holding)
        scores = {candidate: overlap(sentence, candidate) for candidate, _ in votes.most_common(3)}
        yield sentence, max(scores, key=scores.__getitem__, default=None)
