import pytest

from memoryreview.recall import cache


@pytest.fixture
def new_process(monkeypatch):
    """Call it to forget every index, as a process that has just started."""

    def start():
        monkeypatch.setattr(cache, "_cache", cache._Cache())
        return cache._cache

    return start
