import json

from django.core.files.uploadedfile import SimpleUploadedFile

PAGE = "/p/default/families/refunds/cases"
CASE = {"key": "c-1", "family": "refunds", "task": "Refund order 1", "expected": "voucher"}


def cases(world):
    return world.viewer.get("/cases")["items"]


def test_a_batch_is_all_or_none_and_a_repeat_is_the_same_case(world):
    (first,) = world.reviewer.post("/cases/batch", {"items": [CASE]})["items"]
    assert world.reviewer.post("/cases/batch", {"items": [CASE, CASE]})["items"] == [first, first]
    changed = {"items": [CASE | {"key": "c-2"}, CASE | {"expected": "cash"}]}
    assert world.reviewer.post("/cases/batch", changed, 409)["field"] == "items.1.key"
    assert len(cases(world)) == 1
    world.reviewer.call("DELETE", f"/cases/{first['id']}", None, 200)
    world.reviewer.post("/cases/batch", changed)
    assert [case["expected"] for case in cases(world)] == ["voucher", "cash"]


def test_suggestions_count_only_once_a_reviewer_accepts_them(world):
    known = world.episode(task="Known", expected="voucher")
    world.episode(task="known")
    judged = world.episode(task="Judged")
    reviewer = world.browser("reviewer")
    page = reviewer.get(PAGE).text
    assert (page.count('name="episode"'), cases(world)) == (2, [])
    reviewer.post(PAGE, {"episode": [known["id"], judged["id"]]})
    assert [(case["task"], case["expected"]) for case in cases(world)] == [
        ("Known", "voucher"),
        ("Judged", None),
    ]
    assert 'name="episode"' not in reviewer.get(PAGE, {"suggest": 1}).text


def test_a_case_from_an_episode_has_neither_its_answer_nor_its_old_memory(world):
    roles = [("system", "Old memory"), ("user", "Hello"), ("assistant", "Yes?"), ("user", "Refund it")]
    messages = [
        {"role": role, "content": text}
        for role, text in [*roles, ("assistant", "Voucher"), ("user", "Thanks")]
    ]
    world.browser("reviewer").post(PAGE, {"episode": world.episode(task=None, messages=messages)["id"]})
    assert [message["content"] for message in cases(world)[0]["messages"]] == ["Hello", "Yes?", "Refund it"]


def test_cases_are_typed_or_uploaded_and_a_bad_line_is_named(world):
    world.episode()
    reviewer = world.browser("reviewer")

    def upload(*records):
        text = "\r\n".join(map(json.dumps, records)).encode("utf-16")
        return reviewer.post(PAGE, {"action": "upload", "file": SimpleUploadedFile("c.jsonl", text)})

    reviewer.post(PAGE, {"action": "add", "task": "Typed", "tags": "web, big", "guard": "on"})
    assert "c.jsonl, line 2: task" in upload({"task": "Good"}, {"expected": "x"}).text
    upload({"type": "episode", "task": "Sneaked"})
    assert len(world.viewer.ids("/episodes")) == 1
    upload({"task": "Filed", "expected": 3})
    assert [(case["task"], case["tags"], case["guard"]) for case in cases(world)] == [
        ("Typed", ["big", "web"], True),
        ("Filed", [], False),
    ]
