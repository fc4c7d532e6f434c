"""The types that every check uses: the `CheckContext` that it reads and the `Finding` that it reports."""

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
    """An episode that the proposal cites."""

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
    # True if a target already cited it, so it is not new with this proposal.
    inherited: bool = False
    # True if its turns were not loaded because the sources were too large. Absence then proves nothing.
    unread: bool = False
    # For an unread one: its quote was looked for and is not there, or there was too much text to look.
    quote_missing: bool = False
    quote_unverified: bool = False
    # Set if this is a placeholder for an episode, such as an imported file.
    origin: str | None = None
    occurred_at: datetime | None = None

    @cached_property
    def text(self) -> str:
        return episode_text(self.task, self.turns, self.notes)


def episode_text(task: str, turns: Iterable[Turn], notes: str) -> str:
    """Return all of an episode's text."""
    said = (f"{turn.tool} {turn.text}" if turn.tool else turn.text for turn in turns)
    return "\n".join([task, *said, notes])


@dataclass(frozen=True)
class Target:
    """A memory version that the proposal would update, merge or retire."""

    memory: str
    version: int
    content: Content
    # Its first wording and its latest ones, oldest first, with their numbers. Reverted ones are left out.
    earlier: tuple[tuple[int, Content], ...] = ()
    # How many times in a row its text has changed with no new source episode.
    rewrites: int = 0


@dataclass(frozen=True)
class Neighbour:
    """A memory or proposal of the same subject with similar words. A check decides if it really matches."""

    content: Content
    memory: tuple[str, int] | None = None
    proposal: str | None = None
    # Only for a discarded one: "rejected", "reverted" or "retired", and the reason given.
    fate: str | None = None
    reason: str | None = None

    @property
    def description(self) -> str:
        """What a finding calls it."""
        if self.fate:
            return f"something that was {self.fate}"
        return "a served memory" if self.memory else "another proposal"


class Close(NamedTuple):
    neighbour: Neighbour
    # 1 for the same meaning, and 0 for none in common.
    closeness: float


@dataclass(frozen=True)
class ByMeaning:
    """What embeddings found. It is empty when they are off."""

    # The closest first.
    closest: tuple[Close, ...] = ()
    # Why they could not be used.
    failure: str | None = None


@dataclass(frozen=True)
class CheckContext:
    """Everything that a check may read. It holds plain values, so a check runs without a database."""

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
    # The most similar first, and never a target.
    served: tuple[Neighbour, ...] = ()
    pending: tuple[Neighbour, ...] = ()
    turned_down: tuple[Neighbour, ...] = ()
    meaning: ByMeaning = field(default_factory=ByMeaning)
    # The count and size of the memories that this one would be served among, without its targets.
    served_count: int = 0
    served_tokens: int = 0
    budget_tokens: int = limits.DEFAULT_BUDGET_TOKENS

    @cached_property
    def prose(self) -> dict[str, str]:
        """Return the non-empty text fields that agents would read, by name."""
        return {name: text for name in PROSE if (text := getattr(self.content, name))}

    @cached_property
    def supporting(self) -> tuple[SourceEpisode, ...]:
        return tuple(source for source in self.sources if source.stance == Stance.SUPPORTS)

    @cached_property
    def evidence_is_elsewhere(self) -> bool:
        """Return whether a source only stands for a file or another project, whose episodes are not here."""
        seen = {*self.erased, *(source.id for source in self.sources)}
        return any(citation.episode_id not in seen for citation in self.content.sources)


class Span(NamedTuple):
    """A range of characters in the field `text`, `applies_when`, `not_when` or `invalid_if`."""

    field: str
    start: int
    end: int


@dataclass(frozen=True)
class SuggestedFix:
    """A one-click fix: the label of its button, and the edits that it makes."""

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
    fix: SuggestedFix | None = None


@dataclass(frozen=True)
class Check:
    name: str
    title: str
    # A fixed sentence that quotes nothing. It is all that a proposing agent is told.
    summary: str
    # Why it matters, for the reviewer.
    why: str
    run: Callable[[CheckContext], Iterable[Finding]] = field(repr=False)
    can_block: bool = False
    # A retirement serves no text, so most checks have nothing to say about one.
    on_retirement: bool = False
    # It never blocks, whatever the policy, and is silent about a text that another check has pointed to.
    advisory: bool = False


def is_rule(context: CheckContext) -> bool:
    return context.content.kind in RULE_KINDS
