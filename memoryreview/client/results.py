"""The objects that the client returns. A field that a newer server adds is kept as an attribute."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import BaseModel


class Result(BaseModel, extra="allow", frozen=True):
    pass


class Qualifiers(Result, frozen=True):
    kind: str
    applies_when: str | None
    not_when: str | None
    invalid_if: str | None
    confidence: float | None


class Memory(Qualifiers, frozen=True):
    id: str
    version: int
    status: str
    family: str
    subject: str | None
    text: str
    verdict: str
    expires_at: datetime | None


class Example(Result, frozen=True):
    id: str
    outcome: str
    text: str


class Note(Result, frozen=True):
    id: str
    text: str
    durable: bool
    reviewed: bool


class Recall(Result, frozen=True):
    prompt: str = ""
    memories: list[Memory] = []
    episodes: list[Example] = []
    notes: list[Note] = []
    omitted: int = 0
    seq: int = 0
    receipt: str | None = None
    # False when the server was down, and `fail_open` gave this empty result.
    available: bool = True


class Episode(Result, frozen=True):
    id: str
    outcome: str


class Finding(Result, frozen=True):
    check: str
    severity: str
    message: str


class Proposal(Qualifiers, frozen=True):
    id: str
    state: str
    revision: int
    # None for an agent's token once the proposal is decided.
    text: str | None
    findings: list[Finding]
    comments: list[dict[str, Any]]
    replay: dict[str, Any] | None
    decision: dict[str, Any] | None
    memory: str | None


class File(Qualifiers, frozen=True):
    path: str
    state: str
    text: str
    updated_at: datetime
    memory: str | None
    version: int | None
    status: str | None
    family: str | None
    subject: str | None
    proposal: str | None


@dataclass
class Run:
    """One attempt at a task. Fill it in as you go: it is recorded when its block ends."""

    recall: Recall
    messages: list[Any] = field(default_factory=list)
    outcome: str = "unknown"
    score: float | None = None
    feedback: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    # Set once it has been recorded.
    id: str | None = None
    # The definitions of the agent's tools, as it sends them to its model.
    tools: list[Any] = field(default_factory=list)

    @property
    def prompt(self) -> str:
        return self.recall.prompt
