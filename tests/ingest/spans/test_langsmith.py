import json
from datetime import UTC, datetime

import pytest

from memoryreview.ingest.records import LeftOut
from memoryreview.lib.errors import Refusal
from memoryreview.lib.text.tool_definitions import functions
from tests.ingest.spans.building import lines


def message(kind, content, **fields):
    path = ["langchain", "schema", "messages", f"{kind}Message"]
    return {"lc": 1, "type": "constructor", "id": path, "kwargs": {"content": content} | fields}


def run(number, run_type, inputs, outputs, **fields):
    return {
        "id": f"run-{number}",
        "trace_id": "run-1",
        "parent_run_id": None if number == 1 else "run-1",
        # The project, which is no conversation.
        "session_id": "project-7",
        "name": "refund" if run_type == "tool" else run_type,
        "run_type": run_type,
        "start_time": f"2026-03-01 09:30:0{number - 1}",
        "end_time": f"2026-03-01 09:30:0{number}",
        "inputs": inputs,
        "outputs": outputs,
    } | fields


def generated(reply):
    return {"generations": [[{"text": "", "message": reply}]]}


def omit(record, *names):
    return {name: value for name, value in record.items() if name not in names}


EARLIER = [message("Human", "Hello."), message("AI", "Hi.")]
ASK, DONE = message("Human", "Refund order 88."), message("AI", "Done.")
CALL = message("AI", "", tool_calls=[{"name": "refund", "args": {"order": 88}, "id": "c1"}])
RESULT = message("Tool", "ok", tool_call_id="c1")
REFUND = {"name": "refund", "description": "Refund.", "parameters": {"type": "object", "properties": {}}}
MODEL = {
    "metadata": {"ls_model_name": "gpt-x"},
    "invocation_params": {"tools": [{"type": "function", "function": REFUND}]},
}
METADATA = {"user_id": "kim", "thread_id": "s-9", "team": "billing", "langgraph_step": 1}
STATE = {"messages": [*EARLIER, ASK, CALL, RESULT, DONE]}
ROOT = run(1, "chain", {"messages": [ASK]}, STATE, extra={"metadata": METADATA})
TOOL = run(3, "tool", {"order": 88}, {"output": RESULT})
CHILDREN = [
    run(2, "llm", {"messages": [[*EARLIER, ASK]]}, generated(CALL), extra=MODEL),
    TOOL,
    run(4, "llm", {"messages": [[*EARLIER, ASK, CALL, RESULT]]}, generated(DONE), extra=MODEL),
]
RUNS = [ROOT, *CHILDREN]
BATCH = {
    "post": [omit(each, "end_time") | {"outputs": {}} for each in RUNS],
    "patch": [omit(each, "inputs", "run_type", "name", "extra") for each in RUNS],
}
TOLD = ["user: Refund order 88.", 'refund({"order": 88})', "refund -> ok", "assistant: Done."]


def from_the_cli(each):
    renamed = {"run_id": each["id"], "custom_metadata": each.get("extra", {}).get("metadata")}
    return omit(each, "id", "extra") | renamed


def from_the_second_api(each):
    parents = [each["parent_run_id"]] if each["parent_run_id"] else []
    return omit(each, "parent_run_id") | {"parent_run_ids": parents, "run_type": each["run_type"].upper()}


@pytest.mark.parametrize(
    "records",
    [
        [BATCH],
        [{"patch": BATCH["patch"]}, {"post": BATCH["post"]}],
        RUNS[::-1],
        [json.dumps(RUNS, indent=1)],
        [{"runs": RUNS, "cursors": {"next": None}}],
        [{"items": list(map(from_the_second_api, RUNS)), "next_cursor": None}],
        list(map(from_the_cli, RUNS)),
        [ROOT | {"child_runs": [omit(each, "parent_run_id", "trace_id") for each in CHILDREN]}],
        [omit(each, "trace_id") for each in RUNS],
        [ROOT | {"start_time": 1_772_357_400_000, "end_time": 1_772_357_405_000}, *CHILDREN],
        [ROOT],
    ],
    ids=["batch", "patch first", "lines", "list", "api", "api 2", "cli", "nested", "old", "js", "root only"],
)
def test_each_export(episode, records):
    read = episode(*records)
    assert (read.key, read.subject, read.session, read.task) == ("run-1", "kim", "s-9", "Refund order 88.")
    assert lines(read.messages) == TOLD
    assert read.occurred_at == datetime(2026, 3, 1, 9, 30, tzinfo=UTC)
    assert "incomplete" not in read.metadata


def test_the_model_its_tools_and_the_project(episode):
    read = episode(*(each | {"session_name": "shop"} for each in RUNS), family=None)
    assert (read.family, read.metadata["models"], functions(read.tools)) == ("shop", ["gpt-x"], [REFUND])
    assert read.metadata["metadata"] == omit(METADATA, "langgraph_step")
    assert episode(*RUNS, family_from="metadata.team").family == "billing"


def test_feedback_is_kept_but_is_no_outcome(episode):
    rated = ROOT | {"feedback_stats": {"helpful": {"n": 2, "avg": 0.0, "comments": ["Too slow."]}}}
    read = episode(rated, TOOL | {"feedback_stats": {"safe": {"n": 1, "avg": 1}}})
    assert (read.outcome, read.score) == ("unknown", None)
    assert read.metadata["scores"] == [
        {"name": "helpful", "value": 0, "n": 2, "comments": ["Too slow."]},
        {"name": "safe", "value": 1, "n": 1},
    ]
    stated = ROOT | {"extra": {"metadata": {"memoryreview.outcome": "failure"}}}
    assert episode(stated).outcome == "failure"


@pytest.mark.parametrize(
    "error",
    [
        'Locked: order 88Traceback (most recent call last):\n  File "a.py"\nLocked: order 88',
        'Traceback (most recent call last):\n  File "a.py"\nLocked: order 88\n',
    ],
)
def test_a_tool_that_raised(episode, error):
    failed = {"outputs": {"output": None}, "error": error}
    read = episode(ROOT | failed, CHILDREN[0], TOOL | failed)
    assert lines(read.messages) == [*TOLD[:2], "refund -> Error: Locked: order 88"]


def test_a_retriever_gives_its_documents(episode):
    documents = [{"page_content": "Vouchers only.", "metadata": {"user_id": "lee"}}]
    chain = run(1, "chain", {"question": "Cash?"}, {"output": "No."})
    read = episode(chain, run(2, "retriever", {"query": "cash"}, {"documents": documents}))
    assert lines(read.messages)[2:] == ["retriever -> Vouchers only.", "assistant: No."]
    assert (read.subject, read.session) == (None, None)


def test_a_part_of_a_trace_says_so(episode, bodies):
    assert "had not ended" in episode({"post": BATCH["post"]}).metadata["incomplete"]
    assert "outermost span was not exported" in episode(*CHILDREN).metadata["incomplete"]
    assert LeftOut("updates to runs whose start is not in these files") in bodies({"patch": BATCH["patch"]})


def test_a_record_that_is_no_run_is_refused(bodies):
    (fault,) = [body for body in bodies(ROOT, {"id": "x"}) if isinstance(body, Refusal)]
    assert "not a LangSmith run" in str(fault)


def test_a_chat_model_run_is_a_model_call(episode):
    asked = {"messages": [[message("System", "Be brief."), ASK]]}
    assert lines(
        episode(
            [
                run(1, "chain", {"input": "Refund order 88."}, {"output": "Done."}),
                run(2, "chat_model", asked, generated(DONE)),
            ]
        ).messages
    ) == ["system: Be brief.", TOLD[0], TOLD[-1]]


def test_a_history_in_one_text_is_not_the_users_words(episode):
    first = run(2, "llm", {"prompts": ["Human: Refund order 88."]}, generated(CALL))
    second = run(4, "llm", {"prompts": ["Human: Refund order 88.\nAI: \nTool: ok"]}, generated(DONE))
    read = episode(ROOT, first, TOOL, second)
    assert lines(read.messages) == TOLD and "one text" in read.metadata["incomplete"]
