"""Chooses the spans that tell a trace's conversation, and reads them in order."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from memoryreview.ingest.formats.spans.messages import DATA
from memoryreview.ingest.formats.spans.span import Span, label
from memoryreview.ingest.formats.spans.transcript import Transcript
from memoryreview.lib.errors import Invalid
from memoryreview.lib.text.conversation import Turn
from memoryreview.vocabulary import Outcome

_NO_TIME = datetime.min.replace(tzinfo=UTC)
# It also ends the walk where parents form a loop.
_DEEPEST = 100

_OUTCOMES = {outcome.value: outcome for outcome in Outcome} | {
    "true": Outcome.SUCCESS,
    "false": Outcome.FAILURE,
}
_MOST_ERRORS = 20


class Weave:
    def __init__(self, spans: list[Span], earlier: list[Turn]) -> None:
        """`earlier` is what has been recorded of this trace already."""
        self._by_id = {span.id: span for span in spans}
        self.spans = sorted(
            spans, key=lambda span: (span.start or _NO_TIME, span.end or _NO_TIME, len(span.asked))
        )
        self.transcript = Transcript(earlier)
        # The ids of the spans that had a part in it.
        self.used: set[str] = set()
        self.calls = self._model_calls()
        self.task = self._open(continuing=bool(earlier))
        self._read()
        self._close()

    def ancestors(self, span: Span) -> Iterator[Span]:
        for _ in range(_DEEPEST):
            if span.parent_id not in self._by_id:
                return
            yield (span := self._by_id[span.parent_id])

    def _model_calls(self) -> list[Span]:
        """The innermost, as each layer of a framework may trace the same call. Failing any, the outermost."""
        telling = [span for span in self.spans if span.asked or span.answered]
        calls = [span for span in telling if span.kind == "model"]
        outer = {above.id for span in calls if span.answered for above in self.ancestors(span)}
        if inner := [span for span in calls if span.id not in outer] or calls:
            return inner
        wrappers = {span.id: span for span in telling if span.kind == "wrapper"}
        return [
            span for span in wrappers.values() if not any(up.id in wrappers for up in self.ancestors(span))
        ]

    def _frames(self, call: Span) -> list[Span]:
        """What the call ran within, from the outside in. A tool's input is not the user's."""
        return [span for span in self.ancestors(call) if span.kind in ("wrapper", "model")][::-1]

    def _open(self, *, continuing: bool) -> str:
        """Puts the request first, before whatever was looked up for it, and returns it."""
        if not self.calls:
            return ""
        call = self.calls[0]
        frame = next((span for span in self._frames(call) if _request(span.asked)), call)
        asked = _spoken(call.asked, "user")
        task = _request(frame.asked) or _request(asked)
        if frame is not call:
            self.used.add(frame.id)
            is_passed_on = any(turn.text.strip() == task.strip() for turn in asked)
            system = _system(asked) or _system(frame.asked)
            rest = asked if is_passed_on else frame.asked
            asked = system + [turn for turn in rest if turn not in system]
        if not continuing:
            self.transcript.hear(asked, [])
        return task

    def _read(self) -> None:
        calls = {span.id for span in self.calls}
        for span in self.spans:
            if span.id in calls and span.kind == "model":
                self.transcript.hear(_spoken(span.asked, "user"), _spoken(span.answered, "assistant"))
            elif span.id in calls:
                self._read_wrapper(span)
            elif span.kind in ("tool", "retrieval") and not self._is_inner_layer(span):
                result = span.answered[0].text if span.answered else span.error and f"Error: {span.error}"
                self.transcript.run(span.asked[0], result if span.answered or result else None)
            elif span.kind == "wrapper" and span.answered and self.transcript.awaits(span.name):
                # A traced function that has the name of the tool which the model has just called.
                call = Turn("assistant", _text(span.asked), "call", span.name)
                self.transcript.run(call, _text(span.answered))
            else:
                continue
            self.used.add(span.id)

    def _read_wrapper(self, span: Span) -> None:
        """Its last words come after its tools have run, so for the last one they are left to `_close`."""
        answered = _spoken(span.answered, "assistant")
        later = span is self.calls[-1] and _reply(answered)
        answered = answered[:-1] if later else answered
        # An agent's output is often its whole state, which begins with its input.
        whole = any(turn.speaker == "user" for turn in answered)
        self.transcript.hear(answered if whole else _spoken(span.asked, "user"), [] if whole else answered)

    def _is_inner_layer(self, span: Span) -> bool:
        """The same use of a tool traced again further down, or a lookup that a tool made."""
        above = next((up for up in self.ancestors(span) if up.kind != "wrapper"), None)
        if above is None or above.kind == "model":
            return False
        return span.kind == "retrieval" or above.asked[0].tool == span.asked[0].tool

    def _close(self) -> None:
        """What the agent finally answered, if no model said it in those words."""
        if not self.calls:
            return
        last = self.calls[-1]
        frame = next((span for span in self._frames(last) if _reply(span.answered)), last)
        reply = _reply(_spoken(frame.answered, "assistant"))
        if reply and not self.transcript.has_said(reply):
            self.transcript.hear([], [Turn("assistant", reply)])
            self.used.add(frame.id)


def _request(turns: list[Turn]) -> str:
    """The last one: those before it are the history of earlier traces."""
    return next((turn.text for turn in reversed(turns) if turn.speaker == "user"), "")


def _reply(turns: list[Turn]) -> str:
    return turns[-1].text if turns and (turns[-1].speaker, turns[-1].kind) == ("assistant", "speech") else ""


def _system(turns: list[Turn]) -> list[Turn]:
    return [turn for turn in turns if turn.speaker == "system"]


def _spoken(turns: list[Turn], speaker: str) -> list[Turn]:
    return [replace(turn, speaker=speaker) if turn.speaker == DATA else turn for turn in turns]


def _text(turns: list[Turn]) -> str:
    return "\n".join(turn.text for turn in turns)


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
