"""What a check is, and what it reports."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from memoryreview.lib import limits
from memoryreview.lib.text.conversation import Turn
from memoryreview.models.content import PROSE, Content
from memoryreview.vocabulary import Kind, Op, Outcome, Severity, Stance

# The kinds that say how to do a task, rather than what is true of someone.
RULE_KINDS = (Kind.LESSON, Kind.WORKFLOW)


@dataclass(frozen=True)
class SourceEpisode:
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
    sources: tuple[SourceEpisode, ...] = ()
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
    def supporting(self) -> tuple[SourceEpisode, ...]:
        return tuple(source for source in self.sources if source.stance == Stance.SUPPORTS)


class Span(NamedTuple):
    """Some words in one of the fields `text`, `applies_when`, `not_when` or `invalid_if`."""

    field: str
    start: int
    end: int


@dataclass(frozen=True)
class SuggestedFix:
    """One step that puts the fault right: a button's label, and the edits that it makes."""

    label: str
    # As in PATCH /proposals/{id}, and as plain JSON.
    edits: dict[str, Any]


@dataclass(frozen=True)
class Finding:
    severity: Severity
    # One sentence for a reviewer. It may quote episodes and memories, so an agent never gets it.
    message: str
    spans: tuple[Span, ...] = ()
    episodes: tuple[str, ...] = ()
    # The other memory, as id and version, or the other proposal, that it is about.
    memory: tuple[str, int] | None = None
    proposal: str | None = None
    mend: SuggestedFix | None = None


@dataclass(frozen=True)
class Check:
    name: str
    title: str
    # What is wrong, in words that give nothing away: all that the proposer is told.
    summary: str
    # Why it matters, for the reviewer.
    why: str
    run: Callable[[CheckContext], Iterable[Finding]] = field(repr=False)
    can_block: bool = False
    # A retirement serves no text, so most checks have nothing to say about one.
    on_retirement: bool = False


def is_rule(material: CheckContext) -> bool:
    return material.content.kind in RULE_KINDS
