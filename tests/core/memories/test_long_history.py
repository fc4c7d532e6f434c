"""A long history is read only as far as it is needed."""

import pytest
from bs4 import BeautifulSoup

from memoryreview.core.memories import blame, queries, wordings
from memoryreview.models import Source


@pytest.fixture
def memory(world, monkeypatch):
    """Seven versions, which are read two at a time. Versions 5 and 6 only repeat the fourth."""
    monkeypatch.setattr(queries, "_VERSIONS_AT_A_TIME", 2)
    monkeypatch.setattr(blame, "_PAGE", 2)
    memory = world.memory("Greet them.\nRefund up to $200.")
    for word in ("kindly", "warmly", "gladly"):
        memory = world.edit(memory, text=f"Greet them.\nRefund {word}.")
    memory = world.act(world.act(memory, "reaffirm"), "reaffirm")
    return world.edit(memory, text="Greet them.\nRefund politely.")


def test_checks_read_the_latest_wordings_and_the_first(world, memory, monkeypatch):
    monkeypatch.setattr(wordings, "MOST_COMPARED", 2)
    version = queries.get_memory(memory["id"], actor=world.operator).current
    earlier = wordings.earlier_wordings(version)
    assert [each.number for each in earlier] == [6, 3, 1]
    assert wordings.rewrites_without_evidence(version, earlier) == 2


def test_blame_and_a_revert_reach_across_pages(world, memory):
    runs = world.viewer.get(f"/memories/{memory['id']}/blame")["items"]
    assert [run["version"] for run in runs] == [1, 7, 1]
    texts = [(memory := world.act(memory, "revert"))["text"] for _ in range(4)]
    assert [text.split()[-1] for text in texts] == ["gladly.", "warmly.", "kindly.", "$200."]


def test_the_page_lists_some_versions_compares_any_and_loads_only_their_sources(world, memory, monkeypatch):
    monkeypatch.setattr("memoryreview.web.views.memories._VERSIONS_LISTED", 3)
    from_db, loaded = Source.from_db, []
    monkeypatch.setattr(Source, "from_db", lambda *row: loaded.append(source := from_db(*row)) or source)
    answer = world.browser("viewer").get(f"/p/default/memories/{memory['id']}?page=2&from=1&version=7")
    page = BeautifulSoup(answer.text, "html.parser")
    assert [each.text for each in page.select(".timeline b")] == ["Version 4", "Version 3", "Version 2"]
    assert "Version 1 → 7" in page.text and len(page.select(".pager a")) == 2
    assert len({source.version_id for source in loaded}) == 2
