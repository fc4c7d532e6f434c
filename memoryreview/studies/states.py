"""The memory states that a study tries, and what recall serves in each.

An arm is `at:SEQ`, memory as it stood after that event; `without:VERSION`, memory as the study found it but
for one entry; or `episodic`, raw episodes only. `at:0` is no memory.
"""

from dataclasses import replace
from datetime import datetime
from functools import cached_property

from django.db.models import Q, QuerySet

from memoryreview.lib import limits
from memoryreview.models import Case, Family, Study, Version
from memoryreview.recall import hybrid
from memoryreview.recall.budget import Packed, pack
from memoryreview.recall.cache import current_index, past_index
from memoryreview.recall.index import Index
from memoryreview.recall.similar_episodes import SimilarEpisodes
from memoryreview.vocabulary import EVERY_FAMILY, Arm, Status


def at(seq: int) -> str:
    return f"at:{seq}"


def without(version_id: str) -> str:
    return f"without:{version_id}"


def seq_of(arm: str) -> int | None:
    return int(arm.removeprefix("at:")) if arm.startswith("at:") else None


def left_out(arm: str) -> str | None:
    return arm.removeprefix("without:") if arm.startswith("without:") else None


def versions_for(family: Family, cases: QuerySet[Case]) -> QuerySet[Version]:
    """Return every version that these cases could have been served. Other subjects' cannot affect them."""
    theirs = Q(
        memory__family__name__in=(family.name, EVERY_FAMILY), memory__subject__in=cases.values("subject")
    )
    shared = Q(memory__family=family, memory__subject=None)
    return Version.objects.filter(shared | theirs, project=family.project_id, erased_seq=None)


def changes_to(family: Family, cases: QuerySet[Case], until: int | None = None) -> list[int]:
    """Return the `seq` of each event that changed what these cases are served, oldest first."""
    versions = versions_for(family, cases)
    if until is not None:
        versions = versions.filter(seq__lte=until)
    return list(versions.order_by("seq").values_list("seq", flat=True).distinct())


def cases_of(study: Study) -> QuerySet[Case]:
    return Case.objects.filter(trials__replay=study.replay_id)


class MemoryState:
    """One arm's memory. Use it under the project's lock, so that no erasure runs meanwhile."""

    def __init__(self, family: Family, arm: str, *, now: int, expiry_at: datetime) -> None:
        self._family, self._arm, self._expiry_at = family, arm, expiry_at
        seq = seq_of(arm)
        self._seq = now if seq is None else seq
        self._indexes: dict[tuple[str, str | None], Index] = {}

    def recall(self, case: Case) -> Packed:
        policy, task, subject = self._family.policy, case.task or "", case.subject
        if self._arm == Arm.EPISODIC:
            # As in a proposal's replay, a case about no one may be shown anyone's episode.
            shared = policy.share_sources or subject is None
            return self._similar_episodes.recall(
                task, subject, budget_tokens=policy.budget_tokens, shared=shared
            )
        families = [] if subject is None else [self._family, *self._every_family]
        return pack(
            self._index(self._family, None),
            [self._index(family, subject) for family in families],
            query=task,
            subject=subject,
            limit=limits.RECALL_ITEMS,
            budget_tokens=policy.budget_tokens,
            at=self._expiry_at,
            meaning=hybrid.of_case(case.pk),
        )

    @cached_property
    def _similar_episodes(self) -> SimilarEpisodes:
        return SimilarEpisodes(self._family)

    @cached_property
    def _every_family(self) -> list[Family]:
        return list(Family.objects.filter(project=self._family.project_id, name=EVERY_FAMILY))

    def _index(self, family: Family, subject: str | None) -> Index:
        if (family.pk, subject) not in self._indexes:
            index = self._indexes[family.pk, subject] = self._load_index(family, subject)
            for entry in [entry for entry in index if entry.version_id == left_out(self._arm)]:
                index.put(replace(entry, status=Status.RETIRED))
        return self._indexes[family.pk, subject]

    def _load_index(self, family: Family, subject: str | None) -> Index:
        if family.changed_seq > self._seq:
            return past_index(family, subject, self._seq).index
        with current_index(family, subject) as cached:
            return cached.index.copy()
