"""A bad case is named, and can be corrected or removed."""

import pytest

from tests.evidence.replay.agents import follows_the_rule, replay_of, run_more


def add(world, **case):
    return world.reviewer.post("/cases/batch", {"items": [{"family": "refunds"} | case]})["items"][0]


@pytest.mark.parametrize(
    ("method", "body", "cases"), [("DELETE", None, 9), ("PATCH", {"expected": "vouch"}, 10)]
)
def test_a_case_that_cannot_be_graded_is_named_and_does_not_block_for_good(world, method, body, cases):
    world.replayable(9, grader="regex")
    bad = add(world, task="Refund the lamp", expected="(voucher")
    proposal = world.propose()
    world.play(follows_the_rule)
    assert "“Refund the lamp”" in replay_of(world, proposal)["error"]
    page = world.browser("reviewer").get(f"/p/default/proposals/{proposal['id']}")
    assert f"/cases/{bad['id']}" in page.text

    world.reviewer.call(method, f"/cases/{bad['id']}", body, 200)
    run_more(world, proposal)
    world.play(follows_the_rule)
    replay = replay_of(world, proposal)
    assert (replay["verdict"], replay["cases"], replay["attempt"]) == ("pass", cases, 1)


def test_an_edit_keeps_the_id_and_the_other_fields(world):
    case = add(world, key="k", task="Refund it", expected="cash", tags=["web"])
    path = f"/cases/{case['id']}"
    world.reviewer.patch(path, {"expected": "voucher", "revision": 1})
    assert (
        "default-reviewer edited it" in world.admin.patch(path, {"guard": True, "revision": 1}, 409)["detail"]
    )
    world.reviewer.patch(path, {"guard": True})
    (now,) = world.viewer.get("/cases")["items"]
    assert [now[name] for name in ("id", "key", "expected", "tags", "guard", "revision")] == [
        *(case["id"], "k", "voucher", ["web"], True, 3)
    ]
    assert (
        add(world, key="k", task="Refund it", expected="voucher", tags=["web"], guard=True)["id"]
        == case["id"]
    )
    world.reviewer.patch(path, {"task": " "}, 422)
    world.reviewer.patch(f"/cases/{add(world, task='Other')['id']}", {"key": "k"}, 409)
    assert len(world.viewer.ids("/cases")) == 2


def test_a_new_task_reaches_the_messages_that_a_model_is_sent(world):
    case = add(world, messages=[{"role": "user", "content": "Refund teh lamp"}])
    edited = world.reviewer.patch(f"/cases/{case['id']}", {"task": "Refund the lamp"})
    assert edited["messages"] == [{"role": "user", "content": "Refund the lamp"}]


def test_a_corrected_copy_is_said_to_be_unused(world):
    first = add(world, task="Refund it", expected="cash")
    assert (first["used_instead"], add(world, task="refund it", expected="voucher")["used_instead"]) == (
        None,
        first["id"],
    )
    reviewer, url = world.browser("reviewer"), "/p/default/families/refunds/cases"
    refused = reviewer.post(url, {"action": "add", "task": "Refund it", "expected": "credit"})
    assert refused.status_code == 409 and "Edit that one" in refused.text and "not used" in refused.text


def test_removing_the_cases_that_it_broke_takes_no_failure_back(world):
    cases = world.replayable(10)
    proposal = world.propose()
    world.play(lambda run: "cash" if "voucher." in run["prompt"] else "voucher")
    for case in cases[:9]:
        world.reviewer.call("DELETE", f"/cases/{case['id']}", None, 200)
    run_more(world, proposal)
    assert replay_of(world, proposal)["verdict"] == "fail"


def test_a_replay_can_be_stopped_and_goes_on_from_there(world):
    world.replayable(10)
    proposal = world.propose()
    for run in world.claim(5):
        world.runner.post(f"/replay/runs/{run['id']}", {"output": follows_the_rule(run)})
    assert world.reviewer.post(f"/proposals/{proposal['id']}/replay/stop")["replay"]["state"] == "stopped"
    assert world.claim() == []
    run_more(world, proposal)
    assert len(world.play(follows_the_rule)) == 25 and replay_of(world, proposal)["verdict"] == "pass"
