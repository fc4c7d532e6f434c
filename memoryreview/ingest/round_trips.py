"""Recognises the episodes and memories in an export that this project already has."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import Q

from memoryreview.core.access import Actor
from memoryreview.ingest.records import Record
from memoryreview.models import Episode, Memory, Proposal, Version
from memoryreview.schemas.episodes import EpisodeIn
from memoryreview.schemas.proposals import ProposalIn, TargetIn
from memoryreview.vocabulary import Op, State, Status

# An exported memory's key: its id, its version and, if it came from an export too, the id that it had first.
_KEY = re.compile(r"(?P<memory>mem_\w+):(?P<number>\d{1,9})(?::(?P<first>mem_\w+))?")


class Key(NamedTuple):
    memory: str
    number: int
    first: str

    @classmethod
    def parse(cls, text: str | None) -> "Key | None":
        found = _KEY.fullmatch(text or "")
        return found and cls(found["memory"], int(found["number"]), found["first"] or found["memory"])


class Arrival(NamedTuple):
    """A proposal that was imported from an export."""

    key: Key
    proposal_id: str
    # The memory that it made or changed, once it is approved.
    memory_id: str | None


@dataclass
class Counterparts:
    """Matches this project's memories with their copies in other projects."""

    actor: Actor

    @cached_property
    def _arrivals(self) -> dict[str, list[Arrival]]:
        """The imported proposals, oldest first, by the id that their memory had first."""
        keyed = self.actor.scope(Proposal.objects.filter(key__startswith="mem_")).order_by("seq")
        found = defaultdict(list)
        for text, proposal_id, memory_id in keyed.values_list("key", "pk", "memory"):
            if key := Key.parse(text):
                found[key.first].append(Arrival(key, proposal_id, memory_id))
        return dict(found)

    @cached_property
    def _first_ids(self) -> dict[str | None, str]:
        return {each.memory_id: first for first, arrivals in self._arrivals.items() for each in arrivals}

    def key_for(self, version: Version) -> str:
        first = self._first_ids.get(version.memory_id, version.memory_id)
        return f"{version.memory_id}:{version.number}" + (f":{first}" if first != version.memory_id else "")

    def resolve(self, proposal: ProposalIn) -> ProposalIn | None:
        """Return an exported memory as an update if it is here already, or None if it says nothing new."""
        if proposal.op != Op.ADD or not (key := Key.parse(proposal.key)):
            return proposal
        arrivals = self._arrivals.get(key.first, [])
        numbers = [each.key.number for each in arrivals if each.key.memory == key.memory]
        if key.number <= max(numbers, default=0):
            return None
        ids = [key.memory, key.first, *(each.memory_id for each in arrivals)]
        same = Memory.objects.filter(pk__in=ids, family__name=proposal.family, subject=proposal.subject)
        memory = self.actor.scope(same.filter(erased_seq=None)).order_by("seq").last()
        if memory is None:
            return proposal
        wording = dict.fromkeys(ProposalIn.clearable) | proposal.wording()
        # From a project that was imported before, an old wording is a revert. Otherwise it is an old copy.
        known = [memory.current] if numbers else memory.versions.all()
        if any(all(getattr(each, name) == value for name, value in wording.items()) for each in known):
            return None
        if memory.current.status == Status.RETIRED:
            return proposal
        target = TargetIn(memory=memory.pk, version=memory.current.number)
        return ProposalIn.read(_fields_set(proposal) | wording | {"op": Op.UPDATE, "targets": [target]})

    def outdated_by(self, proposal: ProposalIn) -> list[str]:
        """Return the importer's waiting proposals for earlier versions of this memory, unless edited."""
        if not (key := Key.parse(proposal.key)):
            return []
        earlier = [
            each.proposal_id
            for each in self._arrivals.get(key.first, [])
            if each.key.memory == key.memory and each.key.number < key.number
        ]
        waiting = Proposal.objects.filter(
            pk__in=earlier, state=State.PENDING, token=self.actor.token_id, current__number=1
        )
        return list(waiting.values_list("pk", flat=True))


def as_first_recorded(records: Sequence[Record], *, actor: Actor) -> list[Record]:
    """Undo what an export did to this project's own episodes, so that each has its stored digest again.

    An export uses the id where there was no key, fills in the time, and drops the receipt.
    """
    own = (each.body for each in records if isinstance(each.body, EpisodeIn) and not each.external_key)
    keys = [each.key for each in own if each.key and each.occurred_at]
    ids = [key for key in keys if key.startswith("ep_")]
    named = Q(project=actor.project, pk__in=ids) | Q(project=actor.project, key__in=keys)
    stored = {row.label: row for row in Episode.objects.filter(named).only("key", "receipt", "digest")}
    return [
        replace(each, body=_restored(each.body, stored[each.body.key]))
        if isinstance(each.body, EpisodeIn) and each.body.key in stored
        else each
        for each in records
    ]


def _restored(episode: EpisodeIn, stored: Episode) -> EpisodeIn:
    if episode.digest == stored.digest:
        return episode
    fields = _fields_set(episode) | {"key": stored.key, "receipt": episode.receipt or stored.receipt}
    candidates = (type(episode).read(fields | {"occurred_at": at}) for at in (episode.occurred_at, None))
    return next((each for each in candidates if each.digest == stored.digest), episode)


def _fields_set(body: EpisodeIn | ProposalIn) -> dict[str, Any]:
    return {name: getattr(body, name) for name in body.model_fields_set}
