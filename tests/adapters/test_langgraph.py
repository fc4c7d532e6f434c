import asyncio
import importlib
import sys
from typing import TypedDict

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore, InvalidNamespaceError

from memoryreview.adapters.langgraph import ReviewedStore
from memoryreview.adapters.langgraph_items import parse_path, path_for, to_text, to_value
from memoryreview.client import Invalid
from memoryreview.schemas.sessions import FileIn
from tests.adapters.helpers import approve_all, recipe, waiting

SHARED, KIM = ("refunds",), ("refunds", "kim")
TEXTS = st.text(st.characters(exclude_categories=()) | st.sampled_from(" .%/\\\n`:#\x85\u0301"), max_size=12)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@pytest.fixture
def store(client):
    return ReviewedStore(client)


def bare(item):
    return {name: value for name, value in item.value.items() if name != "_review"}


def keys(items):
    return [item.key for item in items]


def test_the_recipe(client, world, capsys):
    for _ in range(2):
        exec(recipe("how-to/adapters.md", "LangGraph"), {})
        approve_all(world)
    before, after = capsys.readouterr().out.splitlines()
    assert before == "I know: []" and "I prefer vouchers." in after and "A refund is due." in after


def test_an_async_graph_reads_only_what_was_approved(store, world):
    class State(TypedDict):
        seen: object

    async def remember(state: State, *, store: BaseStore):
        await store.aput(KIM, "food", {"likes": ["tea"]})
        item = await store.aget(KIM, "food")
        return {"seen": item and (bare(item), keys(await store.asearch(KIM)))}

    graph = StateGraph(State).add_node(remember).add_edge(START, "remember").compile(store=store)
    assert asyncio.run(graph.ainvoke({"seen": None})) == {"seen": None}
    approve_all(world)
    assert asyncio.run(graph.ainvoke({"seen": None})) == {"seen": ({"likes": ["tea"]}, ["food"])}
    assert not waiting(world)


def test_keys_and_values_come_back_after_approval_and_read_well(store, world):
    values = {
        "profile": {"name": "金", "tags": ["no", 1.5, None], "notes": "One.\nTwo."},
        "../a b/%2F ": {"text": "Odd key."},
        "": {},
        "长" * 600: {"text": "Long key."},
    }
    for key, value in values.items():
        store.put((*KIM, "scratch"), key, value)
    assert "name: 金\ntags:\n- 'no'\n- 1.5\n- null\nnotes: |-\n  One.\n  Two.\n" in str.join(
        "", (p["text"] for p in waiting(world))
    )
    assert store.search(KIM) == []
    approve_all(world)
    assert {item.key: bare(item) for item in store.search((*KIM, "scratch"))} == values
    assert store.get((*KIM, "scratch"), "长" * 600) and not store.get(KIM, "profile")


@settings(deadline=None)
@given(st.lists(TEXTS.filter(lambda label: label and "." not in label), max_size=2), TEXTS)
@example(["examples"], "..")
@example(["a"], "e\u0301")
@example([], "\n\u0301")
def test_any_key_has_a_path_that_the_server_keeps_as_it_is(folders, key):
    path = path_for(tuple(folders), key)
    assert FileIn.read({"family": "f", "session": "s", "text": "", "path": path}).path == path
    assert parse_path(path, None) == (tuple(folders), key) and not path.startswith(("scratch/", "examples/"))


@settings(deadline=None, max_examples=40)
@given(st.dictionaries(st.just("text") | st.text(), JSON, max_size=3))
@example({"text": "```yaml\na: 1\n```"})
@example({"a": "one\x85two\n", "b": "2026-01-01", "c": "kept\n\n"})
@example({"text": "nul \0"})
def test_any_value_survives_as_text(value):
    assert to_value(to_text(value)) == value and "\0" not in to_text(value)


def test_repeated_puts_share_a_proposal_and_a_deletion_waits(client, store, world):
    for number in range(3):
        ReviewedStore(client).put(KIM, "count", {"n": number, "_review": {"applies_when": "Counting."}})
    assert [(each["revision"], each["applies_when"]) for each in waiting(world)] == [(3, "Counting.")]
    approve_all(world)
    store.delete(KIM, "count")
    store.delete(KIM, "missing")
    assert bare(store.get(KIM, "count")) == {"n": 2}
    approve_all(world)
    assert store.get(KIM, "count") is None


def test_other_memory_is_visible_with_its_conditions_and_is_changed_against_the_version_read(store, world):
    memory = world.act(
        world.memory("Refund as a voucher.", not_when="In store."), "downgrade", to="tentative"
    )
    (item,) = store.search(SHARED)
    review = item.value["_review"]
    assert (review["status"], review["not_when"]) == ("unverified", "In store.") and review["applies_when"]
    store.put(SHARED, item.key, item.value)
    assert not waiting(world)
    world.edit(memory, not_when="By phone.")
    store.put(SHARED, item.key, item.value | {"text": "Refund in cash."})
    assert [(each["op"], each["stale"]) for each in waiting(world)] == [("update", True)]


def test_subjects_and_families_are_isolated(store, world):
    world.memory("Shared.", "shop", path="a")
    world.memory("Shared, in a folder.", "shop", path="kim-lee/b")
    places = [("shop", "kim-lee"), ("shop", "kim_lee"), ("shop", "%"), ("shop-eu", "kim-lee")]
    for place in places:
        store.put(place, "a", {"text": f"About {place}."})
    approve_all(world)
    for place in places:
        assert [bare(item) for item in store.search(place)] == [{"text": f"About {place}."}]
    assert keys(store.search(("shop",))) == keys(store.search(())) == ["a", "kim-lee/b"]
    assert bare(store.get(("shop",), "a")) == {"text": "Shared."}
    for subject in (" kim-lee", "*"):
        with pytest.raises(ValueError, match="cannot name"):
            store.get(("shop", subject), "a")


def test_search_ranks_then_filters_then_pages(store, world):
    for number, text in enumerate(("Likes tea.", "Runs on Sundays.", "周末喜欢去爬山看日出")):
        store.put(KIM, f"k{number}", {"about": text, "n": number, "by": {"who": "kim"}})
    approve_all(world)
    for query, first in (("爬山看日出", "k2"), ("爬山", "k2"), ("山", "k2"), ("running", "k1")):
        assert keys(store.search(KIM, query=query, limit=1)) == [first]
    assert keys(store.search(KIM, query="山", filter={"n": {"$gte": 1}}, offset=1)) == ["k1"]
    assert keys(store.search(KIM, filter={"by": {"who": "kim"}, "n": {"$ne": 1}})) == ["k0", "k2"]
    assert store.search(KIM, filter={"absent": {"$gt": 0}}) == []
    with pytest.raises(ValueError, match="no filter operator"):
        store.search(KIM, filter={"n": {"$in": [1]}})


def test_namespaces_are_listed_and_the_layout_can_be_changed(client, store, world):
    world.memory("Shared.")
    world.memory("Elsewhere.", "shop")
    world.memory("Everywhere.", "*", subject="kim", path="all")
    world.memory("Filed.", subject="kim", path="orders/open/a")
    assert store.list_namespaces() == [SHARED, ("shop",)]
    assert store.list_namespaces(offset=1, limit=1) == [("shop",)]
    assert store.list_namespaces(prefix=KIM, max_depth=3) == [KIM, (*KIM, "orders")]
    assert store.list_namespaces(prefix=("*", "kim"), suffix=("open",)) == [(*KIM, "orders", "open")]
    other = ReviewedStore(client, "{subject}/memories", family="refunds")
    assert keys(other.search(("kim",))) == ["all", "a"] and other.search(()) == []
    with pytest.raises(InvalidNamespaceError, match="fits none"):
        other.put(("kim", "notes"), "a", {"text": "One."})


def test_bad_input_names_its_cause(client, store):
    for value, cause in (
        ({"at": object()}, "JSON"),
        ({"text": "One.", "_review": {"state": "approved"}}, "_review"),
    ):
        with pytest.raises(ValueError, match=cause):
            store.put(KIM, "a", value)
    with pytest.raises(Invalid, match="blank"):
        store.put(KIM, "a", {"text": " "})
    for layout, cause in (("{subject}", "pass `family`"), ("{family}/{user}", "each label")):
        with pytest.raises(ValueError, match=cause):
            ReviewedStore(client, layout)


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "langgraph.store.base", None)
    monkeypatch.delitem(sys.modules, "memoryreview.adapters.langgraph")
    with pytest.raises(ImportError, match=r"pip install .*\[langgraph\]"):
        importlib.import_module("memoryreview.adapters.langgraph")
