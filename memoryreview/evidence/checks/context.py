"""All that a check may look at. Plain values, so that a check needs no database to run or to test."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from memoryreview.lib import limits
from memoryreview.lib.text.conversation import Turn
from memoryreview.models.content import PROSE, Content
from memoryreview.vocabulary import Op, Outcome, Stance


@dataclass(frozen=True)
class Evidence:
    """A source episode."""

    id: str
    family: str
    task: str = ""
    subject: str | None = None
    stance: str = Stance.SUPPORTS
    quote: str | None = None
    outcome: str = Outcome.UNKNOWN
    turns: tuple[Turn, ...] = ()
    # Its feedback, expected answer and metadata.
    notes: str = ""
    # The texts of the memories that its receipt says it was served.
    served: tuple[str, ...] = ()
    # It came along from a target, rather than being new with this proposal.
    inherited: bool = False
    # The sources were too large to read them all, and this one's turns were not. Absence proves nothing.
    unread: bool = False
    # Set where it only stands in for an episode.
    origin: str | None = None

    @cached_property
    def text(self) -> str:
        said = (f"{turn.tool} {turn.text}" if turn.tool else turn.text for turn in self.turns)
        return "\n".join([self.task, *said, self.notes])


@dataclass(frozen=True)
class Target:
    memory: str
    version: int
    content: Content
    # The versions before it, oldest first, with their numbers. Reverted ones are left out.
    earlier: tuple[tuple[int, Content], ...] = ()
    # How many times in a row its text has changed with no new source episode.
    rewrites: int = 0


@dataclass(frozen=True)
class Neighbour:
    """Something near the proposal's words, for the same subject: a candidate, not yet a match."""

    content: Content
    memory: tuple[str, int] | None = None
    proposal: str | None = None
    # For what was turned down: "rejected", "reverted" or "retired", and the reason given.
    fate: str | None = None
    reason: str | None = None


@dataclass(frozen=True)
class CheckContext:
    content: Content
    family: str
    now: datetime
    subject: str | None = None
    op: str = Op.ADD
    rationale: str | None = None
    sources: tuple[Evidence, ...] = ()
    # Sources that were erased or pruned. They are not among the above.
    erased: tuple[str, ...] = ()
    targets: tuple[Target, ...] = ()
    # Closest first, and never a target.
    served: tuple[Neighbour, ...] = ()
    pending: tuple[Neighbour, ...] = ()
    turned_down: tuple[Neighbour, ...] = ()
    # The memories that this one would be served among, without its targets.
    shelf_size: int = 0
    shelf_tokens: int = 0
    budget_tokens: int = limits.DEFAULT_BUDGET_TOKENS

    @cached_property
    def prose(self) -> dict[str, str]:
        """The fields that agents would read, by name. Empty ones are left out."""
        return {name: text for name in PROSE if (text := getattr(self.content, name))}

    @cached_property
    def supporting(self) -> tuple[Evidence, ...]:
        return tuple(source for source in self.sources if source.stance == Stance.SUPPORTS)
