"""The API's requests as values, so that the blocking client and the async one can share them.

Every request is safe to retry: a write either has an idempotency key, or has the same effect when repeated.
The TypedDicts list the optional fields, which are the API's own: see docs/reference/api.md.
"""

import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypedDict, TypeVar
from urllib.parse import quote

from .jsonable import fit_episode
from .messages import chat_messages
from .results import Episode, File, Memory, Note, Proposal, Recall, Run

T = TypeVar("T")
Fields = Mapping[str, Any]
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
    # Dictionaries, or the message objects of an SDK, LangChain or Pydantic AI.
    messages: Sequence[Any]
    tools: Sequence[Any]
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


@dataclass(frozen=True)
class Call(Generic[T]):
    method: str
    path: str
    fields: Fields
    # Turns the response's JSON into the result.
    read: Callable[[Any], T]


def recall(family: str, query: str, options: Fields) -> Call[Recall]:
    return Call("POST", "recall", {"family": family, "query": query, **options}, Recall.model_validate)


def route(task: str) -> Call[str | None]:
    return Call("POST", "route", {"task": task}, lambda answer: answer["family"])


def record(family: str, fields: Fields) -> Call[Episode]:
    return Call("POST", "episodes", {"family": family, **_with_chat_messages(fields)}, Episode.model_validate)


def _with_chat_messages(fields: Fields) -> Fields:
    messages = fields.get("messages")
    return {**fields, "messages": chat_messages(messages)} if isinstance(messages, list | tuple) else fields


def record_run(family: str, task: str, options: Fields, run: Run, *, fit: bool) -> Call[Episode]:
    results = {name: getattr(run, name) for name in ("messages", "outcome", "score", "feedback", "metadata")}
    # An older server has no such field.
    results |= {"tools": run.tools} if run.tools else {}
    scope = {name: options.get(name) for name in ("subject", "session")}
    fields = {"key": _idempotency_key(), "task": task, "receipt": run.recall.receipt, **scope, **results}
    return record(family, fit_episode(_with_chat_messages(fields)) if fit else fields)


def feedback(episode: str, fields: Fields) -> Call[Episode]:
    return Call("POST", f"episodes/{quote(episode, safe='')}/feedback", fields, Episode.model_validate)


def propose(family: str, text: str | None, fields: Fields) -> Call[Proposal]:
    body = {"key": _idempotency_key(), "family": family, "text": text, **fields}
    path, unused = ("proposals", "session") if body.get("sources") else ("claims", "sources")
    body.pop(unused, None)
    if path == "proposals" and body.pop("every_family", False):
        body["family"] = "*"
    return Call("POST", path, body, Proposal.model_validate)


def proposal(proposal_id: str) -> Call[Proposal]:
    return Call("GET", f"proposals/{quote(proposal_id, safe='')}", {}, Proposal.model_validate)


def note(family: str, text: str, session: str, fields: Fields) -> Call[Note]:
    return Call(
        "POST", "notes", {"family": family, "text": text, "session": session, **fields}, Note.model_validate
    )


def end_session(session: str, subject: str | None) -> Call[list[Proposal]]:
    def read(answer: Any) -> list[Proposal]:
        return [Proposal.model_validate(each) for each in answer["proposals"]]

    return Call("POST", "sessions/end", {"session": session, "subject": subject}, read)


def memories(
    family: str | None, subject: str | None, cursor: str | None
) -> Call[tuple[list[Memory], str | None]]:
    def read(answer: Any) -> tuple[list[Memory], str | None]:
        return [Memory.model_validate(each) for each in answer["items"] if each["text"]], answer["next"]

    return Call(
        "GET", "memories", {"family": family, "subject": subject, "cursor": cursor, "limit": 500}, read
    )


def files(family: str, scope: Fields) -> Call[list[File]]:
    return Call(
        "GET",
        "files",
        {"family": family, **scope},
        lambda answer: [*map(File.model_validate, answer["items"])],
    )


def write_file(family: str, path: str, text: str, session: str, fields: Fields) -> Call[Proposal | None]:
    return Call(
        "PUT",
        "files",
        {"family": family, "path": path, "text": text, "session": session, **fields},
        _read_pending_proposal,
    )


def delete_file(family: str, path: str, session: str, fields: Fields) -> Call[Proposal | None]:
    return Call(
        "POST",
        "files/delete",
        {"family": family, "path": path, "session": session, **fields},
        _read_pending_proposal,
    )


def _read_pending_proposal(answer: Any) -> Proposal | None:
    return Proposal.model_validate(answer["proposal"]) if answer["proposal"] else None


def _idempotency_key() -> str:
    return uuid.uuid4().hex
