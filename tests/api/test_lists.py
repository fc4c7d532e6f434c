import pytest

from tests.world import queries

LISTS = ["/episodes", "/proposals", "/memories", "/families", "/audit"]


def populate(world, number):
    """One of everything that a list might have to look up."""
    memory = world.memory(f"Lesson {number}.", f"family-{number}")
    world.agent.post(f"/episodes/{memory['sources'][0]['episode']}/feedback", {"score": 0.5})
    world.revise(world.change("update", memory, text="Reworded."), confidence=0.1)
    world.edit(memory, text="Edited.")


def test_pages_add_up_to_the_whole_list(world):
    for number in range(3):
        populate(world, number)
    for path in [*LISTS, f"/memories/{world.viewer.ids('/memories')[0]}/versions"]:
        whole = world.viewer.get(path, limit=500)
        pages = [world.viewer.get(path, limit=1)]
        while pages[-1]["next"]:
            pages.append(world.viewer.get(path, limit=1, cursor=pages[-1]["next"]))
        assert [page["items"] for page in pages] == [[item] for item in whole["items"]], path
        assert len(pages) > 1
        assert whole["next"] is None


def test_a_page_holds_fifty_and_new_rows_do_not_shift_the_next(world):
    items = [{"family": "refunds", "task": f"Task {number}"} for number in range(51)]
    world.agent.post("/episodes/batch", {"items": items})
    first = world.viewer.get("/episodes")
    world.episode()
    assert len(first["items"]) == 50
    assert [item["task"] for item in world.viewer.get("/episodes", cursor=first["next"])["items"]] == [
        "Task 0"
    ]


@pytest.mark.parametrize(
    ("path", "field", "value"),
    [
        ("/families", "limit", "0"),
        ("/audit", "limit", "many"),
        ("/episodes", "cursor", "c" + "9" * 30),
        ("/episodes", "since", "soon"),
        ("/proposals", "state", "lost"),
        ("/memories", "as_of", "-1"),
    ],
)
def test_a_bad_parameter_is_named(world, path, field, value):
    assert world.viewer.get(path, 422, **{field: value})["field"] == field


def test_blank_and_unknown_parameters_filter_nothing(world):
    world.memory()
    blank = dict.fromkeys(["family", "subject", "state", "status", "as_of", "since", "limit", "cursor"], "")
    for path in LISTS:
        assert world.viewer.get(path, colour="red", **blank) == world.viewer.get(path)


def test_a_longer_list_takes_no_more_queries(world):
    readers = [(world.viewer, path) for path in LISTS]
    readers += [(world.agent, "/proposals"), (world.agent, "/memories")]

    def counts():
        return [len(queries(lambda c=caller, p=path: c.get(p))) for caller, path in readers]

    populate(world, 0)
    before = counts()
    for number in range(1, 4):
        populate(world, number)
    assert counts() == before
    assert max(before) <= 9


def test_a_longer_history_takes_no_more_queries(world):
    memory = world.memory()
    path = f"/memories/{memory['id']}/versions"
    before = len(queries(lambda: world.viewer.get(path)))
    world.edit(world.edit(memory, text="Two."), text="Three.")
    assert len(queries(lambda: world.viewer.get(path))) == before
    assert [version["version"] for version in world.viewer.get(path)["items"]] == [3, 2, 1]


@pytest.mark.parametrize("path", ["/memories", "/memories/{id}"])
def test_an_etag_holds_until_the_memory_changes(world, path):
    memory = world.memory()
    path = path.format(**memory)
    known = {"If-None-Match": world.agent.send("GET", path)["ETag"]}
    world.propose("Not yet approved.")
    unchanged = world.agent.send("GET", path, headers=known)
    assert (unchanged.status_code, unchanged.content) == (304, b"")
    assert world.caller("runner").send("GET", path, headers=known).status_code == 403
    world.edit(memory, text="Changed.")
    assert "Changed." in world.agent.send("GET", path, headers=known).text


def test_memories_are_filtered_by_family_subject_status_and_words(world):
    shop, kim = world.memory("Café first.", "shop"), world.memory(subject="kim")
    retired = world.act(world.memory(), "retire")
    for query, memory in [
        ({"family": "shop"}, shop),
        ({"q": "CAFE"}, shop),
        ({"subject": "kim"}, kim),
        ({"status": "retired"}, retired),
    ]:
        assert world.viewer.ids("/memories", **query) == [memory["id"]]


def test_a_policy_keeps_what_is_left_out_and_resets_what_is_null(world):
    world.admin.patch("/families/新", {"review_days": 7, "budget_tokens": 500})
    family = world.admin.patch("/families/新", {"budget_tokens": None})
    assert (family["name"], family["review_days"], family["budget_tokens"]) == ("新", 7, 2000)
    assert world.viewer.get("/families")["items"] == [family]
    seq = world.seq
    world.admin.patch("/families/新", {"review_days": 7})
    assert world.admin.patch("/families/新", {"colour": None}, 422)["field"] == "colour"
    assert world.admin.patch("/families/...", {}, 422)["field"] == "name"
    assert world.seq == seq
