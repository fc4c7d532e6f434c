"""A span, cut down to what an episode needs."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, Literal

from pydantic import TypeAdapter

from memoryreview.ingest.formats.values import is_empty
from memoryreview.lib.errors import Invalid
from memoryreview.lib.text.conversation import Turn
from memoryreview.schemas.fields import parse_time

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# A wrapper is any other span: an agent, a chain, or an HTTP request.
Kind = Literal["model", "tool", "retrieval", "wrapper"]

# For each field of an episode, the attributes that give it, the surest first.
LABELS = {
    "family": ("memoryreview.family",),
    "subject": (
        *("memoryreview.subject", "user.id", "enduser.id", "langfuse.user.id"),
        *("traceloop.association.properties.user_id", "ai.telemetry.metadata.userId"),
    ),
    "session": (
        *("memoryreview.session", "session.id", "gen_ai.conversation.id", "langfuse.session.id"),
        *("traceloop.association.properties.session_id", "ai.telemetry.metadata.sessionId"),
        "langsmith.metadata.session_id",
    ),
    "receipt": ("memoryreview.receipt",),
    "outcome": ("memoryreview.outcome",),
    "score": ("memoryreview.score",),
}


@dataclass(slots=True)
class Span:
    trace_id: str
    id: str
    parent_id: str = ""
    # Its parent is in another process, which may never send anything here.
    remote_parent: bool = False
    name: str = ""
    start: datetime | None = None
    end: datetime | None = None
    kind: Kind = "wrapper"
    # Of a tool or a retrieval, these are the call and its result.
    asked: list[Turn] = field(default_factory=list)
    answered: list[Turn] = field(default_factory=list)
    model: str = ""
    error: str = ""
    service: str = ""
    # Those attributes that are in LABELS: its own, and its resource's.
    labels: dict[str, str] = field(default_factory=dict)
    resource_labels: dict[str, str] = field(default_factory=dict)
    # For the episode's metadata.
    details: dict[str, Any] = field(default_factory=dict)

    def packed(self) -> str:
        return _adapter().dump_json(self).decode()

    @staticmethod
    def unpack(text: str) -> "Span":
        return _adapter().validate_json(text)


def label(spans: list[Span], name: str) -> str | None:
    """From the first span that has it. A span's own attribute outranks a resource's."""
    holders = [*(span.labels for span in spans), *(span.resource_labels for span in spans)]
    return next((held[key] for key in LABELS[name] for held in holders if key in held), None)


@cache
def _adapter() -> TypeAdapter[Span]:
    return TypeAdapter(Span)


def span_time(value: Any) -> datetime | None:
    """From nanoseconds since 1970, where 0 means unset, or from RFC 3339."""
    if is_empty(value):
        return None
    try:
        if isinstance(value, int | float) or (isinstance(value, str) and value.isdecimal()):
            return _EPOCH + timedelta(microseconds=int(value) // 1000) if int(value) else None
        return parse_time(value)
    except (ValueError, OverflowError) as error:
        shown = str(value)[:40]
        raise Invalid(
            f"The time {shown!r} must be written like 2026-03-01T09:30:00Z, as it was exported."
        ) from error
