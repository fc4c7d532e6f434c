"""Suggests the family for a task, by how much likelier its words are there than in ordinary language.

Each family is scored alone, so one that a token cannot reach has no say.
docs/explanation/routing.md has the figures.
"""

import math
import sys
from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, zip_longest

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Left, Right
from django.utils import timezone

from memoryreview.core.access import READERS, Actor
from memoryreview.lib import limits
from memoryreview.lib.text.terms import terms
from memoryreview.models import Episode, Event, Family, Version
from memoryreview.models.queries import unexpired
from memoryreview.recall import cache, sizes
from memoryreview.schemas.recall import RouteIn
from memoryreview.vocabulary import EVERY_FAMILY, SERVES_TEXT

# The lowest score at which a family is suggested. It was tuned by benchmarks/routing.py.
THRESHOLD = 0.57
# A family's profile is built from at most this many episodes, and as many memories.
DEPTH = 500
# What a project's profiles may hold in all. Every call reads them all, so they must fit the cache together.
MOST_TEXTS, MOST_BYTES = 40_000, 64 * limits.MB
_CANDIDATES = 5
# A long text is read from both ends, as the request may follow a preamble or precede an attachment.
_END_CHARACTERS = 250
# A name or a description counts as this many texts.
_LABEL_WEIGHT = 3
# The share of a task's words that are expected to come from its family, and not from ordinary language.
_FAMILY_SHARE = 0.3

# How often ordinary language uses a term: one of those below, any other single character, and the rest.
_COMMON_RATE, _CHARACTER_RATE, _RARE_RATE = 1 / 100, 1 / 500, 1 / 3000
_COMMON_WORDS = frozenset(
    terms(
        "i me my we us our you your he she his her they them their there here what which who when where "
        "why how am do does did have has had been can could will would should may must not no yes but if so "
        "than then about into out up over after before all any some more much many very just now also "
        "please help need want like know tell get make give let go take one don t d ll m re ve"
    )
)
_COMMON_CHARACTERS = frozenset(
    "的了是在有和与我你您他她它们这那哪个一下些不没要想能可以会请帮给把问吗呢吧啊什么怎样如何为就都也还很到"
)

Words = tuple[str, ...]


@dataclass(frozen=True)
class Candidate:
    family: str
    score: float


@dataclass(frozen=True)
class Route:
    family: str | None
    candidates: list[Candidate]


@dataclass(frozen=True)
class _Freshness:
    """What a profile was built from. The profile is current while this stays the same."""

    last_event: int | None
    changed_seq: int
    purged_seq: int
    depth: int
    most_bytes: int


@dataclass(frozen=True)
class _Profile:
    """The word frequencies of one family's recent tasks and served memories."""

    freshness: _Freshness
    # By the id of the episode or version, so that only new ones have to be read.
    texts: dict[str, Words]
    # Each word's share of all the words in the texts.
    rates: dict[str, float]
    # When the first of its memories expires. No audit event records an expiry.
    until: datetime | None
    nbytes: int

    def is_current(self, freshness: _Freshness) -> bool:
        return self.freshness == freshness and (self.until is None or timezone.now() < self.until)


def route(wanted: RouteIn, *, actor: Actor) -> Route:
    actor.require(READERS)
    ordinary = {word: _ordinary_rate(word) for word in _words(wanted.task)}
    scores = {name: _score(ordinary, profile) for name, profile in _profiles(actor).items()}
    best = sorted(scores, key=lambda name: (-scores[name], name))[:_CANDIDATES]
    candidates = [Candidate(name, score) for name in best if (score := round(scores[name], 2))]
    fits = candidates and candidates[0].score >= THRESHOLD
    return Route(candidates[0].family if fits else None, candidates)


def _score(ordinary: dict[str, float], profile: _Profile) -> float:
    """Return the log likelihood ratio, damped by length as words are not independent, mapped to 0 to 1."""
    evidence = length = 0.0
    for word, rate in ordinary.items():
        weight = 1 if rate == _RARE_RATE else 0.5
        evidence += weight * math.log(1 - _FAMILY_SHARE + _FAMILY_SHARE * profile.rates.get(word, 0) / rate)
        length += weight
    evidence = max(evidence, 0) / math.sqrt(max(length, 1))
    return evidence / (1 + evidence)


def _ordinary_rate(word: str) -> float:
    if word in _COMMON_WORDS or _COMMON_CHARACTERS.issuperset(word):
        return _COMMON_RATE
    return _CHARACTER_RATE if len(word) == 1 else _RARE_RATE


def _words(text: str) -> Words:
    """Return the text's distinct terms, without numbers, which say nothing about the kind of task."""
    ends = text if len(text) <= 2 * _END_CHARACTERS else f"{text[:_END_CHARACTERS]} {text[-_END_CHARACTERS:]}"
    return tuple(sorted({sys.intern(term) for term in terms(ends) if not term.isdigit()}))


def _profiles(actor: Actor) -> dict[str, _Profile]:
    """Return the profile of each family that the actor can access. This is one query if all are cached."""
    last_event = Event.objects.filter(family=OuterRef("pk")).order_by("-seq").values("seq")[:1]
    families = Family.objects.filter(project=actor.project).exclude(name=EVERY_FAMILY)
    rows = families.values_list("pk", "name", Subquery(last_event), "changed_seq", "purged_seq")
    depth = max(1, min(DEPTH, (MOST_TEXTS // max(len(rows), 1) - 1) // 2))
    # Divided by a power of two, so that a new family seldom changes the others' profiles.
    most_bytes = MOST_BYTES >> (len(rows) - 1).bit_length()
    return {
        name: _profile(pk, _Freshness(last, changed, purged, depth, most_bytes))
        for pk, name, last, changed, purged in rows
        if actor.can_access(name)
    }


def _profile(family_id: str, freshness: _Freshness) -> _Profile:
    cached = cache.kept(family_id, _Profile)
    if cached and cached.is_current(freshness):
        return cached
    # An erasure changes rows in place, so nothing that was read before it is kept.
    known = cached.texts if cached and cached.freshness.purged_seq == freshness.purged_seq else {}
    profile = _build_profile(Family.objects.get(pk=family_id), freshness, known)
    cache.keep(family_id, profile, profile.nbytes)
    return profile


def _build_profile(family: Family, freshness: _Freshness, known: dict[str, Words]) -> _Profile:
    episodes = family.episodes.filter(erased_seq=None, origin=None, archived=False).order_by("-seq")
    tasks = list(episodes.values_list("pk", flat=True)[: freshness.depth])
    expiries = dict(_served(family).values_list("pk", "expires_at")[: freshness.depth])
    texts = {pk: known[pk] for pk in (*tasks, *expiries) if pk in known}
    texts |= _read_tasks(set(tasks) - texts.keys()) | _read_memories(expiries.keys() - texts.keys())
    newest_first = (pk for pair in zip_longest(tasks, expiries) for pk in pair if pk in texts)
    fitting, size = _within(freshness.most_bytes, ((pk, texts[pk]) for pk in newest_first))
    label = _words(family.name) + _words(family.policy.description or "")
    # Equal texts count once, or a task that is run every minute would drown out the rest.
    counts = Counter(chain(label * _LABEL_WEIGHT, *set(fitting.values())))
    total = counts.total()
    rates = {word: count / total for word, count in counts.items()}
    until = min(filter(None, expiries.values()), default=None)
    return _Profile(freshness, fitting, rates, until, size + sum(map(_word_bytes, label)))


def _within(most_bytes: int, texts: Iterable[tuple[str, Words]]) -> tuple[dict[str, Words], int]:
    """Take texts until they fill that many bytes of a profile. Return them, and their size."""
    taken, seen, size = {}, set[str](), sizes.INDEX
    for pk, words in texts:
        taken[pk], new = words, set(words) - seen
        seen |= new
        size += sizes.ROW + sizes.POSTING * len(words) + sum(map(_word_bytes, new))
        if size >= most_bytes:
            break
    return taken, size


def _word_bytes(word: str) -> int:
    # Besides, it has a rate, and a place in Python's table of interned strings.
    return sizes.of_term(word) + 80


def _served(family: Family) -> QuerySet[Version]:
    """Return the family's served versions. A subject's memories are private, so they are left out."""
    shared = Version.objects.filter(current_of__family=family, current_of__subject=None, erased_seq=None)
    return shared.filter(unexpired(), status__in=SERVES_TEXT).order_by("-current_of__changed_seq", "pk")


def _read_tasks(ids: Set[str]) -> dict[str, Words]:
    # A task may be megabytes long.
    rows = Episode.objects.filter(pk__in=ids).values_list(
        "pk", Left("task", 2 * _END_CHARACTERS + 1), Right("task", _END_CHARACTERS)
    )
    return {
        pk: _words(head if len(head) <= 2 * _END_CHARACTERS else head + tail)
        for pk, head, tail in rows
        if head is not None
    }


def _read_memories(ids: Set[str]) -> dict[str, Words]:
    rows = Version.objects.filter(pk__in=ids).values_list(
        "pk", Left("text", _END_CHARACTERS), Left("applies_when", _END_CHARACTERS)
    )
    return {pk: _words(f"{text} {condition}") for pk, text, condition in rows if text is not None}
