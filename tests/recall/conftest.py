import pytest

from memoryreview.recall import shelves


@pytest.fixture
def new_process(monkeypatch):
    """Call it to forget every index, as a process that has just started."""

    def start():
        monkeypatch.setattr(shelves, "_cache", shelves._Cache())
        return shelves._cache

    return start
