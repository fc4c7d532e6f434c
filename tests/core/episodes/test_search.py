"""The search index must find exactly what reading every episode finds."""

import random
from datetime import timedelta

import pytest
from django.db import connection

from memoryreview import tasks
from memoryreview.core.episodes import queries as episode_queries
from memoryreview.core.episodes import search_index
from memoryreview.models import Episode
from tests.erasure.test_files import files_holding
from tests.world import World, queries, work

WORDS = ["parcel", "parceled", "Café", "100%", 'say"when', "a_b", "退款申请", "NOT", "(late)*", "x"]
SEARCHES = [
    *WORDS,
    "arce",
    "CAFE late",
    "退款",
    "申请",
    "周末",
    "申请 parcel",
    "款",
    "款申请 x",
    "parcels",
    "0% a_b",
    "axb",
    '"""',
    "run-1",
    "par cel",
]


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(episode_queries, "_SCAN_LIMIT", 0)
    monkeypatch.setattr(search_index, "_EPISODES_IN_A_STEP", 7)
    monkeypatch.setattr(search_index, "_PAUSE_SECONDS", 0)


def record(world, numbers):
    chance = random.Random(numbers.start)
    items = [
        {"key": f"run-{n}", "family": f"f{n % 2}", "task": " ".join(chance.sample(WORDS, 3))} for n in numbers
    ]
    return [item["id"] for item in world.agent.post("/episodes/batch", {"items": items})["items"]]


def index():
    tasks.tick("test")
    work()


def paged(world, **query):
    page = world.viewer.get("/episodes", limit=4, **query)
    rest = paged(world, **query | {"cursor": page["next"]}) if page["next"] else []
    return [item["id"] for item in page["items"]] + rest


def by_reading(world, search, **filters):
    episodes = Episode.objects.filter(project=world.project, **filters).order_by("-seq")
    words = search.lower().replace("é", "e").split()
    return [each.pk for each in episodes if all(word in each.search_text for word in words)]


def test_the_database_has_its_index_and_a_search_uses_it(world):
    record(world, range(3))
    index()
    if connection.vendor == "sqlite":
        assert any("MATCH" in sql for sql in queries(lambda: paged(world, q="parcel")))
        assert not search_index._unindexed(world.project).exists()
    else:
        assert "memoryreview_episode_trigrams" in connection.introspection.get_constraints(
            connection.cursor(), Episode._meta.db_table
        )


def test_indexed_and_newer_episodes_are_found_alike_page_by_page(world):
    record(World("other"), range(10))
    record(world, range(30))
    index()
    record(world, range(30, 40))
    for search in SEARCHES:
        assert paged(world, q=search) == by_reading(world, search), search
    assert paged(world, q="parcel", family="f1") == by_reading(world, "parcel", family__name="f1") != []


def test_the_pages_of_a_search_in_the_browser(world):
    record(world, range(130))
    index()
    pages = [
        world.browser("viewer").get(f"/p/default/episodes?q=run&page={n}").context["window"]
        for n in (1, 2, 3)
    ]
    assert [row.pk for page in pages for row in page.rows] == by_reading(world, "run")
    assert [page.next for page in pages] == [2, 3, None]


def test_a_word_of_two_characters_uses_the_index_even_at_the_end_of_a_text(world):
    episode = world.episode(task="周末去爬山")["id"]
    index()
    assert paged(world, q="爬山") == [episode]
    used = any("MATCH" in sql for sql in queries(lambda: paged(world, q="爬山")))
    assert used == (connection.vendor == "sqlite")


def test_later_feedback_is_found_whether_or_not_its_episode_was_indexed(world):
    old, *_ = record(world, range(3))
    index()
    *_, new = record(world, range(3, 6))
    for episode in (old, new):
        world.agent.post(f"/episodes/{episode}/feedback", {"feedback": "Tangerine."})
    assert paged(world, q="tangerine") == [new, old]
    index()
    assert paged(world, q="tangerine") == [new, old] and len(paged(world, q="run")) == 6


@pytest.mark.django_db(transaction=True)
def test_an_erasure_leaves_no_trigram_in_the_files():
    world = World()
    # No other trigram starts with its first byte, so the index stores it whole.
    world.episode(subject="kim", task="𐌰𐌱𐌲")
    kept = record(world, range(20))
    index()
    assert bool(files_holding("𐌰𐌱𐌲")) == (connection.vendor == "sqlite")
    world.admin.post("/erasures", {"subject": "kim"})
    assert files_holding("𐌰𐌱𐌲") == [] and paged(world, q="run") == kept[::-1]


def test_indexing_stands_back_while_an_import_runs(world, monkeypatch):
    record(world, range(30))
    monkeypatch.setattr(search_index, "_IMPORT_WINDOW", timedelta(hours=1))
    monkeypatch.setattr(search_index, "_IMPORT_EVENTS", 20)
    assert list(search_index.fill()) == []
    monkeypatch.setattr(search_index, "_IMPORT_WINDOW", timedelta())
    assert len(list(search_index.fill())) == (5 if connection.vendor == "sqlite" else 0)
