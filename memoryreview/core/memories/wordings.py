"""The earlier wordings of a memory, which checks compare a rewrite with."""

from collections.abc import Iterator, Sequence
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from memoryreview.core.memories.queries import walk_back
from memoryreview.core.memories.reverts import reverted_numbers
from memoryreview.models import Content, Source, Version
from memoryreview.models.content import PROSE, WORDING
from memoryreview.vocabulary import Status

# So that a check costs the same however long the history is.
MOST_COMPARED = 15
_prose = attrgetter(*PROSE)


class Wording(NamedTuple):
    """The last of a run of versions with the same words. Its content has no sources."""

    version_id: str
    number: int
    content: Content


def earlier_wordings(version: Version) -> list[Wording]:
    """Return the latest wordings before this one, newest first, and then the memory's first.

    Reverted and retired versions are left out.
    """
    reverted = reverted_numbers(version.memory)
    served = version.memory.versions.filter(text__isnull=False).exclude(status=Status.RETIRED)

    def wordings(before: int, newer: Version | Content) -> Iterator[Wording]:
        for row in walk_back(served, before, "id", *WORDING):
            if row.number not in reverted and _prose(row) != _prose(newer):
                newer = Content(**{name: getattr(row, name) for name in WORDING})
                yield Wording(row.id, row.number, newer)

    found = list(islice(wordings(version.number, version), MOST_COMPARED))
    if len(found) == MOST_COMPARED:
        found += wordings(2, found[-1].content)
    return found


def rewrites_without_evidence(version: Version, earlier: Sequence[Wording]) -> int:
    """Count the latest changes of text in a row that cited no new episode, among the latest wordings."""
    count, text, cited = 0, version.text, {source.episode_id for source in version.content.sources}
    for older in earlier[:MOST_COMPARED]:
        before = set(Source.objects.filter(version=older.version_id).values_list("episode", flat=True))
        if not cited <= before:
            break
        count, text, cited = count + (older.content.text != text), older.content.text, before
    return count
