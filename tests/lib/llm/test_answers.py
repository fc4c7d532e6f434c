"""`answer` gives a whole answer to the whole prompt, or an error that names the cause."""

import pytest

from memoryreview.lib import llm
from tests.standin import Response, Stopped

pytestmark = pytest.mark.usefixtures("server")


def answer(text="Hi", **options):
    return llm.configured("solver").answer("", [{"role": "user", "content": text}], **options)


def failure(text="Hi"):
    with pytest.raises(llm.ModelError) as raised:
        answer(text)
    return raised.value


def thinks_for(server, tokens):
    server.answer = lambda *_: "42" if server.requests[-1]["max_tokens"] > tokens else Stopped("", "cut_off")


def test_a_model_that_thinks_gets_room_and_keeps_it(server):
    thinks_for(server, 5000)
    first, second = answer(answer_tokens=200), answer(answer_tokens=200)
    assert [request["max_tokens"] for request in server.requests] == [200, 6200, 6200]
    assert first.text == "42" and first.tokens > second.tokens


def test_a_cap_that_was_set_is_kept_to_and_named(server, monkeypatch):
    monkeypatch.setenv("MEMORYREVIEW_SOLVER_MODEL_MAX_TOKENS", "3000")
    thinks_for(server, 5000)
    error = failure()
    assert "3,000" in str(error) and "MEMORYREVIEW_SOLVER_MODEL_MAX_TOKENS" in str(error) and error.tokens
    assert [request["max_tokens"] for request in server.requests] == [3000]


def test_the_effort_is_sent_and_never_silently_dropped(server, provider, monkeypatch):
    monkeypatch.setenv("MEMORYREVIEW_MODEL_EFFORT", "Low")
    answer()
    sent = server.requests[0]
    assert (sent["reasoning_effort"] if provider == "openai" else sent["output_config"]["effort"]) == "low"
    server.fail_next(400, message="This model does not support output_config.effort.")
    assert "MEMORYREVIEW_MODEL_EFFORT" in str(failure())


@pytest.mark.parametrize(
    ("reply", "cause"),
    [(Stopped("vouch", "cut_off"), "cut off"), (Stopped("No.", "refused"), "refused"), (" ", "empty")],
)
def test_an_incomplete_answer_is_an_error(server, reply, cause):
    server.answer = lambda *_: reply
    assert cause in str(failure())


@pytest.mark.parametrize("provider", ["openai"])
class TestServersWithOpenAisApi:
    def replies(self, server, content="ok", reason="stop", **usage):
        choice = {"message": {"role": "assistant", "content": content}, "finish_reason": reason}
        server.answer = lambda *_: Response({"choices": [choice], "usage": usage})

    def test_a_filtered_answer_is_an_error(self, server):
        self.replies(server, "Half an ans", "content_filter")
        assert "content filter" in str(failure())

    def test_thoughts_with_no_opening_tag_are_dropped(self, server):
        self.replies(server, "Cash? No.\n</think>\n\nvoucher")
        assert answer().text == "voucher"

    @pytest.mark.parametrize(
        ("words", "counted", "cut"), [(4500, 4096, True), (9000, 2050, True), (3000, 4096, False)]
    )
    def test_a_prompt_that_the_server_cut_is_noticed(self, server, words, counted, cut):
        self.replies(server, prompt_tokens=counted)
        prompt = "refund " * words
        assert "OLLAMA_CONTEXT_LENGTH" in str(failure(prompt)) if cut else answer(prompt).text == "ok"

    def test_azures_refusals_name_their_cause(self, server, monkeypatch):
        server.fail_next(400, message="The response was filtered.", code="content_filter")
        assert "content filter" in str(failure())
        monkeypatch.setenv("MEMORYREVIEW_MODEL_URL", f"{server.url}?api-version=2024-10-21")
        assert "/openai/v1" in str(failure())


def test_nothing_from_an_sdks_own_variables_reaches_another_server(server, monkeypatch):
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "private")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Team: private\nAuthorization: Bearer private")
    assert answer().text == "ok" and "private" not in str(server.headers)


@pytest.mark.parametrize(("name", "value"), [("MAX_TOKENS", "16k"), ("MAX_TOKENS", "0"), ("EFFORT", "a lot")])
def test_a_bad_value_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"MEMORYREVIEW_MODEL_{name}", value)
    assert f"MEMORYREVIEW_MODEL_{name}" in str(failure())
