"""The optional fields of each call. They are the API's own: see docs/reference/api.md."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, TypedDict

Sources = Sequence[str | Mapping[str, Any]]


class Scope(TypedDict, total=False):
    subject: str | None
    session: str | None


class FolderScope(Scope, total=False):
    subject_only: bool


class RecallOptions(Scope, total=False):
    limit: int
    budget_tokens: float
    as_of: int | datetime
    profile: Mapping[str, Any]
    session_metadata: Mapping[str, Any]
    digest: bool
    examples: int
    episodes_only: bool
    two_stage: bool


class FeedbackFields(TypedDict, total=False):
    outcome: str
    score: float | None
    feedback: str | None


class EpisodeFields(Scope, FeedbackFields, total=False):
    key: str
    task: str
    # Dictionaries, or the SDKs' own message objects.
    messages: Sequence[Any]
    expected: Any
    receipt: str | None
    occurred_at: datetime
    metadata: Mapping[str, Any]


class Conditions(TypedDict, total=False):
    kind: str
    applies_when: str | None
    not_when: str | None
    invalid_if: str | None
    confidence: float | None
    rationale: str | None
    sources: Sources


class ProposalFields(Scope, Conditions, total=False):
    key: str
    op: str
    every_family: bool
    path: str | None
    targets: Sequence[Mapping[str, Any]]
    expires_at: datetime | None
    review_by: datetime | None


class NoteFields(TypedDict, total=False):
    subject: str | None
    durable: bool
    kind: str
    applies_when: str | None
    every_family: bool


class DeletionFields(TypedDict, total=False):
    subject: str | None
    subject_only: bool
    version: int | None
    rationale: str | None


class FileFields(Conditions, total=False):
    subject: str | None
    subject_only: bool
    version: int | None
    rename_from: str | None
