"""Where a version came from: blame for each line, and lineage across merges."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby

from memoryreview.models import Memory, Proposal, Version
from memoryreview.models.content import PROSE
from memoryreview.vocabulary import Op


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


class Ancestry:
    """Walks back through versions, loading each memory's history only once."""

    def __init__(self) -> None:
        self._versions = cache(self._load)
        self.parents = cache(self._parents)
        self._lines = cache(lambda version, field: frozenset(map(str.strip, lines_of(version, field))))

    def blame(self, version: Version) -> Iterator[Blamed]:
        for field in PROSE:
            numbered = enumerate(lines_of(version, field), 1)
            for origin, run in groupby(self._origins(version, field, numbered), key=lambda each: each[0]):
                _, numbers, lines = zip(*run, strict=True)
                added = self.added_evidence(origin)
                kept = [source.episode_id for source in origin.content.sources]
                yield Blamed(field, numbers[0], list(lines), origin, added or kept, bool(added))

    def _origins(
        self, version: Version, field: str, numbered: Iterator[tuple[int, str]]
    ) -> Iterator[tuple[Version, int, str]]:
        origin = version
        for number, line in numbered:
            # A blank line goes with the one above it.
            if line.strip():
                origin = self._earliest(version, partial(self._has_line, field, line.strip()))
            yield origin, number, line

    def _has_line(self, field: str, line: str, version: Version) -> bool:
        return line in self._lines(version, field)

    def wording_origin(self, version: Version) -> Version:
        """Return the first version with exactly this text. A revert or reaffirmation repeats it."""
        return self._earliest(
            version, lambda each: all(getattr(each, f) == getattr(version, f) for f in PROSE)
        )

    def added_evidence(self, version: Version) -> list[str]:
        before = {source.episode_id for parent in self.parents(version) for source in parent.content.sources}
        return [source.episode_id for source in version.content.sources if source.episode_id not in before]

    def _earliest(self, version: Version, holds: Callable[[Version], bool]) -> Version:
        while parent := next(filter(holds, self.parents(version)), None):
            version = parent
        return version

    def _parents(self, version: Version) -> list[Version]:
        """Return the version that this one restores, the one before it, or a merge's targets."""
        if earlier := version.restores or version.number - 1:
            return [self._versions(version.memory_id)[earlier]]
        revision = version.decision.revision
        targets = revision.target_versions if revision else []
        return [self._versions(target.memory_id)[target.number] for target in targets]

    def _load(self, memory_id: str) -> dict[int, Version]:
        versions = Version.objects.filter(memory=memory_id).select_related("decision")
        return {version.number: version for version in versions.prefetch_related("sources")}


def lines_of(version: Version, field: str) -> list[str]:
    return (getattr(version, field) or "").splitlines()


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
