"""What an erasure would do. The preview and the erasure itself use the same plan."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from memoryreview.erasure.copies import ReplayCopies
from memoryreview.lib.text.cleaning import digest
from memoryreview.models import (
    Case,
    Comment,
    Decision,
    Episode,
    Memory,
    Proposal,
    Revision,
    Sealed,
    Source,
    Version,
)

SUBJECT = "subject"
_COUNTED: dict[str, type[Sealed]] = {
    "episodes": Episode,
    "memories": Memory,
    "versions": Version,
    "proposals": Proposal,
    "revisions": Revision,
    "quotes": Source,
    "comments": Comment,
    "reasons": Decision,
    "cases": Case,
}


@dataclass
class Plan:
    # The id that the audit log records. The log must never hold a subject's name.
    target: str = SUBJECT
    # The rows that become tombstones.
    rows: defaultdict[type[Sealed], set[Any]] = field(default_factory=lambda: defaultdict(set))
    # Every memory and proposal that is erased, or that drew on something erased.
    memories: dict[str, Memory] = field(default_factory=dict)
    proposals: dict[str, Proposal] = field(default_factory=dict)
    retired: list[Memory] = field(default_factory=list)
    flagged: list[Memory] = field(default_factory=list)
    withdrawn: list[Proposal] = field(default_factory=list)
    warned: list[Proposal] = field(default_factory=list)
    # Rows that are kept although they name the subject or repeat erased text.
    mentions: defaultdict[type[Sealed], set[Any]] = field(default_factory=lambda: defaultdict(set))
    # Proposals whose findings may quote erased text.
    findings: set[str] = field(default_factory=set)
    copies: ReplayCopies = field(default_factory=lambda: ReplayCopies(set(), set(), set()))
    # Consolidation steps that quote erased text.
    steps: set[int] = field(default_factory=set)
    # The ids of the episodes whose diagnosis may quote erased text.
    diagnoses: set[str] = field(default_factory=set)
    notes: set[str] = field(default_factory=set)
    uploads: set[str] = field(default_factory=set)
    # Imported traces that are not episodes yet.
    staged: set[str] = field(default_factory=set)
    # How many of the erased episodes were on hold.
    held: int = 0

    def add(self, rows: Iterable[Sealed]) -> None:
        for row in rows:
            if not row.erased:
                self.rows[type(row)].add(row.pk)

    def erases(self, row: Sealed) -> bool:
        return row.pk in self.rows[type(row)]

    @property
    def size(self) -> int:
        return sum(map(len, self.rows.values()))

    @property
    def empty(self) -> bool:
        return not (self.size or self.notes or self.uploads or self.staged)

    @property
    def mark(self) -> str:
        """A hash of the lessons and cases that would be lost. More episodes do not change it."""
        lost = [*self.rows[Version], *self.rows[Revision], *self.rows[Case]]
        return digest(sorted([*lost, *(row.pk for row in (*self.retired, *self.withdrawn))]))[:16]

    def counts(self) -> dict[str, int]:
        return {name: len(self.rows[model]) for name, model in _COUNTED.items()} | {
            "notes": len(self.notes),
            "uploads": len(self.uploads),
            "traces": len(self.staged),
            "prompts": len(self.copies.prompts) + len(self.steps),
            "diagnoses": len(self.diagnoses),
            "runs": len(self.copies.runs),
            "retired": len(self.retired),
            "withdrawn": len(self.withdrawn),
            "flagged": len(self.flagged) + len(self.warned),
        }
