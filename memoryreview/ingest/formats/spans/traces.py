"""One trace as the fields of an episode."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from memoryreview.ingest.formats.spans.reconstruct import Weave
from memoryreview.ingest.formats.spans.span import Span, label
from memoryreview.lib.errors import Invalid
from memoryreview.lib.text.conversation import Turn
from memoryreview.vocabulary import Outcome

_OUTCOMES = {outcome.value: outcome for outcome in Outcome} | {
    "true": Outcome.SUCCESS,
    "false": Outcome.FAILURE,
}
_MOST_ERRORS = 20


class TraceReading:
    def __init__(self, spans: list[Span], earlier: Sequence[Turn] = ()) -> None:
        self._weave = weave = Weave(spans, list(earlier))
        # From the outside in, as the root speaks for the whole trace.
        self.spans = sorted(weave.spans, key=lambda span: len(list(weave.ancestors(span))))
        self.unused = len(spans) - len(weave.used)

    @cached_property
    def messages(self) -> list[dict[str, Any]]:
        """Empty where content was not captured: the bare names of tools are no conversation."""
        told = (span for span in self.spans if span.id in self._weave.used)
        has_content = any(turn.text for span in told for turn in (*span.asked, *span.answered))
        return self._weave.transcript.messages() if has_content else []

    @property
    def called_a_model(self) -> bool:
        return any(span.kind == "model" for span in self.spans)

    @property
    def task(self) -> str:
        return self._weave.task

    @property
    def service(self) -> str | None:
        """The agent's own, not that of a gateway in front of it. It is fit to name a family."""
        names = (span.service for span in (*self._weave.calls, *self.spans))
        return next((name.replace("/", "-") for name in names if name), None)

    def label(self, name: str) -> str | None:
        return label(self.spans, name)

    def own_label(self, name: str) -> str | None:
        """Only as a span states it for us, with no resource or standard attribute to fall back on."""
        return next(filter(None, (span.labels.get(f"memoryreview.{name}") for span in self.spans)), None)

    @property
    def outcome(self) -> Outcome | None:
        """Only as the agent states it. A span's status says whether code raised, not whether it did well."""
        return _OUTCOMES.get((self.label("outcome") or "").lower())

    @property
    def score(self) -> float | None:
        try:
            score = float(self.label("score") or "")
        except ValueError:
            return None
        return score if math.isfinite(score) else None

    def fields(self) -> dict[str, Any]:
        """Those of POST /episodes. The family is None unless a span names it."""
        if len({span.labels.get("memoryreview.subject") for span in self.spans} - {None}) > 1:
            raise Invalid("Its spans name different subjects. Start a trace for each.", field="subject")
        return {name: self.label(name) for name in ("family", "subject", "session", "receipt")} | {
            "key": self.spans[0].trace_id,
            "task": self.task or self.spans[0].name or None,
            "messages": self.messages,
            "outcome": self.outcome,
            "score": self.score,
            "occurred_at": min((span.start for span in self.spans if span.start), default=None),
            "metadata": {name: value for name, value in self._metadata().items() if value},
        }

    def _metadata(self) -> dict[str, Any]:
        root, in_order = self.spans[0], self._weave.spans
        ended = max((span.end for span in self.spans if span.end), default=None)
        errors = {span.error: f"{span.name}: {span.error}" for span in self.spans if span.error}
        unread = {"outcome": self.outcome is None, "score": self.score is None}
        return {
            "trace_id": root.trace_id,
            "name": root.name,
            "service": self.service,
            "models": list(dict.fromkeys(span.model for span in self._weave.calls if span.model)),
            "ended_at": ended and ended.isoformat(),
            "errors": list(errors.values())[:_MOST_ERRORS],
            "not_understood": {
                name: self.label(name) for name in unread if unread[name] and self.label(name)
            },
        } | {name: value for span in in_order for name, value in span.details.items()}
