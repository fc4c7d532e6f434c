import json
from datetime import UTC, datetime

import pytest

from tests.ingest.conversations.reading import UUID, said, script
from tests.ingest.conversations.samples import ANSWERED, ASKED, SCRIPT, WITH_A_CALL, completion

PROMPT = said("system", "Be brief.")
REQUEST = {"model": "gpt-4o", "messages": [ASKED]}
REPLY = {"type": "message", "role": "assistant", "content": "Done.", "stop_reason": "end_turn"}
RESPONSE = {"object": "response", "output": [said("assistant", [{"type": "output_text", "text": "Done."}])]}
SHAPES = {
    "an array": [[ASKED, ANSWERED]],
    "an array in an array": [[[ASKED, ANSWERED]]],
    "a message a line": [ASKED, ANSWERED],
    "wrapped messages": [{"level": "info", "message": ASKED}, {"level": "info", "message": ANSWERED}],
    "roles in capitals": [[said("USER", "Refund order 88"), said("Assistant", "Done.")]],
    "fine-tuning": [{"messages": [ASKED, ANSWERED], "parallel_tool_calls": False}],
    "preferences": [{"input": {"messages": [ASKED]}, "preferred_output": [ANSWERED]}],
    "messages in a string": [{"id": 1, "messages": json.dumps([ASKED, ANSWERED])}],
    "a pair": [{"request": REQUEST, "response": completion()}],
    "a pair in strings": [{"request": json.dumps(REQUEST), "response": json.dumps(completion())}],
    "a pair as an array": [[REQUEST, completion()]],
    "an Anthropic pair": [{"request": {"body": REQUEST}, "response": {"body": REPLY}}],
    "a bare reply": [REQUEST | {"response": "Done."}],
    "a reply given twice": [{"messages": [ASKED, ANSWERED], "output": "Done."}],
    "the Responses API": [{"request": {"model": "o3", "input": "Refund order 88"}, "response": RESPONSE}],
    "OpenAI's batch": [
        {"custom_id": "a", "body": REQUEST},
        {"custom_id": "a", "response": {"body": completion()}},
    ],
    "Anthropic's batch": [
        {"custom_id": "a", "result": {"message": REPLY}},
        {"custom_id": "a", "params": REQUEST},
    ],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_conversation(read, shape):
    assert script(read(*SHAPES[shape]).episode) == ["user: Refund order 88", "assistant: Done."]


def test_each_line_that_is_an_array_is_an_episode(read):
    result = read([ASKED, ANSWERED], WITH_A_CALL)
    assert [episode.messages for episode in result.episodes] == [[ASKED, ANSWERED], WITH_A_CALL]


def test_single_messages_are_grouped_by_their_conversation(read):
    result = read(*(message | {"thread_id": thread} for message in (ASKED, ANSWERED) for thread in (UUID, 2)))
    found = [(episode.session, episode.key, len(episode.messages)) for episode in result.episodes]
    assert found == [(UUID, f"openai:{UUID}", 2), ("2", None, 2)]


def test_a_repeated_system_prompt_starts_a_conversation(read):
    result = read(PROMPT, ASKED, said("system", "Hurry."), ANSWERED, PROMPT, ASKED)
    assert [len(episode.messages) for episode in result.episodes] == [4, 2]


def test_a_request_gives_its_prompt_tools_and_end_user(read):
    tools = [{"name": "refund", "input_schema": {}}]
    result = read(REQUEST | {"system": "Be brief.", "tools": tools, "metadata": {"user_id": "kim"}})
    assert (result.format, result.episode.subject) == ("anthropic", "kim")
    assert (result.episode.messages, result.episode.metadata["tools"]) == ([PROMPT, ASKED], ["refund"])


def test_a_response_gives_the_key_time_and_model(read):
    episode = read({"request": REQUEST, "response": completion(id="chatcmpl-" + "a1B" * 9)}).episode
    assert (episode.key, episode.metadata["model"]) == ("openai:chatcmpl-" + "a1B" * 9, "gpt-4o")
    assert episode.occurred_at == datetime(2026, 3, 1, 9, 30, tzinfo=UTC)


def test_credentials_around_the_messages_are_not_kept(read):
    request = REQUEST | {"options": {"api_key": "sk-one"}}
    result = read({"headers": {"Authorization": "sk-two"}, "request": json.dumps(request)})
    assert "sk-" not in result.episode.model_dump_json()
    assert result.left_out == {"HTTP headers and API keys": 2}


@pytest.mark.parametrize(
    ("fields", "outcome"),
    [
        ({"outcome": "Failure"}, "failure"),
        ({"success": True}, "success"),
        ({"success": True, "response": completion()}, "unknown"),
        ({"outcome": "escalated"}, "unknown"),
        ({"reward": 1}, "unknown"),
    ],
)
def test_an_outcome_is_taken_only_where_it_is_stated(read, fields, outcome):
    assert read(REQUEST | fields).episode.outcome == outcome


def test_calls_that_repeat_the_conversation_make_one_episode(read):
    first, other = ({"request": REQUEST, "response": completion(text)} for text in ("Why?", "No."))
    history = [ASKED, said("assistant", "Why?"), said("user", "It broke.")]
    result = read(first, other, {"request": {"messages": history}, "response": completion()})
    assert [len(episode.messages) for episode in result.episodes] == [2, 4]
    assert sum(result.left_out.values()) == 1


def test_a_response_continues_the_one_that_it_names(read):
    call = {"type": "function_call", "call_id": "c1", "name": "refund", "arguments": '{"order": 88}'}
    answer = {"type": "function_call_output", "call_id": "c1", "output": "ok"}
    result = read(
        {"request": {"input": [ASKED]}, "response": {"object": "response", "id": "r1", "output": [call]}},
        {"request": {"input": [answer], "previous_response_id": "r1"}, "response": RESPONSE},
    )
    assert script(result.episode) == SCRIPT


def test_hosted_and_custom_tools_read_as_calls(read):
    items = [
        {"type": "web_search_call", "id": "w", "action": {"query": "refunds"}},
        {"type": "mcp_call", "id": "m", "name": "orders", "arguments": "88", "output": "paid"},
        {"type": "custom_tool_call", "call_id": "c", "name": "patch", "input": "+1"},
        {"type": "custom_tool_call_output", "call_id": "c", "output": "ok"},
    ]
    assert script(read([ASKED, *items]).episode)[1:] == [
        'call web_search: {"query": "refunds"}',
        *("call orders: 88", "result orders: paid", "call patch: +1", "result patch: ok"),
    ]


def test_batch_results_alone_are_replies_and_failures_are_counted(read):
    result = read(
        {"custom_id": "a", "response": {"body": completion()}}, {"custom_id": "b", "error": {"code": 1}}
    )
    assert (script(result.episode), result.episode.key) == (["assistant: Done."], None)
    assert result.left_out == {"failed calls whose request is not in the file": 1}


def test_an_evaluation_set_is_not_taken_for_a_log(read):
    assert read({"input": [ASKED], "ideal": "Done."}).format != "openai"
    assert read({"input": [ASKED, ANSWERED], "ideal": "Done."}).format == "openai"


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"role": "assistant", "text": "Done."}, 'another field than "content"'),
        (said("assistant", [{"toolUse": {"name": "refund"}}]), "A toolUse block"),
        (said("assistant", [{"type": "toolCall", "name": "refund"}]), "A toolCall block"),
        (said("user", [{"type": "tool_result", "run": {"result": "ok"}}]), "not Anthropic's"),
    ],
)
def test_messages_in_another_dialect_are_refused(read, reply, cause):
    (error,) = read(REQUEST | {"messages": [ASKED, reply]}).errors
    assert "messages.1: " in error and cause in error


def test_every_bad_record_is_named(read):
    result = read(REQUEST, {"messages": "hello"}, 7, [ASKED, {"content": "Who?"}], named="openai")
    assert result.errors == [
        "log.json, line 2: messages: This must be a list of messages, each with a role and content.",
        "log.json, line 3: Each record must be a JSON object, or an array of messages.",
        "log.json, line 4: messages.1.role: Each message needs a role.",
    ]


@pytest.mark.parametrize("time", [1772357400, 1772357400000, "1772357400", "2026-03-01 10:30:00+01:00"])
def test_times_are_read_in_any_unit(read, time):
    assert read(REQUEST | {"timestamp": time}).episode.occurred_at == datetime(2026, 3, 1, 9, 30, tzinfo=UTC)


def test_an_ambiguous_date_is_not_guessed(read):
    record = REQUEST | {"timestamp": "01/02/2026"}
    assert "Pass --date-order" in read(record).errors[0]
    assert read(record, date_order="dmy").episode.occurred_at.month == 2


def test_a_duration_is_not_taken_for_a_date(read):
    result = read(REQUEST | {"time": 45000})
    assert (result.episode.occurred_at, result.episode.metadata["time"]) == (None, 45000)
    assert result.left_out == {"times that could not be read": 1}
