"""All that a strategy is given, and all that it gives back. Plain values: a strategy needs no database."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Protocol, TypeVar

from pydantic import BaseModel

from memoryreview.lib.text.conversation import Turn
from memoryreview.models import Content
from memoryreview.vocabulary import Op

Shape = TypeVar("Shape", bound=BaseModel)


@dataclass(frozen=True)
class Line:
    """One step of an episode. A model cites it by its id, so a quote can never be made up."""

    id: str
    episode: str
    speaker: str
    text: str


@dataclass(frozen=True)
class Shown:
    """An episode, as far as it fits."""

    id: str
    label: str
    outcome: str
    score: float | None
    at: datetime
    task_digest: str | None
    lines: tuple[Line, ...]
    shortened: bool
    # Whole, for the strategies that work by rules.
    turns: tuple[Turn, ...]


@dataclass(frozen=True)
class Known:
    """A memory that is being served."""

    id: str
    label: str
    version: int
    content: Content
    at: datetime
    # When its newest source happened.
    evidence_at: datetime


@dataclass(frozen=True)
class Brief:
    family: str
    description: str | None
    subject: str | None
    # The strategy must consolidate, whatever it thinks of the evidence.
    forced: bool
    now: datetime
    episodes: tuple[Shown, ...]
    memories: tuple[Known, ...]
    # Those that did not fit. They are never retired for being absent from a rewrite.
    memories_left_out: int = 0
    pending: tuple[str, ...] = ()
    # Each text with the reason given.
    rejected: tuple[tuple[str, str], ...] = ()

    @cached_property
    def lines(self) -> dict[str, Line]:
        return {line.id: line for episode in self.episodes for line in episode.lines if line.id}

    @cached_property
    def by_label(self) -> dict[str, Known]:
        return {memory.label: memory for memory in self.memories}


@dataclass(frozen=True)
class ProposalDraft:
    """A proposal to be. It is filed only if its evidence and targets were really shown."""

    text: str | None
    applies_when: str | None = None
    confidence: float | None = None
    evidence: tuple[str, ...] = ()
    # Labels of memories: one for an update, several for a merge.
    targets: tuple[str, ...] = ()
    kind: str | None = None
    not_when: str | None = None
    invalid_if: str | None = None
    expires_at: datetime | None = None
    rationale: str | None = None

    @property
    def op(self) -> Op:
        if self.text is None:
            return Op.RETIRE
        return (Op.ADD, Op.UPDATE, Op.MERGE)[min(len(self.targets), 2)]


@dataclass
class Result:
    drafts: list[ProposalDraft] = field(default_factory=list)
    # Labels of episodes to archive. Every other is retained, or consolidated if a proposal cites it.
    archive: set[str] = field(default_factory=set)
    why: dict[str, str] = field(default_factory=dict)
    # What the strategy itself turned down, each in a sentence.
    dropped: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Backlog:
    """What has arrived for one family and subject since its last run."""

    episodes: int
    tokens: int
    sessions: int
    waited: timedelta


class Failed(Exception):
    """An answer that cannot be used. The run ends visibly, and nothing is proposed from it."""


class Ask(Protocol):
    def __call__(self, system: str, prompt: str, shape: type[Shape]) -> Shape: ...


@dataclass(frozen=True)
class Strategy:
    name: str
    title: str
    summary: str
    run: Callable[[Brief, Ask], Result]
    # What it can do with no model.
    by_rules: Callable[[Brief], Result] | None = None
    # Its own rhythm, for the trigger "strategy".
    due: Callable[[Backlog], bool] = lambda backlog: backlog.episodes >= 10
    # The size of a batch in a stream, if it has its own.
    batch: int | None = None
    successes_only: bool = False
    # It reads earlier episodes again, beside the new ones.
    looks_back: bool = False
    # It records what was said rather than how to do a task. So it must read everything, and has no exam.
    keeps_facts: bool = False
