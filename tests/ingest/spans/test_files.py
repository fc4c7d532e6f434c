import base64
import csv
import io
import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

from memoryreview.ingest.formats.spans import FORMATS, conventions, messages
from memoryreview.ingest.formats.spans.reconstruct import ReconstructedTrace
from memoryreview.ingest.formats.spans.span import Span
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.errors import Refusal
from memoryreview.lib.text.tool_definitions import functions
from tests.ingest.spans.building import TRACE, chat, lines, pairs, request, said, span
from tests.paths import DATA

REAL = DATA / "traces"
ASK, DONE = said("user", "Refund order 88."), said("assistant", "Done.")
TOLD = ["user: Refund order 88.", "assistant: Done."]
CALL = chat(2, [ASK], DONE)
PLAIN = [line.split(": ") for line in TOLD]


@pytest.mark.skipif(not REAL.is_dir(), reason="Other people's traces are not in ../shared/data.")
@pytest.mark.parametrize(
    ("name", "task", "roles"),
    [
        ("langfuse/claude-agent-2025-12-22.trace.json", "What's the weather like in Berlin", "suaatata"),
        ("langfuse/langgraph-python-2025-08-22.trace.json", "Search the web for 'example'", "uuata"),
        ("langfuse/openai-agents-2025-09-30.trace.json", "What's the weather in Tokyo?", "suata"),
        ("otlp/rag_earnings_agent.json", "what was meta's revenue", "uatua"),
        ("otlp/tempo_export_with_batches.json", "list all helm releases", "suata"),
    ],
)
def test_real_traces(episode, name, task, roles):
    read = episode(path=REAL / name)
    assert read.task.startswith(task) and read.outcome == "unknown"
    assert "".join(message["role"][0] for message in read.messages) == roles


@pytest.mark.skipif(not REAL.is_dir(), reason="Other people's traces are not in ../shared/data.")
@pytest.mark.parametrize(
    ("name", "tool", "argument"),
    [
        ("langfuse/langgraph-python-2025-08-22.trace.json", "Web-Search", "query"),
        ("langfuse/openai-agents-2025-09-30.trace.json", "get_weather", "city"),
        ("otlp/tempo_export_with_batches.json", "helm_get_release", "namespace"),
    ],
)
def test_real_traces_keep_their_tool_definitions(episode, name, tool, argument):
    first = functions(episode(path=REAL / name).tools)[0]
    assert first["name"] == tool and argument in first["parameters"]["properties"]


REFUND = {
    "name": "refund",
    "description": "Refund.",
    "parameters": {"type": "object", "properties": {"n": {}}},
}


@pytest.mark.parametrize(
    "attributes",
    [
        {"gen_ai.tool.definitions": json.dumps([REFUND])},
        {"llm.tools.0.tool.json_schema": json.dumps({"type": "function", "function": REFUND})},
        {"ai.prompt.tools": [json.dumps(REFUND)]},
        {"input.value": json.dumps({"messages": [ASK], "tools": [REFUND]})},
    ],
)
def test_tool_definitions_are_read_by_each_convention(attributes):
    known = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": json.dumps([ASK])}
    calls = [conventions.fill_span(Span(TRACE, name), known | attributes, {}) for name in "12"]
    tools = ReconstructedTrace([Span.from_json(each.to_json()) for each in calls]).fields()["tools"]
    assert len(tools) == 1 and functions(tools) == [REFUND]


def test_a_collectors_lines_are_sorted_into_traces_and_the_rest_is_counted(bodies):
    other, health, mute = "cd" * 16, "ef" * 16, "12" * 16
    found = bodies(
        request(CALL, chat(3, [ASK], DONE, trace=other), span(1, trace=health)),
        {"resourceMetrics": []},
        request(CALL, span(1, {"gen_ai.operation.name": "chat"}, trace=mute)),
        request(span(1, {"user.id": 4, "gen_ai.conversation.id": "s-9"}, status={"code": 1})),
    )
    first, second = [body for body in found if not isinstance(body, LeftOut)]
    assert (first.key, first.subject, first.session, first.outcome) == (TRACE, "4", "s-9", "unknown")
    assert first.occurred_at == datetime(2026, 3, 1, 9, 30, tzinfo=UTC)
    assert (second.key, second.subject) == (other, None)
    assert {body.what for body in found if isinstance(body, LeftOut)} == {
        "metrics, and logs that hold no message",
        "spans that repeat another",
        "spans that add nothing to their trace's conversation",
        "traces whose spans hold no conversation",
        "traces whose model calls were traced without their messages",
    }


def test_other_spellings_of_a_request_give_the_same_episode(episode):
    encoded = {name: base64.b64encode(bytes.fromhex(CALL[name])).decode() for name in ("traceId", "spanId")}
    tempo = {"batches": [{"instrumentationLibrarySpans": [{"spans": [CALL | encoded]}]}]}
    spread = '{"resourceSpans":\n' + json.dumps(request(CALL)["resourceSpans"], indent=1) + "}"
    for form in (tempo, [request(CALL)], spread, request(CALL | {"traceId": TRACE.upper()})):
        assert episode(form).digest == episode(request(CALL)).digest


def test_the_sdks_console_output(episode):
    printed, provider = io.StringIO(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=printed)))
    tracer = provider.get_tracer("test")
    with tracer.start_as_current_span("run", attributes={"input.value": "Refund it.", "user.id": "kim"}):
        tracer.start_span("chat", attributes={"gen_ai.completion": "Done."}).end()
    read = episode(printed.getvalue())
    assert (read.subject, lines(read.messages)) == ("kim", ["user: Refund it.", "assistant: Done."])
    assert read.occurred_at is not None


def test_messages_that_were_sent_as_log_records(episode):
    def log(name, **body):
        return {
            "traceId": TRACE,
            "spanId": f"{1:016x}",
            "eventName": name,
            "body": {"kvlistValue": {"values": pairs(body)}},
        }

    records = [
        log("gen_ai.user.message", content="Refund order 88."),
        log("gen_ai.choice", message={"content": "Done."}),
    ]
    logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}
    assert lines(episode(logs, request(span(1, {"gen_ai.operation.name": "chat"}))).messages) == TOLD


def test_where_the_family_comes_from(episode):
    def family(attributes, **options):
        return episode(
            request(span(1, attributes), CALL, resource={"service.name": "shop/bot"}), **options
        ).family

    assert family({}, family=None) == "shop-bot"
    assert family({}) == "refunds"
    assert family({"memoryreview.family": "returns"}) == "returns"
    assert (
        family({"memoryreview.family": "returns", "app.team": "billing"}, family_from="app.team") == "billing"
    )


def test_a_stated_outcome_is_kept_and_one_that_is_not_understood_is_shown(episode):
    read = episode(request(span(1, {"memoryreview.outcome": "Failure", "memoryreview.score": 0.0}), CALL))
    assert (read.outcome, read.score) == ("failure", 0)
    read = episode(request(span(1, {"memoryreview.outcome": "great", "memoryreview.score": "nan"}), CALL))
    assert (read.outcome, read.score) == ("unknown", None)
    assert read.metadata["not_understood"] == {"outcome": "great", "score": "nan"}


def test_faults_name_their_place(bodies):
    found = bodies(request(CALL, span(3, traceId="0" * 32)), "{oops", {"name": "x"})
    faults = [str(body) for body in found if isinstance(body, Refusal)]
    assert [fault[:22] for fault in faults] == [
        "A span needs a trace i",
        "This is not valid JSON",
        "This is neither an OTL",
    ]


def test_parents_that_form_a_loop(episode):
    assert (
        lines(episode(request(span(3, parent=4), span(4, parent=3), chat(2, [ASK], DONE, parent=3))).messages)
        == TOLD
    )


LANGFUSE_TRACE = {
    "id": "t-1",
    "timestamp": "2026-03-01T09:30:00.000Z",
    "userId": "kim",
    "sessionId": "s-9",
    "tags": ["web"],
    "bookmarked": False,
    "input": json.dumps(json.dumps({"query": "Refund order 88."})),
    "output": "Done.",
    "scores": [{"name": "toxicity", "value": 1}],
}
GENERATION = {
    "id": "o-1",
    "traceId": "t-1",
    "type": "GENERATION",
    "startTime": "2026-03-01T09:30:00.000Z",
    "input": [
        {"role": "user", "content": "Refund order 88."},
        {"role": "tool", "content": {"function": {"name": "order"}}},
    ],
    "output": {"choices": [{"message": {"role": "assistant", "content": "Done."}}]},
}
ENRICHED = {"id": "o-1", "trace_id": "t-1", "start_time": "2026-03-01 09:30:00.000000", "user_id": "kim"}
ENRICHED |= {"session_id": "s-9", "type": "GENERATION"}
ENRICHED |= {name: json.dumps(GENERATION[name]) for name in ("input", "output")}


def as_csv(row):
    csv.writer(text := io.StringIO()).writerows([row, row.values()])
    return text.getvalue()


@pytest.mark.parametrize(
    "records",
    [
        [
            {
                "trace": LANGFUSE_TRACE | {"observations": [GENERATION | {"input": None}]},
                "observations": [GENERATION],
            }
        ],
        [LANGFUSE_TRACE | {"observations": [GENERATION]}],
        [{"data": [LANGFUSE_TRACE | {"observations": ["o-1"]}], "meta": {"page": 1}}],
        [{"id": "s-9", "traces": [LANGFUSE_TRACE]}],
        [GENERATION, LANGFUSE_TRACE],
        [ENRICHED],
        [as_csv(ENRICHED)],
        ["March's traces", "", as_csv(ENRICHED)],
    ],
    ids=["page", "api", "api list", "session", "rows", "blob storage", "csv", "titled csv"],
)
def test_each_langfuse_export(episode, records):
    read = episode(*records)
    assert (read.key, read.subject, read.session, lines(read.messages)) == ("t-1", "kim", "s-9", TOLD)
    assert read.occurred_at == datetime(2026, 3, 1, 9, 30, tzinfo=UTC)


def test_a_time_that_a_spreadsheet_respelt_is_not_guessed(bodies):
    (fault,) = bodies(as_csv(ENRICHED | {"start_time": "01/03/2026 09:30"}))
    assert "The time '01/03/2026 09:30' must be written like" in str(fault)


def test_langfuse_scores_are_kept_but_are_no_outcome(episode):
    read = episode(LANGFUSE_TRACE | {"metadata": '{"team": "billing"}'}, family_from="metadata.team")
    assert (read.family, read.outcome, read.score) == ("billing", "unknown", None)
    assert read.metadata["scores"] == [{"name": "toxicity", "value": 1}]


WORDS = st.sampled_from(
    [
        *(
            "role",
            "type",
            "id",
            "parts",
            "content",
            "text",
            "tool",
            "user",
            "tool_calls",
            "tool_call",
            "function",
        ),
        *(
            "kwargs",
            "constructor",
            "messages",
            "message",
            "data",
            "toolUse",
            "message_content",
            "chat",
            "[",
            "0",
        ),
    ]
)
JUNK = st.recursive(
    st.none() | st.integers(0, 2) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
)
NAMES = st.sampled_from(
    [
        "gen_ai.operation.name",
        "tool.name",
        "events",
        "gen_ai.system_instructions",
        "input.value",
        "output.value",
        "gen_ai.prompt",
        "gen_ai.prompt.0",
        "gen_ai.prompt.0.role",
    ]
)


@settings(max_examples=100, deadline=None, database=None)
@given(st.lists(st.dictionaries(NAMES, JUNK, max_size=4), min_size=1, max_size=3))
def test_attributes_of_any_shape_give_messages_with_roles(attribute_sets):
    spans = [
        conventions.fill_span(Span("t", str(n), str(n - 1)), each, {})
        for n, each in enumerate(attribute_sets)
    ]
    for message in ReconstructedTrace([Span.from_json(each.to_json()) for each in spans]).fields()[
        "messages"
    ]:
        assert message["role"] not in ("", messages.DATA)


@pytest.mark.parametrize(
    ("attributes", "subject", "session"),
    [
        ({"langsmith.metadata.user_id": "kim", "langsmith.metadata.thread_id": "s-9"}, "kim", "s-9"),
        ({"metadata": {"user_id": "kim", "conversation_id": "s-9"}}, "kim", "s-9"),
        ({"ai.settings.context.userId": "kim", "ai.telemetry.metadata.sessionId": "s-9"}, "kim", "s-9"),
        ({"ai.settings.context.user.id": 4}, "4", None),
        ({"traceloop.association.properties.user_id": "kim", "session_id": "s-9"}, "kim", "s-9"),
        ({"metadata": {"user_id": "lee"}, "user.id": "kim"}, "kim", None),
        ({"langsmith.metadata.memoryreview.subject": "kim", "user.id": "lee"}, "kim", None),
        ({"retrieval.documents.0.document.metadata": {"user_id": "lee"}, "thread.id": 7}, None, None),
        ({"process.user.id": 0, "tool.parameters.user_id": "lee", "metadata.owner.user_id": 1}, None, None),
        ({"langsmith.trace.session_id": "a project"}, None, None),
    ],
)
def test_the_subject_and_session_among_an_applications_own_values(episode, attributes, subject, session):
    read = episode(request(span(1, attributes), CALL))
    assert (read.subject, read.session) == (subject, session)


@pytest.mark.parametrize("operation", ["create_agent", "invoke_agent"])
def test_a_system_prompt_alone_is_no_episode(bodies, operation):
    made = span(1, {"gen_ai.operation.name": operation, "gen_ai.system_instructions": "Be brief."})
    assert bodies(request(made))[0] == LeftOut("traces whose spans hold no conversation")


def test_phoenix_nests_its_attributes(episode):
    asked, answered = ([{"message": {"role": role, "content": text}}] for role, text in PLAIN)
    attributes = {"llm": {"input_messages": asked, "output_messages": answered}, "user": {"id": "kim"}}
    read = episode(
        {"name": "chat", "context": {"trace_id": TRACE, "span_id": "1" * 16}, "span_kind": "LLM"}
        | {"start_time": "2026-03-01T09:30:00Z", "status_code": "ERROR", "status_message": "Too slow."}
        | {"attributes": attributes}
    )
    assert (read.subject, lines(read.messages), read.metadata["errors"]) == ("kim", TOLD, ["chat: Too slow."])


@pytest.mark.parametrize(
    "record",
    [
        {"id": "1", "trace_id": "t", "start_time": "2026-03-01", "type": "llm", "parent_span_id": None},
        {"id": "1", "timestamp": "2026-03-01", "observations": ["The door is shut."]},
        {"id": "1", "timestamp": "2026-03-01", "bookmarked": True, "url": "/a"},
        {"id": "1", "timestamp": "2026-03-01", "input": "Hi", "session_id": "s", "user_id": "u", "tags": []},
        {"message": "Started.", "context": {"trace_id": TRACE, "span_id": "1" * 16}},
        {"id": "1", "run_type": "scheduled", "start_time": "2026-03-01"},
        {"runs": [{"id": "1", "start_time": "2026-03-01"}], "patch": "--- a.py"},
    ],
)
def test_other_programs_records_are_not_taken_for_spans(tmp_path, record):
    (path := tmp_path / "log.json").write_text(json.dumps(record))
    assert [each.name for each in FORMATS if each.recognises(ImportSource(path, path.name))] == []
