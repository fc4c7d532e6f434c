"""Where a version came from: blame for each line, and lineage across merges."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from memoryreview.models import Memory, Proposal, Source, Version
from memoryreview.models.content import PROSE
from memoryreview.vocabulary import Op

_PAGE = 100
_prose = attrgetter(*PROSE)


@dataclass(frozen=True)
class Blamed:
    """Consecutive lines of one field that one version introduced."""

    field: str
    first_line: int
    lines: list[str]
    version: Version
    # The sources that this version added or, if it added none, those that it kept.
    episodes: list[str]
    new_evidence: bool


class _Step(NamedTuple):
    """As much of a version as it takes to follow a line through it."""

    memory_id: str
    number: int
    restores: int | None
    # The fields of `PROSE`.
    prose: tuple[str | None, ...]

    @classmethod
    def of(cls, memory_id: str, row: Any) -> "_Step":
        return cls(memory_id, row.number, row.restores, _prose(row))


class Ancestry:
    """Walks back through versions. It reads only their words, and only as far back as those go."""

    def __init__(self) -> None:
        self._steps: dict[tuple[str, int], _Step] = {}
        self._version = cache(_load_version)
        self._cited = cache(_load_cited)
        self._merged = cache(self._merge_targets)

    def blame(self, version: Version) -> Iterator[Blamed]:
        start = _Step.of(version.memory_id, version)
        for position, field in enumerate(PROSE):
            for origin, run in groupby(self._origins(start, position), key=lambda each: each[0]):
                _, numbers, lines = zip(*run, strict=True)
                kept = self._cited(origin.memory_id, origin.number)
                before = {
                    pk for each in self._parents(origin) for pk in self._cited(each.memory_id, each.number)
                }
                added = [pk for pk in kept if pk not in before]
                first = self._version(origin.memory_id, origin.number)
                yield Blamed(field, numbers[0], list(lines), first, added or kept, bool(added))

    def wording_origin(self, version: Version) -> Version:
        """Return the first version with exactly this text. A revert or reaffirmation repeats it."""
        step = start = _Step.of(version.memory_id, version)
        while parent := next((each for each in self._parents(step) if each.prose == start.prose), None):
            step = parent
        return version if step is start else self._version(step.memory_id, step.number)

    def _origins(self, start: _Step, position: int) -> Iterator[tuple[_Step, int, str]]:
        """Yield each line of one field, after the version that introduced it and its number."""
        origins: dict[str, _Step] = {}
        # All the lines go back together. Each follows the first parent that has it.
        waiting = [(start, _distinct_lines(start, position))]
        while waiting:
            step, lines = waiting.pop()
            for parent in self._parents(step) if lines else ():
                if inherited := lines & _distinct_lines(parent, position):
                    waiting.append((parent, inherited))
                    lines -= inherited
            origins |= dict.fromkeys(lines, step)
        origin = start
        for number, line in enumerate((start.prose[position] or "").splitlines(), 1):
            # A blank line goes with the one above it.
            origin = origins.get(line.strip(), origin)
            yield origin, number, line

    def _parents(self, step: _Step) -> list[_Step]:
        """Return the version that this one restores, the one before it, or a merge's targets."""
        if earlier := step.restores or step.number - 1:
            return [self._step(step.memory_id, earlier)]
        return self._merged(step.memory_id)

    def _merge_targets(self, memory_id: str) -> list[_Step]:
        revision = self._version(memory_id, 1).decision.revision
        return [_Step.of(target.memory_id, target) for target in revision.target_versions] if revision else []

    def _step(self, memory_id: str, number: int) -> _Step:
        if (memory_id, number) not in self._steps:
            page = Version.objects.filter(memory=memory_id, number__range=(number - _PAGE + 1, number))
            for row in page.values_list("number", "restores", *PROSE, named=True):
                self._steps[memory_id, row.number] = _Step.of(memory_id, row)
        return self._steps[memory_id, number]


def _distinct_lines(step: _Step, position: int) -> set[str]:
    return set(map(str.strip, (step.prose[position] or "").splitlines())) - {""}


def _load_version(memory_id: str, number: int) -> Version:
    return Version.objects.select_related("decision").get(memory=memory_id, number=number)


def _load_cited(memory_id: str, number: int) -> list[str]:
    sources = Source.objects.filter(version__memory=memory_id, version__number=number)
    return list(sources.values_list("episode", flat=True))


@dataclass(frozen=True)
class Branch:
    memory: Memory
    branches: list["Branch"]


def merged_from(memory: Memory, depth: int = 20) -> list[Branch]:
    """Return the tree of memories that were merged to make this one."""
    decision = memory.versions.select_related("decision__revision").get(number=1).decision
    targets = decision.revision.target_versions if decision.revision and depth else []
    return [Branch(target.memory, merged_from(target.memory, depth - 1)) for target in targets]


def merged_into(memory: Memory) -> list[Memory]:
    """Return the chain of memories that this one was merged into, nearest first."""
    chain: list[Memory] = []
    merges = Proposal.objects.filter(op=Op.MERGE, memory__isnull=False).select_related("memory__current")
    while (
        merge := merges.filter(current__targets__version__memory=memory).order_by("seq").last()
    ) and merge.memory:
        chain.append(memory := merge.memory)
    return chain
