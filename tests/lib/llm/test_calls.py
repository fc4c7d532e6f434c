import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from memoryreview.lib import llm
from memoryreview.lib.llm import providers
from memoryreview.lib.llm.chat import CONTINUE, OPENING
from memoryreview.lib.text.budget import estimate_tokens
from tests.standin import Response, Stopped

SCHEMA = {"type": "object", "properties": {}, "additionalProperties": False}
OPENAI_RECORD = [
    {"role": "system", "content": "You are a support agent."},
    {"role": "user", "content": "Where is order 7?"},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [
            {"id": "a", "type": "function", "function": {"name": "find", "arguments": '{"n": 7}'}}
        ],
    },
    {"role": "tool", "tool_call_id": "a", "content": "shipped"},
    {"role": "user", "content": "Well?"},
]
ANTHROPIC_RECORD = [
    *OPENAI_RECORD[:2],
    {
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": "I should look.", "signature": "x"},
            {"type": "tool_use", "id": "a", "name": "find", "input": {"n": 7}},
        ],
    },
    {
        "role": "user",
        "content": [
            {"type": "tool_result", "tool_use_id": "a", "content": "shipped"},
            {"type": "text", "text": "Well?"},
        ],
    },
]


def ask(text="A private question", **options):
    return llm.configured("solver").complete("Be brief.", [{"role": "user", "content": text}], **options)


def failure():
    with pytest.raises(llm.ModelError) as raised:
        ask()
    return raised.value


def heard(server, system, messages):
    seen = []
    server.answer = lambda *question: seen.extend(question) or "ok"
    llm.configured("solver").complete(system, messages)
    return seen[0], [(message["role"], message["content"]) for message in seen[1]]


def body_of(provider, text, usage):
    if provider == "openai":
        return {"choices": [{"message": {"content": text}, "finish_reason": "stop"}], "usage": usage}
    return {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn", "usage": usage}


def test_a_question_is_sent_and_answered(server):
    server.answer = lambda system, messages: f"{system} {messages[0]['content']}"
    reply = ask("你好\ud800", max_tokens=9)
    assert (reply.text, reply.cut_off, reply.refused) == ("Be brief. 你好\ufffd", False, False)
    assert (server.requests[0]["max_tokens"], server.requests[0]["temperature"]) == (9, 0)
    ask(temperature=None)
    assert "temperature" not in server.requests[1]


def test_tokens_are_the_servers_or_else_estimated(server, provider):
    usage = {"prompt_tokens": 70, "completion_tokens": 5}
    usage |= {"input_tokens": 30, "cache_read_input_tokens": 40, "output_tokens": 5}
    server.answer = lambda *_: Response(body_of(provider, "an answer", usage))
    assert (ask().input_tokens, ask().tokens) == (70, 75)
    usage = None
    reply = ask("Why?")
    assert reply.input_tokens == estimate_tokens("Be brief.") + estimate_tokens("Why?")
    assert reply.output_tokens == estimate_tokens("an answer")


@pytest.mark.parametrize("reason", ["cut_off", "refused"])
def test_an_unfinished_reply_says_why(server, reason):
    server.answer = lambda *_: Stopped("I", reason)
    reply = ask()
    assert (reply.text, reply.cut_off, reply.refused) == ("I", reason == "cut_off", reason == "refused")


@pytest.mark.parametrize("provider", ["openai"])
def test_a_local_models_thoughts_are_not_its_answer(server):
    server.answer = lambda *_: "<think>Maybe cash.</think>\n\ncredit"
    assert ask().text == "credit"


@pytest.mark.parametrize("record", [OPENAI_RECORD, ANTHROPIC_RECORD], ids=["from openai", "from anthropic"])
def test_either_record_goes_to_either_provider(server, record):
    assert heard(server, "Memory.", record) == (
        "Memory.\n\nYou are a support agent.",
        [
            ("user", "Where is order 7?"),
            ("assistant", '[Called find] {"n": 7}'),
            ("user", "[Result of find] shipped\n\nWell?"),
        ],
    )


def test_a_conversation_begins_and_ends_with_the_user(server):
    record = [{"role": "assistant", "content": "Hello"}, {"role": "user", "content": " "}]
    assert heard(server, "", record) == ("", [("user", OPENING), ("assistant", "Hello"), ("user", CONTINUE)])
    assert heard(server, "", []) == ("", [("user", OPENING)])


def test_a_schema_is_sent_in_the_providers_form(server, provider):
    ask(schema=SCHEMA)
    body = server.requests[0]
    shape = (
        body["response_format"]["json_schema"] if provider == "openai" else body["output_config"]["format"]
    )
    assert shape["schema"] == SCHEMA


def test_a_model_that_takes_no_schema_is_told_of_it(server):
    server.unsupported = {"response_format", "output_config"}
    server.answer = lambda system, messages: system
    assert '"additionalProperties": false' in ask(schema=SCHEMA).text


def test_a_refused_temperature_is_dropped_and_remembered(server):
    server.unsupported = {"temperature"}
    assert ask().text == ask().text == "ok"
    assert ["temperature" in body for body in server.requests] == [True, False, False]


@pytest.mark.parametrize("provider", ["openai"])
def test_a_reasoning_model_keeps_its_limit_under_the_new_name(server):
    server.unsupported = {"temperature", "max_tokens"}
    assert ask(max_tokens=9).text == "ok"
    assert server.requests[-1]["max_completion_tokens"] == 9


def test_a_server_that_always_blames_a_parameter_is_not_asked_for_ever(server):
    server.fail_next(400, 9, message="temperature is wrong")
    assert failure().permanent
    assert len(server.requests) == 2


@pytest.mark.parametrize("status", [429, 500, 503, 529])
def test_a_passing_failure_is_retried_three_times(server, status):
    server.fail_next(status, 3)
    assert ask().text == "ok"
    server.fail_next(status, 9)
    assert not failure().permanent
    assert len(server.requests) == 8


@pytest.mark.parametrize("wait", ["30", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_wait_past_the_deadline_is_not_taken(server, monkeypatch, wait):
    monkeypatch.setenv("MEMORYREVIEW_MODEL_TIMEOUT", "7")
    server.fail_next(429, retry_after=wait)
    assert not failure().permanent
    assert len(server.requests) == 1


@pytest.mark.parametrize("trickles", [False, True], ids=["silent", "trickling"])
def test_a_server_that_never_finishes_times_out(server, monkeypatch, trickles):
    ask()
    monkeypatch.setenv("MEMORYREVIEW_MODEL_TIMEOUT", "0.2")
    monkeypatch.setattr(providers, "RETRIES", 1)
    over = threading.Event()

    def blanks():
        while not over.wait(0.01):
            yield b"\n" * trickles

    server.answer = lambda *_: Response(blanks())
    try:
        error = failure()
    finally:
        over.set()
    assert (error.permanent, "MEMORYREVIEW_MODEL_TIMEOUT" in str(error)) == (False, True)


def test_a_server_that_is_down_is_a_passing_failure(server, monkeypatch):
    monkeypatch.setattr(providers, "RETRIES", 0)
    server.__exit__()
    error = failure()
    assert (error.permanent, "MEMORYREVIEW_MODEL_URL" in str(error)) == (False, True)


@pytest.mark.parametrize(
    ("variable", "words"),
    [
        ("MEMORYREVIEW_MODEL_KEY", "did not accept the key"),
        ("MEMORYREVIEW_SOLVER_MODEL_KEY", "did not accept the key"),
        ("MEMORYREVIEW_MODEL", "no model of that name"),
    ],
)
def test_a_wrong_key_or_name_says_which_variable_to_mend(server, monkeypatch, variable, words):
    monkeypatch.setenv(variable, "sk-wrong")
    error = failure()
    assert error.permanent
    assert words in str(error)
    assert str(error).endswith(f"{variable}.")
    assert "sk-wrong" not in "".join(traceback.format_exception(error))
    assert len(server.requests) == 1


def test_a_wrong_path_blames_the_url(server, monkeypatch):
    monkeypatch.setenv("MEMORYREVIEW_MODEL_URL", server.url + "/wrong")
    assert "no chat API at that address (HTTP 404). Check MEMORYREVIEW_MODEL_URL" in str(failure())


@pytest.mark.parametrize(
    ("provider", "status", "message", "code", "words"),
    [
        ("openai", 429, "You exceeded your current quota.", "insufficient_quota", "no credit"),
        ("anthropic", 400, "Your credit balance is too low to access the API.", None, "no credit"),
        ("anthropic", 402, None, None, "no credit"),
        ("openai", 400, "Please reduce the length.", "context_length_exceeded", "too long"),
        ("anthropic", 400, "prompt is too long: 250000 tokens > 200000 maximum", None, "too long"),
        ("anthropic", 413, None, None, "too long"),
        ("openai", 403, None, None, "may not use"),
        ("openai", 400, "Cannot parse 'A private question'", None, "refused the request"),
    ],
)
def test_permanent_failures_are_put_in_plain_words(server, status, message, code, words):
    server.fail_next(status, 4, message=message, code=code)
    error = failure()
    assert error.permanent
    assert words in str(error)
    assert "private" not in str(error)


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"<html>Sign in</html>",
        b"\xff\xfe\xfd",
        [],
        {"error": {"message": "upstream failed"}},
        {"choices": [], "content": None},
        {"choices": [{"message": {}}], "content": ""},
        {"choices": [{"message": {"content": 7}}], "content": [{"type": "text", "text": 7}]},
        {"choices": [{"message": {"content": ""}, "finish_reason": "error"}]},
    ],
)
def test_nonsense_is_an_error_and_never_an_answer(server, body):
    server.answer = lambda *_: Response(body)
    error = failure()
    assert (error.permanent, "not a model's reply" in str(error)) == (False, True)


def test_a_redirect_is_not_followed(server):
    server.answer = lambda *_: Response(b"", 307, {"Location": f"{server.url}/chat/completions"})
    assert "HTTP 307" in str(failure())
    assert len(server.requests) == 1


def test_a_local_server_needs_no_key_and_is_sent_no_other(server, monkeypatch):
    server.key = None
    monkeypatch.delenv("MEMORYREVIEW_MODEL_KEY")
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "sk-ambient")
    assert ask().text == "ok"
    assert "sk-ambient" not in str(server.headers)


def test_threads_share_a_model(server):
    together = threading.Barrier(4, timeout=60)
    server.answer = lambda system, messages: (together.wait(), system)[1]
    model = llm.configured("solver")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda word: model.complete(word, []).text, "abcd")) == list("abcd")
