"""Reconstructs a trace's conversation from its spans."""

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
from memoryreview.lib.text.conversation import Turn, as_text
from memoryreview.vocabulary import Outcome

_NO_TIME = datetime.min.replace(tzinfo=UTC)
# This limit also stops the walk if parents form a loop.
_MAX_DEPTH = 100

_OUTCOMES = {outcome.value: outcome for outcome in Outcome} | {
    "true": Outcome.SUCCESS,
    "false": Outcome.FAILURE,
}
_MAX_ERRORS = 20
_GAP = Turn("system", "[The tracer dropped some of the messages so far.]")
_UNKNOWN_TASK = "[The tracer dropped the request.]"


class _ConversationBuilder:
    def __init__(self, spans: list[Span], earlier: list[Turn]) -> None:
        """`earlier` holds the turns of this trace that are already recorded."""
        self._by_id = {span.id: span for span in spans}
        self.spans = sorted(
            spans, key=lambda span: (span.start or _NO_TIME, span.end or _NO_TIME, len(span.asked))
        )
        # The ids of the spans that contributed to the conversation.
        self.used: set[str] = set()
        self.calls = [_split_state(call) for call in self._model_calls()]
        self._settle_cut_input(continuing=bool(earlier))
        # The earlier requests of a session have traces, and so episodes, of their own.
        in_session = self.calls and label(spans, "session") and not self.calls[0].input_is_cut
        self.transcript = Transcript(_history(self.calls[0].asked) if in_session else [], earlier)
        self.task = self._add_request(continuing=bool(earlier))
        self._add_spans()
        self._add_final_reply()

    def ancestors(self, span: Span) -> Iterator[Span]:
        for _ in range(_MAX_DEPTH):
            if span.parent_id not in self._by_id:
                return
            yield (span := self._by_id[span.parent_id])

    def _model_calls(self) -> list[Span]:
        """Return the innermost model spans, because each layer of a framework may trace the same call.

        If there are none, return the outermost wrappers that have content.
        """
        with_content = [span for span in self.spans if span.asked or span.answered]
        calls = [span for span in with_content if span.kind == "model"]
        outer = {above.id for span in calls if span.answered for above in self.ancestors(span)}
        if inner := [span for span in calls if span.id not in outer] or calls:
            return inner
        wrappers = {span.id: span for span in with_content if span.kind == "wrapper"}
        return [
            span for span in wrappers.values() if not any(up.id in wrappers for up in self.ancestors(span))
        ]

    def _enclosing(self, call: Span) -> list[Span]:
        """Return the spans around a call, outermost first.

        Tools are skipped: their input is not the user's.
        """
        return [span for span in self.ancestors(call) if span.kind in ("wrapper", "model")][::-1]

    def _request_span(self) -> Span | None:
        """Return the outermost span that was given the user's request, if it is not the first call."""
        around = self._enclosing(self.calls[0])
        return next((span for span in around if _request(span.asked) and not span.input_is_cut), None)

    def _settle_cut_input(self, *, continuing: bool) -> None:
        """Decide what to keep if the first call lost some of its input. What remains is mostly history."""
        if not (self.calls and self.calls[0].input_is_cut):
            return
        if continuing or self._request_span():
            self.calls = [
                replace(call, asked=_system(call.asked)) if call.input_is_cut else call for call in self.calls
            ]
        else:
            self.calls[0] = replace(self.calls[0], asked=[*self.calls[0].asked, _GAP])

    def _add_request(self, *, continuing: bool) -> str:
        """Add the user's request first, ahead of any retrieval made for it, and return its text."""
        if not self.calls:
            return ""
        call = self.calls[0]
        outer_span = self._request_span() or call
        asked = _with_speaker(call.asked, "user")
        task = _request(outer_span.asked) or _request(asked)
        if outer_span.input_is_cut and not continuing:
            task = _UNKNOWN_TASK
        if outer_span is not call:
            self.used.add(outer_span.id)
            is_passed_on = any(turn.text.strip() == task.strip() for turn in asked)
            system = _system(asked) or _system(outer_span.asked)
            rest = asked if is_passed_on else outer_span.asked
            asked = system + [turn for turn in rest if turn not in system]
        if not continuing:
            self.transcript.add_model_call(asked, [])
        return task

    def _add_spans(self) -> None:
        calls = {span.id: span for span in self.calls}
        for span in (calls.get(each.id, each) for each in self.spans):
            if span.id in calls and span.kind == "model":
                self.transcript.add_model_call(
                    _with_speaker(span.asked, "user"), _with_speaker(span.answered, "assistant")
                )
            elif span.id in calls:
                self._add_wrapper(span)
            elif span.kind in ("tool", "retrieval") and not self._is_inner_layer(span):
                result = span.answered[0].text if span.answered else span.error and f"Error: {span.error}"
                self.transcript.add_tool_run(
                    span.asked[0], result if span.answered or result else None, failed=bool(span.error)
                )
            elif span.kind == "wrapper" and span.answered and self.transcript.is_waiting_for(span.name):
                # A traced function that has the name of the tool which the model has just called.
                call = Turn("assistant", _text(span.asked), "call", span.name)
                self.transcript.add_tool_run(call, _text(span.answered))
            else:
                continue
            self.used.add(span.id)

    def _add_wrapper(self, span: Span) -> None:
        """Add a wrapper's turns. The final reply follows the tool calls, so `_add_final_reply` adds it."""
        answered = _with_speaker(span.answered, "assistant")
        later = span is self.calls[-1] and _reply(answered)
        answered = answered[:-1] if later else answered
        # An agent's output is often its whole state, which begins with its input.
        whole = any(turn.speaker == "user" for turn in answered)
        self.transcript.add_model_call(
            answered if whole else _with_speaker(span.asked, "user"), [] if whole else answered
        )

    def _is_inner_layer(self, span: Span) -> bool:
        """Return whether this span repeats its parent's tool call, or is a retrieval made by a tool."""
        above = next((up for up in self.ancestors(span) if up.kind != "wrapper"), None)
        if above is None or above.kind == "model":
            return False
        return span.kind == "retrieval" or above.asked[0].tool == span.asked[0].tool

    def _add_final_reply(self) -> None:
        """Add the agent's final answer, unless a model call already gave it."""
        if not self.calls:
            return
        last = self.calls[-1]
        outer_span = next((span for span in self._enclosing(last) if _reply(span.answered)), last)
        reply = _reply(_with_speaker(outer_span.answered, "assistant"))
        if reply and not self.transcript.has_said(reply):
            self.transcript.add_model_call([], [Turn("assistant", reply)])
            self.used.add(outer_span.id)


def _split_state(call: Span) -> Span:
    """An agent that keeps a thread is given only the request, and returns the thread. Make that its input."""
    request = _request(call.asked)
    asks = (at for at, turn in enumerate(call.answered, 1) if (turn.speaker, turn.text) == ("user", request))
    if call.kind != "wrapper" or len(call.asked) >= (end := max(asks, default=0)):
        return call
    return replace(call, asked=call.answered[:end], answered=call.answered[end:])


def _request(turns: list[Turn]) -> str:
    """Return the last user turn. Earlier ones are history from previous traces."""
    return next((turn.text for turn in reversed(turns) if turn.speaker == "user"), "")


def _history(turns: list[Turn]) -> list[Turn]:
    """Return what was said before the user's last unbroken run of turns, except the system prompt."""
    said = [turn for turn in turns if turn.speaker != "system"]
    users = {position for position, turn in enumerate(said) if turn.speaker == "user"}
    return said[: max((position for position in users if position - 1 not in users), default=0)]


def _reply(turns: list[Turn]) -> str:
    return turns[-1].text if turns and (turns[-1].speaker, turns[-1].kind) == ("assistant", "speech") else ""


def _system(turns: list[Turn]) -> list[Turn]:
    return [turn for turn in turns if turn.speaker == "system"]


def _with_speaker(turns: list[Turn], speaker: str) -> list[Turn]:
    return [replace(turn, speaker=speaker) if turn.speaker == DATA else turn for turn in turns]


def _text(turns: list[Turn]) -> str:
    return "\n".join(turn.text for turn in turns)


class ReconstructedTrace:
    def __init__(self, spans: list[Span], earlier: Sequence[Turn] = ()) -> None:
        self._builder = builder = _ConversationBuilder(spans, list(earlier))
        # Outermost first, because the root's labels apply to the whole trace.
        self.spans = sorted(builder.spans, key=lambda span: len(list(builder.ancestors(span))))
        self.unused = len(spans) - len(builder.used)

    @cached_property
    def messages(self) -> list[dict[str, Any]]:
        """The conversation. Empty if there is none: tool names, or a system prompt alone, are not one."""
        used = (span for span in self.spans if span.id in self._builder.used)
        turns = (turn for span in used for turn in (*span.asked, *span.answered))
        has_content = any(turn.text and turn.speaker != "system" for turn in turns)
        return self._builder.transcript.messages() if has_content else []

    @property
    def called_a_model(self) -> bool:
        return any(span.kind == "model" for span in self.spans)

    @property
    def incomplete(self) -> str:
        """Why part of the trace is missing, if it is."""
        return " and ".join(dict.fromkeys(span.incomplete for span in self.spans if span.incomplete))

    @property
    def task(self) -> str:
        return self._builder.task

    @property
    def service(self) -> str | None:
        """The agent's service name, rather than a gateway's, made valid as a family name."""
        names = (span.service for span in (*self._builder.calls, *self.spans))
        return next((name.replace("/", "-") for name in names if name), None)

    def label(self, name: str) -> str | None:
        return label(self.spans, name)

    def own_label(self, name: str) -> str | None:
        """Return a label only if a span's own `memoryreview.*` attribute gives it."""
        return next(filter(None, (span.labels.get(f"memoryreview.{name}") for span in self.spans)), None)

    @property
    def outcome(self) -> Outcome | None:
        """The outcome that the agent stated. A span's status only says whether the code raised."""
        return _OUTCOMES.get((self.label("outcome") or "").lower())

    @property
    def score(self) -> float | None:
        try:
            score = float(self.label("score") or "")
        except ValueError:
            return None
        return score if math.isfinite(score) else None

    def fields(self) -> dict[str, Any]:
        """Return the fields for POST /episodes. The family is None unless a span names it."""
        if len({span.labels.get("memoryreview.subject") for span in self.spans} - {None}) > 1:
            raise Invalid("Its spans name different subjects. Start a trace for each.", field="subject")
        return {name: self.label(name) for name in ("family", "subject", "session", "receipt")} | {
            "key": self.spans[0].trace_id,
            "task": self.task or self.spans[0].name or None,
            "messages": self.messages,
            "tools": list(
                {as_text(tool): tool for span in self._builder.calls for tool in span.tools}.values()
            ),
            "outcome": self.outcome,
            "score": self.score,
            "occurred_at": min((span.start for span in self.spans if span.start), default=None),
            "metadata": {name: value for name, value in self._metadata().items() if value},
        }

    def _metadata(self) -> dict[str, Any]:
        root, in_order = self.spans[0], self._builder.spans
        ended = max((span.end for span in self.spans if span.end), default=None)
        errors = {span.error: f"{span.name}: {span.error}" for span in self.spans if span.error}
        unparsed = {"outcome": self.outcome is None, "score": self.score is None}
        details = {name: value for span in in_order for name, value in span.details.items()}
        details["scores"] = [score for span in in_order for score in span.details.get("scores", [])]
        return {
            "trace_id": root.trace_id,
            "name": root.name,
            "service": self.service,
            "models": list(dict.fromkeys(span.model for span in self._builder.calls if span.model)),
            "ended_at": ended and ended.isoformat(),
            "errors": list(errors.values())[:_MAX_ERRORS],
            "incomplete": self.incomplete,
            "not_understood": {
                name: self.label(name) for name in unparsed if unparsed[name] and self.label(name)
            },
        } | details
