"""What a check is, and what it reports."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from memoryreview.evidence.checks.context import CheckContext
from memoryreview.vocabulary import Severity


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
