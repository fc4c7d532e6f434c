"""Reads each new episode once, and again after later feedback, and records the patterns that it shows.

A worker does this, so recording an episode costs nothing more.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Subquery
from django.db.models.functions import Coalesce
from django_q.tasks import async_task

from memoryreview.core.access import Actor
from memoryreview.core.audit.log import write
from memoryreview.learning.patterns import rates
from memoryreview.learning.patterns.corrections import find_corrections
from memoryreview.learning.patterns.likeness import Groups, candidate_patterns
from memoryreview.learning.patterns.store import Match, of_episode, replace_occurrences
from memoryreview.learning.patterns.tool_errors import find_tool_errors
from memoryreview.lib.text.tool_calls import tool_calls
from memoryreview.models import (
    Chore,
    Diagnosis,
    Episode,
    Family,
    Feedback,
    Head,
    Occurrence,
    PatternScan,
    Project,
)
from memoryreview.models.queries import among, in_batches
from memoryreview.vocabulary import Outcome, PatternKind

CHORE = "find patterns"
_LOST_AFTER = timedelta(minutes=2)
_BATCH_SIZE, _CHUNK_SIZE, _BATCH_SECONDS = 1000, 100, 3
_COLUMNS = (
    *("project", "family", "seq", "subject", "session", "occurred_at", "latest_outcome"),
    *("task_digest", "feedback", "metadata", "messages"),
)
_CORRECTIONS_COMPARED = 600


@dataclass(frozen=True)
class _Scanned:
    """What was found in one episode. It holds no messages, so a batch stays small."""

    id: str
    family_id: str
    occurred_at: datetime
    outcome: str
    # False if it was scanned before, and has had feedback since.
    is_new: bool
    # The keys of the tallies that count it.
    exposures: set[str]
    matches: list[Match]


def wake_worker() -> None:
    if _projects_behind() and Chore.claim(CHORE, _LOST_AFTER):
        async_task("memoryreview.tasks.find_patterns")


def scan_all() -> Iterator[None]:
    """Scan every project, taking them in turn and yielding after each batch."""
    while behind := _projects_behind():
        for project in behind:
            scan_batch(project)
            yield


def is_behind(project: Project, *, up_to: int | None = None) -> bool:
    """Return whether an episode or feedback, no later than the event `up_to`, has not been scanned."""
    seqs = {"seq__gt": _position(project)} | ({"seq__lte": up_to} if up_to else {})
    return any(model.objects.filter(project=project, **seqs).exists() for model in (Episode, Feedback))


def _projects_behind() -> list[Project]:
    position = Coalesce(Subquery(PatternScan.objects.filter(project=OuterRef("pk")).values("seq")), 0)
    newer = {"project": OuterRef("pk"), "seq__gt": OuterRef("position")}
    unread = Exists(Episode.objects.filter(**newer)) | Exists(Feedback.objects.filter(**newer))
    return list(Project.objects.annotate(position=position).filter(unread))


def _position(project: Project) -> int:
    return PatternScan.objects.filter(project=project).values_list("seq", flat=True).first() or 0


def scan_batch(project: Project) -> None:
    """Read the next episodes without the project's lock, and then save what was found under it."""
    start = _position(project)
    scanned, end = _read(project, start)
    with write(Actor.system(project, "patterns")):
        # Another worker may have saved this batch meanwhile.
        if _position(project) == start:
            _save(scanned)
            PatternScan.objects.update_or_create(project=project, defaults={"seq": end})


def _read(project: Project, start: int) -> tuple[list[_Scanned], int]:
    """Return the scanned episodes, and the last event that they cover."""
    # The head is read first, so that the two queries below see every event up to it.
    events = {"project": project, "seq__gt": start, "seq__lte": Head.objects.get(project=project).seq}
    recorded = Episode.objects.filter(**events).order_by("seq").values_list("seq", "pk")
    feedback = Feedback.objects.filter(**events).order_by("seq").values_list("seq", "episode")
    todo = sorted([*recorded[:_BATCH_SIZE], *feedback[:_BATCH_SIZE]])[:_BATCH_SIZE]

    reader, deadline = _Reader(start), time.monotonic() + _BATCH_SECONDS
    scanned: dict[str, _Scanned] = {}
    end = start
    while todo and time.monotonic() < deadline:
        chunk, todo = dict(todo[:_CHUNK_SIZE]), todo[_CHUNK_SIZE:]
        scanned |= reader.read(list(chunk.values()))
        end = max(chunk)
    return list(scanned.values()), end


class _Reader:
    def __init__(self, start: int) -> None:
        self._start = start
        self._corrections: dict[str, Groups] = {}

    def read(self, ids: list[str]) -> dict[str, _Scanned]:
        later = Feedback.objects.filter(episode__in=ids, feedback__isnull=False).order_by("seq")
        feedback = dict(later.values_list("episode", "feedback"))
        episodes = Episode.objects.filter(pk__in=ids, origin=None, erased_seq=None).only(*_COLUMNS)
        # An episode can take 10 MB, so only a few are loaded at a time.
        return {
            each.pk: self._scan(each, feedback.get(each.pk, each.feedback)) for each in episodes.iterator(10)
        }

    def _scan(self, episode: Episode, feedback: str | None) -> _Scanned:
        calls = tool_calls(episode.turns)
        corrections = list(find_corrections(episode, calls, feedback))
        errors = find_tool_errors(episode, calls, corrections)
        matches = [Match(PatternKind.TOOL_ERROR, *found) for found in errors]
        for each in corrections:
            matches.append(
                Match(PatternKind.CORRECTION, self._groups(episode).key_for(each.text), None, each)
            )
        for match in matches:
            of_episode(match.occurrence, episode)
        return _Scanned(
            episode.pk,
            episode.family_id,
            episode.occurred_at,
            episode.latest_outcome,
            is_new=episode.seq > self._start,
            exposures={rates.SHELL if each.command else rates.tool_key(each.tools[0]) for each in calls},
            matches=matches,
        )

    def _groups(self, episode: Episode) -> Groups:
        if episode.family_id not in self._corrections:
            patterns = candidate_patterns(episode.family_id, PatternKind.CORRECTION, _CORRECTIONS_COMPARED)
            self._corrections[episode.family_id] = Groups(patterns)
        return self._corrections[episode.family_id]


def _save(scanned: list[_Scanned]) -> None:
    gone = Episode.objects.filter(erased_seq__isnull=False).only("pk")
    erased_meanwhile = {episode.pk for episode in among(gone, "pk", [each.id for each in scanned])}
    by_family = defaultdict(list)
    for each in scanned:
        if each.id not in erased_meanwhile:
            by_family[each.family_id].append(each)
    for family in list(among(Family.objects.all(), "pk", by_family)):
        episodes = by_family[family.pk]
        _count_exposure(family, [each for each in episodes if each.is_new])
        outcomes = {each.id: each.outcome for each in episodes}
        old = list(among(Occurrence.objects.select_related("pattern"), "episode", outcomes))
        found = [match for each in episodes for match in each.matches]
        replace_occurrences(family, old, [*found, *_diagnoses_to_keep(old, outcomes)])
        relabelled = [each.id for each in episodes if each.outcome == Outcome.SUCCESS and not each.is_new]
        for diagnoses in in_batches(Diagnosis.objects.all(), "episode", relabelled):
            diagnoses.delete()


def _count_exposure(family: Family, episodes: list[_Scanned]) -> None:
    """Count the episodes, and those that called each tool, as the denominators of rates."""
    periods = rates.Periods(family.pk)
    counts = Counter(
        (key, periods.start_of(each.occurred_at))
        for each in episodes
        for key in (rates.EVERY_EPISODE, *each.exposures)
    )
    rates.add_to_tallies(family.pk, counts)


def _diagnoses_to_keep(old: list[Occurrence], outcomes: dict[str, str]) -> Iterator[Match]:
    """Yield copies of the diagnosed occurrences, with their new outcomes, unless those are successes."""
    for each in old:
        if each.pattern.kind == PatternKind.DIAGNOSIS and outcomes[each.episode_id] != Outcome.SUCCESS:
            same = ("episode_id", "step", "text", "details", "seq", "occurred_at", "task_key", "subject")
            copy = Occurrence(
                outcome=outcomes[each.episode_id], **{name: getattr(each, name) for name in same}
            )
            yield Match(PatternKind.DIAGNOSIS, each.pattern.key, None, copy)
