import threading

import pytest

from memoryreview.lib.llm import ModelError
from memoryreview.lib.llm.embeddings.remote import RemoteModel
from tests.standin import Response, StandIn


@pytest.fixture
def server():
    with StandIn() as server:
        server.embed = lambda texts: [[1.0, 0.0]] * len(texts)
        yield server


def model_at(server, key=""):
    return RemoteModel("small", server.env("openai")["MEMORYREVIEW_MODEL_URL"], key)


@pytest.mark.parametrize(("key", "sent"), [("", None), ("ours", "Bearer ours")])
def test_nothing_from_the_sdks_own_variables_is_sent(server, monkeypatch, key, sent):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "private")
    assert model_at(server, key).embed(["a"], 60) == [[1.0, 0.0]]
    assert server.requests == [{"model": "small", "input": ["a"]}]
    assert server.headers[0].get("authorization") == sent
    assert "private" not in str(server.headers)


@pytest.mark.parametrize("status", [200, 500])
def test_a_response_that_never_ends_times_out(server, status):
    over = threading.Event()

    def blank_lines():
        while not over.wait(0.01):
            yield b"\n"

    server.embed = lambda texts: Response(blank_lines(), status)
    try:
        with pytest.raises(ModelError, match="did not answer in"):
            model_at(server).embed(["a"], 0.2)
    finally:
        over.set()


def test_a_failure_is_not_retried(server):
    server.embed = lambda texts: Response({}, 503)
    with pytest.raises(ModelError, match="HTTP 503"):
        model_at(server).embed(["a"], 60)
    assert len(server.requests) == 1
