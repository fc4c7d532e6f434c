"""The types that every strategy reads and returns. A strategy needs no database."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Protocol

from memoryreview.learning.model_calls import AnswerT
from memoryreview.lib.text.conversation import Turn
from memoryreview.models import Content
from memoryreview.vocabulary import Op


@dataclass(frozen=True)
class Line:
    """One step of an episode. A model cites it by its id, so a quote can never be made up."""

    id: str
    episode: str
    speaker: str
    text: str


@dataclass(frozen=True)
class ShownEpisode:
    """An episode, shortened to fit the prompt."""

    id: str
    label: str
    outcome: str
    score: float | None
    at: datetime
    task_digest: str | None
    lines: tuple[Line, ...]
    shortened: bool
    # The full turns, for strategies that work without a model.
    turns: tuple[Turn, ...]


@dataclass(frozen=True)
class ShownMemory:
    """A served memory, with the label by which the model names it."""

    id: str
    label: str
    version: int
    content: Content
    at: datetime
    # When its newest source happened.
    evidence_at: datetime


@dataclass(frozen=True)
class StrategyContext:
    """Everything that a strategy is shown in one step of a run."""

    family: str
    description: str | None
    subject: str | None
    # The strategy must consolidate, whatever it thinks of the evidence.
    forced: bool
    now: datetime
    episodes: tuple[ShownEpisode, ...]
    memories: tuple[ShownMemory, ...]
    # How many memories did not fit. They are never retired for being absent from a rewrite.
    memories_left_out: int = 0
    # The agent's system prompt, if there was room for it.
    instructions: str = ""
    pending: tuple[str, ...] = ()
    # Each text with the reason given.
    rejected: tuple[tuple[str, str], ...] = ()

    @cached_property
    def lines(self) -> dict[str, Line]:
        return {line.id: line for episode in self.episodes for line in episode.lines if line.id}

    @cached_property
    def by_label(self) -> dict[str, ShownMemory]:
        return {memory.label: memory for memory in self.memories}

    @property
    def choices(self) -> dict[str, list[str]]:
        """The ids that the model may name in its answer."""
        return {
            "lines": list(self.lines),
            "episodes": [episode.label for episode in self.episodes],
            "memories": list(self.by_label) or ["none"],
        }


@dataclass(frozen=True)
class ProposalDraft:
    """A proposal that a strategy wants. It is filed only if its evidence and targets were really shown."""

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
    # One sentence for each suggestion that the strategy itself discarded.
    dropped: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Backlog:
    """What has arrived for one family and subject since its last run."""

    episodes: int
    tokens: int
    sessions: int
    waited: timedelta


class Ask(Protocol):
    """Calls the model, and returns its answer parsed as `answer_type`."""

    def __call__(self, system: str, prompt: str, answer_type: type[AnswerT]) -> AnswerT: ...


@dataclass(frozen=True)
class Strategy:
    name: str
    title: str
    summary: str
    # None for `failures`, which has steps of its own in `learning.failures`.
    run: Callable[[StrategyContext, Ask], Result] | None
    # The fallback for when no model is configured.
    without_model: Callable[[StrategyContext], Result] | None = None
    # Whether a run is due, when the family's trigger is "strategy".
    due: Callable[[Backlog], bool] = lambda backlog: backlog.episodes >= 10
    # Its own batch size under the schedule "stream", if it has one.
    batch: int | None = None
    successes_only: bool = False
    # True if it rereads earlier episodes beside the new ones.
    looks_back: bool = False
    # True if it records what was said rather than how to do a task. No episode is then held back.
    keeps_facts: bool = False
