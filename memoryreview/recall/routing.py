"""Suggests the family for a task, by how much likelier its words are there than in ordinary language.

Each family is scored alone, so one that a token cannot reach has no say.
docs/explanation/routing.md has the figures.
"""

import math
import sys
import threading
from collections import Counter
from collections.abc import Set
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

from cachetools import LRUCache
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Left, Right
from django.utils import timezone

from memoryreview.core.access import READERS, Actor
from memoryreview.lib.text.terms import terms
from memoryreview.models import Episode, Event, Family, Version
from memoryreview.schemas.recall import RouteIn
from memoryreview.vocabulary import EVERY_FAMILY, SERVES_TEXT

# Chosen by benchmarks/routing.py, on the validation split.
THRESHOLD = 0.57
# The most episodes that one family is known by, and the most memories.
DEPTH = 500
# In texts, for the whole process.
CAPACITY = 40_000
_CANDIDATES = 5
# Characters from each end of a long text: the request may follow a preamble, or lead an attachment.
_END = 250
# A name or a description counts as this many texts.
_LABEL_WEIGHT = 3
# The share of a task's words that are expected to come from its family, and not from ordinary language.
_OWN_SHARE = 0.3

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
class _Stamp:
    """A profile is current while this is the same."""

    last_event: int | None
    changed_seq: int
    purged_seq: int
    depth: int


@dataclass(frozen=True)
class _Profile:
    stamp: _Stamp
    # By the id of the episode or version, so that only new ones have to be read.
    texts: dict[str, Words]
    # Of all the words in its texts, each one's share.
    rates: dict[str, float]
    # When the first of its memories expires, which no event marks.
    until: datetime | None

    def holds(self, stamp: _Stamp) -> bool:
        return self.stamp == stamp and (self.until is None or timezone.now() < self.until)


def _size(profile: _Profile) -> int:
    return len(profile.texts) + 1


_cache: LRUCache[str, _Profile] = LRUCache(CAPACITY, getsizeof=_size)
_lock = threading.Lock()


def route(wanted: RouteIn, *, actor: Actor) -> Route:
    actor.require(READERS)
    ordinary = {word: _ordinary_rate(word) for word in _words(wanted.task)}
    scores = {name: _score(ordinary, profile) for name, profile in _profiles(actor).items()}
    best = sorted(scores, key=lambda name: (-scores[name], name))[:_CANDIDATES]
    candidates = [Candidate(name, score) for name in best if (score := round(scores[name], 2))]
    fits = candidates and candidates[0].score >= THRESHOLD
    return Route(candidates[0].family if fits else None, candidates)


def drop_profiles(family_ids: Set[str]) -> None:
    """Free this process's copies now. Every other process drops its own before it next answers."""
    with _lock:
        for family_id in family_ids:
            _cache.pop(family_id, None)


def _score(ordinary: dict[str, float], profile: _Profile) -> float:
    """The log likelihood ratio, tempered by length as words are not independent, and mapped to 0 to 1."""
    evidence = length = 0.0
    for word, rate in ordinary.items():
        weight = 1 if rate == _RARE_RATE else 0.5
        evidence += weight * math.log(1 - _OWN_SHARE + _OWN_SHARE * profile.rates.get(word, 0) / rate)
        length += weight
    evidence = max(evidence, 0) / math.sqrt(max(length, 1))
    return evidence / (1 + evidence)


def _ordinary_rate(word: str) -> float:
    if word in _COMMON_WORDS or _COMMON_CHARACTERS.issuperset(word):
        return _COMMON_RATE
    return _CHARACTER_RATE if len(word) == 1 else _RARE_RATE


def _words(text: str) -> Words:
    """Without numbers: an order's number says nothing about the kind of task."""
    ends = text if len(text) <= 2 * _END else f"{text[:_END]} {text[-_END:]}"
    return tuple(sorted({sys.intern(term) for term in terms(ends) if not term.isdigit()}))


def _profiles(actor: Actor) -> dict[str, _Profile]:
    """One query, while nothing changes."""
    last_event = Event.objects.filter(family=OuterRef("pk")).order_by("-seq").values("seq")[:1]
    families = Family.objects.filter(project=actor.project).exclude(name=EVERY_FAMILY)
    rows = families.values_list("pk", "name", Subquery(last_event), "changed_seq", "purged_seq")
    # Every call reads all of a project's profiles, so they must fit together or none would ever be found.
    depth = max(1, min(DEPTH, (CAPACITY // max(len(rows), 1) - 1) // 2))
    return {
        name: _profile(pk, _Stamp(last, changed, purged, depth))
        for pk, name, last, changed, purged in rows
        if actor.reaches(name)
    }


def _profile(family_id: str, stamp: _Stamp) -> _Profile:
    with _lock:
        held = _cache.get(family_id)
    if held and held.holds(stamp):
        return held
    # An erasure changes rows in place, so nothing that was read before it is kept.
    known = held.texts if held and held.stamp.purged_seq == stamp.purged_seq else {}
    profile = _learn(Family.objects.get(pk=family_id), stamp, known)
    with _lock:
        # Removed first, so that its old size does not cause an eviction.
        _cache.pop(family_id, None)
        _cache[family_id] = profile
    return profile


def _learn(family: Family, stamp: _Stamp, known: dict[str, Words]) -> _Profile:
    episodes = family.episodes.filter(erased_seq=None, origin=None, archived=False).order_by("-seq")
    tasks = list(episodes.values_list("pk", flat=True)[: stamp.depth])
    expiries = dict(_served(family).values_list("pk", "expires_at")[: stamp.depth])
    texts = {pk: known[pk] for pk in (*tasks, *expiries) if pk in known}
    texts |= _read_tasks(set(tasks) - texts.keys()) | _read_memories(expiries.keys() - texts.keys())
    label = _words(family.name) + _words(family.policy.description or "")
    # Equal texts count once, or a task that is run every minute would drown out the rest.
    counts = Counter(chain(label * _LABEL_WEIGHT, *set(texts.values())))
    total = counts.total()
    rates = {word: count / total for word, count in counts.items()}
    return _Profile(stamp, texts, rates, until=min(filter(None, expiries.values()), default=None))


def _served(family: Family) -> QuerySet[Version]:
    """Not a subject's memories: they are about a person, and for that person alone."""
    unexpired = Q(expires_at=None) | Q(expires_at__gt=timezone.now())
    shared = Version.objects.filter(current_of__family=family, current_of__subject=None, erased_seq=None)
    return shared.filter(unexpired, status__in=SERVES_TEXT).order_by("-current_of__changed_seq", "pk")


def _read_tasks(ids: Set[str]) -> dict[str, Words]:
    # A task may be megabytes long.
    rows = Episode.objects.filter(pk__in=ids).values_list(
        "pk", Left("task", 2 * _END + 1), Right("task", _END)
    )
    return {
        pk: _words(head if len(head) <= 2 * _END else head + tail)
        for pk, head, tail in rows
        if head is not None
    }


def _read_memories(ids: Set[str]) -> dict[str, Words]:
    rows = Version.objects.filter(pk__in=ids).values_list(
        "pk", Left("text", _END), Left("applies_when", _END)
    )
    return {pk: _words(f"{text} {condition}") for pk, text, condition in rows if text is not None}
