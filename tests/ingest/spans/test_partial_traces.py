"""Traces that were cut by the tracer, or spread over several files."""

import io
import json

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

from memoryreview.ingest.reader import FileReader
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import Options
from memoryreview.schemas.episodes import EpisodeIn
from tests.ingest.spans import test_langsmith as langsmith
from tests.ingest.spans.building import chat, lines, pairs, request, said, span

SETTING = "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"
MESSAGES = [
    {"role": role, "content": f"{role} {number}"} for number in range(80) for role in ("user", "assistant")
][:-1]
FLATTENED = [
    (f"llm.input_messages.{position}.message.{name}", value)
    for position, message in enumerate(MESSAGES)
    for name, value in message.items()
]
REPLY = {"llm.output_messages.0.message.role": "assistant", "llm.output_messages.0.message.content": "Done."}


def cut_call(kept, number=1, **attributes):
    return span(
        number, {"openinference.span.kind": "LLM"} | dict(kept) | REPLY | attributes, droppedAttributesCount=9
    )


either_end = pytest.mark.parametrize("kept", [FLATTENED[:121], FLATTENED[101:222]], ids=["end", "both ends"])


@either_end
def test_a_cut_list_gives_no_task(episode, kept):
    read = episode(request(cut_call(kept, **{"session.id": "s-9"})))
    assert read.task == "[The tracer dropped the request.]" and SETTING in read.metadata["incomplete"]
    *survivors, gap, reply = read.messages
    assert len(survivors) == 60 and all(message in MESSAGES for message in survivors)
    assert (gap["role"], reply["content"]) == ("system", "Done.")


@either_end
def test_the_whole_request_is_preferred_to_a_cut_list(episode, kept):
    read = episode(request(cut_call(kept, **{"input.value": {"messages": MESSAGES}})))
    assert (read.task, read.messages[:-1]) == ("user 79", MESSAGES) and SETTING in read.metadata["incomplete"]


@either_end
def test_an_outer_span_gives_the_request_of_a_cut_call(episode, kept):
    read = episode(request(span(1, {"input.value": "user 79"}), cut_call(kept, 2)))
    assert (read.task, lines(read.messages)) == ("user 79", ["user: user 79", "assistant: Done."])


def test_a_later_cut_call_leaves_the_task_alone(episode):
    first = chat(2, [said("user", "user 0")], said("assistant", "assistant 0"))
    read = episode(request(span(1), first, cut_call(FLATTENED[:121], 3)))
    assert read.task == "user 0" and read.messages[:60] == MESSAGES[:60]


def test_the_summary_names_the_setting(bodies):
    assert any(SETTING in getattr(body, "what", "") for body in bodies(request(cut_call(FLATTENED[:121]))))


def test_a_cut_span_outside_the_conversation_does_not_matter(episode):
    call = chat(2, [said("user", "Hi.")], said("assistant", "Hello."))
    assert "incomplete" not in episode(request(span(1, droppedAttributesCount=3), call)).metadata


def test_dropped_message_events(episode):
    events = [{"name": "gen_ai.user.message", "attributes": pairs({"content": "Hi."})}]
    read = episode(request(span(1, events=events, droppedEventsCount=2)))
    assert "OTEL_SPAN_EVENT_COUNT_LIMIT" in read.metadata["incomplete"]


def test_the_console_does_not_count_what_the_sdk_dropped(episode):
    printed, provider = io.StringIO(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=printed)))
    provider.get_tracer("test").start_span("chat", attributes=dict(FLATTENED)).end()
    assert SETTING in episode(printed.getvalue()).metadata["incomplete"]


OUTER = {"id": "o-1", "traceId": "t-1", "type": "SPAN", "startTime": "2026-03-01T09:30:00Z", "input": "Cash?"}
INNER = OUTER | {"id": "o-2", "parentObservationId": "o-1", "type": "GENERATION"}
INNER |= {"input": "Classify: Cash?", "output": "refund"}
CALL = chat(2, [said("user", "Classify: Cash?")], said("assistant", "refund"))
PAGES = {
    "numbered": [
        {"data": [row], "meta": {"page": n, "totalPages": 2}} for n, row in ((1, INNER), (2, OUTER))
    ],
    "cursor": [{"data": [INNER], "meta": {"cursor": "x"}}, {"data": [OUTER], "meta": {}}],
    "langsmith": [
        {"runs": [langsmith.run(2, "llm", {"prompt": "Classify: Cash?"}, {"text": "refund"})]}
        | {"cursors": {"next": "x"}},
        {"runs": [langsmith.run(1, "chain", {"input": "Cash?"}, {})], "cursors": {"next": None}},
    ],
    "otlp": [request(CALL), request(span(1, {"input.value": "Cash?"}))],
}


@pytest.fixture
def saved(tmp_path):
    def save(*documents):
        (folder := tmp_path / "pages").mkdir()
        for number, document in enumerate(documents):
            (folder / f"{number}.json").write_text(json.dumps(document))
        return sorted(folder.iterdir())

    return save


@pytest.mark.parametrize("name", PAGES)
def test_a_trace_in_two_files_is_one_episode(episode, saved, tmp_path, name):
    paths = saved(*PAGES[name])
    read = episode(path=paths[0].parent)
    assert lines(read.messages) == ["user: Cash?", "user: Classify: Cash?", "assistant: refund"]
    assert read.task == "Cash?" and "incomplete" not in read.metadata
    records = FileReader(Options("refunds"), tmp_path).records_of((path, None) for path in paths)
    assert [record.body for record in records if not isinstance(record.body, LeftOut)] == [read]


@pytest.mark.parametrize("name", ["numbered", "cursor", "langsmith"])
def test_a_trace_that_starts_on_a_missing_page_is_left_out(bodies, name):
    found = bodies(PAGES[name][0])
    assert not any(isinstance(body, EpisodeIn) for body in found)
    assert "import all the pages in one command" in str(found[-1])


def test_the_fuller_copy_of_a_span_is_kept(episode):
    for rows in ([INNER | {"output": None}, INNER], [INNER, INNER | {"output": None}]):
        assert lines(episode(OUTER, *rows).messages)[-1] == "assistant: refund"


def test_a_broken_file_among_several_is_named(saved, tmp_path):
    paths = saved(*PAGES["numbered"])
    paths[1].write_text(paths[1].read_text() + "\n{oops")
    records = FileReader(Options("refunds"), tmp_path).records(paths[0].parent, "pages")
    assert [each.place for each in records if isinstance(each.body, Exception)] == ["pages/1.json, line 2"]


def test_a_later_file_may_cite_a_trace(saved, tmp_path):
    proposal = {"type": "proposal", "family": "refunds", "text": "No cash.", "sources": ["t-1"]}
    records = FileReader(Options("refunds"), tmp_path).records(saved(OUTER, proposal)[0].parent)
    assert [type(record.body).__name__ for record in records] == ["EpisodeIn", "ProposalIn"]
