from types import SimpleNamespace

from memoryreview.api import auth


def test_each_token_has_its_own_allowance_and_earns_it_back(world, settings, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 1000.0)
    monkeypatch.setattr(auth, "time", clock)
    settings.RATE_LIMIT = 7

    def statuses(count):
        return [world.agent.send("POST", "/recall", {"family": "a"}).status_code for _ in range(count)]

    assert statuses(8) == [200] * 7 + [429]
    for path in ("/api/v1/episodes", "/v1/traces", "/mcp"):
        refused = world.agent.client.post(path, {}, "application/json")
        assert (refused.status_code, refused["Retry-After"]) == (429, "9")
        assert "7 requests a minute" in refused.text
    world.recall(by=world.viewer)
    clock.monotonic = lambda: 1009.0
    assert statuses(2) == [200, 429]
