"""A span, cut down to what an episode needs."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, Literal

from pydantic import TypeAdapter

from memoryreview.ingest.formats.spans.labels import meaning_of
from memoryreview.ingest.formats.values import is_empty
from memoryreview.lib.errors import Invalid
from memoryreview.lib.text.conversation import Turn
from memoryreview.schemas.fields import parse_time

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# The id of a span that stands for the trace itself, which Langfuse records apart from the spans in it.
WHOLE_TRACE = "trace"

# A wrapper is any other span: an agent, a chain, or an HTTP request.
Kind = Literal["model", "tool", "retrieval", "wrapper"]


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
    # The input and output. For a tool or a retrieval, these are the call and its result.
    asked: list[Turn] = field(default_factory=list)
    answered: list[Turn] = field(default_factory=list)
    # The definitions of the tools that a model was offered.
    tools: list[dict[str, Any]] = field(default_factory=list)
    model: str = ""
    error: str = ""
    service: str = ""
    # The span's and its resource's attributes that give a label, such as the subject.
    labels: dict[str, str] = field(default_factory=dict)
    resource_labels: dict[str, str] = field(default_factory=dict)
    # Why some of its content is missing, if it is. The words follow "It is incomplete, because".
    incomplete: str = ""
    # Some of its input messages are missing, so the last one may not be the request.
    input_is_cut: bool = False
    # For the episode's metadata.
    details: dict[str, Any] = field(default_factory=dict)

    def to_json(self) -> str:
        return _adapter().dump_json(self).decode()

    @staticmethod
    def from_json(text: str) -> "Span":
        return _adapter().validate_json(text)


def label(spans: list[Span], name: str) -> str | None:
    """Return a label from the first span that has it. Span attributes win over resource attributes."""
    label_sets = [*(span.labels for span in spans), *(span.resource_labels for span in spans)]
    found = (
        (meaning.rank, value)
        for labels in label_sets
        for key, value in labels.items()
        if (meaning := meaning_of(key)) and meaning.label == name
    )
    return min(found, key=lambda each: each[0], default=(0, None))[1]


@cache
def _adapter() -> TypeAdapter[Span]:
    return TypeAdapter(Span)


def span_time(value: Any) -> datetime | None:
    """Parse RFC 3339, or nanoseconds since 1970, where 0 means unset."""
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
