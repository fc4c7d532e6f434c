import pytest

from memoryreview.lib.llm import model
from tests.standin import StandIn


@pytest.fixture(params=["openai", "anthropic"])
def provider(request):
    return request.param


@pytest.fixture
def server(provider, monkeypatch):
    # A later server may be given the same port.
    monkeypatch.setattr(model, "_refused", {})
    monkeypatch.setattr(model, "_needed_budget", {})
    with StandIn(key="sk-right-key", model="small") as server:
        for name, value in server.env(provider).items():
            monkeypatch.setenv(name, value)
        yield server
