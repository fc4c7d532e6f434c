from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from memoryreview.lib.errors import Conflict, Forbidden, NotFound
from memoryreview.models import Decision
from memoryreview.review.undo import undo
from tests.world import World


def merge_of(world, *memories):
    return world.change("merge", *memories, text="AB.", applies_when="Always.", confidence=0.8)


def undo_last(world):
    return undo(str(Decision.objects.latest("seq").pk), actor=world.operator)


def test_approval_makes_the_first_version_from_the_edited_revision(world):
    decided = world.decide(world.propose(), edits={"text": "Edited.", "kind": "fact"})
    assert (decided["state"], decided["revision"], decided["decision"]["action"]) == (
        "approved",
        2,
        "approve",
    )
    memory = world.agent.get(f"/memories/{decided['memory']}")
    expected = {"version": 1, "status": "active", "text": "Edited.", "kind": "fact", "seq": world.seq}
    assert memory.items() >= expected.items()
    assert world.recall()["memories"] == [memory]


def test_a_decision_that_makes_no_sense_names_its_field(world):
    proposal, memory = world.propose("Waiting."), world.memory()
    for decide, subject, action, fields, field in [
        (world.decide, proposal, "reject", {}, "reason"),
        (world.decide, proposal, "reject", {"reason": " \u200b"}, "reason"),
        (world.decide, proposal, "reject", {"reason": "No.", "edits": {"text": "A."}}, "edits"),
        (world.decide, proposal, "downgrade", {}, "to"),
        (world.decide, proposal, "approve", {"to": "tentative"}, "to"),
        (world.decide, proposal, "approve", {"share": ["run-1"]}, "share"),
        (world.decide, proposal, "approve", {"override": True}, "reason"),
        (world.decide, proposal, "approve", {"revision": None}, "revision"),
        (world.decide, proposal, "revert", {}, "action"),
        (world.act, memory, "edit", {}, "edits"),
        (world.act, memory, "edit", {"edits": {"family": "shop"}}, "edits.family"),
        (world.act, memory, "edit", {"to": "episodes"}, "to"),
        (world.act, memory, "downgrade", {"to": "active"}, "to"),
        (world.act, memory, "retire", {"to_version": 1}, "to_version"),
        (world.act, memory, "revert", {"to_version": 1}, "to_version"),
        (world.act, memory, "reaffirm", {"edits": {"text": "A."}}, "edits"),
    ]:
        assert decide(subject, action, status=422, **fields)["field"] == field


def test_only_an_admin_may_override_and_it_is_harmless_when_nothing_blocks(world):
    proposal, insist = world.propose(), {"override": True, "reason": "Urgent."}
    world.decide(proposal, status=403, **insist)
    memory = world.read(world.decide(proposal, by=world.admin, **insist)["memory"])
    world.act(memory, "retire", status=403, **insist)
    assert world.act(memory, "retire", by=world.admin, **insist)["status"] == "retired"


def test_tentative_text_is_marked_and_has_half_its_confidence_at_most(world):
    assert world.decide(world.propose("A."), "downgrade", to="tentative")["state"] == "downgraded"
    world.act(world.memory("B."), "downgrade", to="tentative", edits={"confidence": 1})
    recalled = world.recall()
    assert [(memory["status"], memory["confidence"]) for memory in recalled["memories"]] == [
        ("tentative", 0.4)
    ] * 2
    assert recalled["prompt"].count('status="unverified"') == 2


def test_a_memory_steps_only_down_and_a_retired_one_can_only_be_reverted(world):
    memory = world.act(world.memory(), "downgrade", to="tentative")
    world.act(memory, "downgrade", to="tentative", status=409)
    memory = world.act(memory, "downgrade", to="episodes")
    world.act(memory, "downgrade", to="tentative", status=409)
    memory = world.act(memory, "retire")
    for action, fields in [("retire", {}), ("reaffirm", {}), ("edit", {"to": "active"})]:
        world.act(memory, action, status=409, **fields)
    assert world.act(memory, "revert")["status"] == "episodes"


def test_a_downgrade_to_episodes_serves_the_supporting_ones_as_they_were_then(world):
    failed, worked = (world.episode(outcome=outcome)["id"] for outcome in ("failure", "unknown"))
    against = {"episode": world.episode()["id"], "stance": "contradicts"}
    proposal = world.propose("The lesson.", sources=[failed, worked, against, world.episode("shop")["id"]])
    world.agent.post(f"/episodes/{worked}/feedback", {"outcome": "success"})
    world.decide(proposal, "downgrade", to="episodes")
    world.agent.post(f"/episodes/{worked}/feedback", {"outcome": "failure", "feedback": "Unreviewed."})
    recalled = world.recall()
    served = [(episode["id"], episode["outcome"]) for episode in recalled["episodes"]]
    assert (served, recalled["memories"]) == ([(worked, "success"), (failed, "failure")], [])
    assert recalled["prompt"].index("worked example") < recalled["prompt"].index("went wrong")
    assert "The lesson." not in str(recalled)
    assert "Unreviewed." not in str(recalled)


@pytest.mark.parametrize("op", ["update", "merge"])
def test_keeping_only_the_episodes_of_a_change_leaves_its_targets_alone_even_when_stale(world, op):
    a, b = world.memory("A."), world.memory("B.")
    proposal = merge_of(world, a, b) if op == "merge" else world.change("update", a, text="New.")
    world.edit(a, text="A2.")
    made = world.read(world.decide(proposal, "downgrade", to="episodes")["memory"])
    assert (made["version"], made["status"], world.served()) == (1, "episodes", ["A2.", "B."])


@pytest.mark.parametrize("to", ["tentative", "episodes"])
def test_a_retirement_cannot_be_downgraded(world, to):
    retirement = world.change("retire", world.memory())
    assert "retirement" in world.decide(retirement, "downgrade", to=to, status=409)["detail"]


def test_reaffirming_moves_only_the_review_date(world):
    world.admin.patch("/families/refunds", {"review_days": 7})
    memory = world.memory()
    kept = world.act(memory, "reaffirm")
    assert {name for name in memory if memory[name] != kept[name]} == {
        "version",
        "seq",
        "created_at",
        "review_by",
    }
    assert round((datetime.fromisoformat(kept["review_by"]) - timezone.now()) / timedelta(days=1)) == 7
    chosen = {"review_by": "2999-01-01T00:00:00Z"}
    assert world.act(kept, "reaffirm", edits=chosen).items() >= chosen.items()


@pytest.mark.parametrize(
    ("steps", "served"),
    [
        ("revert", []),
        ("B revert", ["A"]),
        ("B C revert", ["B"]),
        ("B C revert revert", ["A"]),
        ("B revert revert", []),
        ("B revert C revert", ["A"]),
        ("B reaffirm revert", ["A"]),
        ("B retire revert", ["B"]),
        ("B C 1 revert", []),
        ("B revert 2", ["B"]),
        ("revert 1", ["A"]),
        ("B C 1 undo", ["C"]),
        ("B C 1 undo revert", ["B"]),
        ("B C undo revert", ["A"]),
        ("B undo undo revert", ["A"]),
    ],
)
def test_revert_goes_to_the_newest_version_that_serves_something_else_and_was_not_reverted(
    world, steps, served
):
    memory = world.memory("A")
    for step in steps.split():
        if step == "undo":
            undo_last(world)
        elif step.isdigit():
            world.act(memory, "revert", to_version=int(step))
        elif step.isupper():
            world.edit(memory, text=step)
        else:
            world.act(memory, step)
        memory = world.read(memory["id"])
    assert (world.served(), memory["version"]) == (served, 1 + len(steps.split()))


def test_revert_passes_over_a_version_that_serves_the_same_episodes(world):
    memory = world.act(world.memory(), "downgrade", to="episodes")
    quoted = world.edit(memory, sources=[memory["sources"][0] | {"quote": "order"}])
    assert world.act(quoted, "revert")["status"] == "active"


def test_a_merge_retires_its_targets_and_its_revert_brings_them_back(world):
    a, b = world.memory("A."), world.memory("B.")
    merged = world.read(world.decide(merge_of(world, a, b))["memory"])
    assert world.served() == ["AB."]
    assert merged["sources"][1:] == a["sources"] + b["sources"]
    assert world.act(merged, "revert")["status"] == "retired"
    assert world.served() == ["A.", "B."]
    undo_last(world)
    assert world.served() == ["AB."]


def test_reverting_a_merge_leaves_a_target_that_has_moved_on(world):
    a, b = world.memory("A."), world.memory("B.")
    merged = world.read(world.decide(merge_of(world, a, b))["memory"])
    world.edit(world.act(world.read(a["id"]), "revert"), text="A2.")
    world.act(merged, "revert")
    assert world.served() == ["A2.", "B."]


@pytest.mark.parametrize("kind", ["add", "update", "merge", "retire", "reject", "tentative", "episodes"])
def test_undo_reopens_a_proposal_and_reverses_what_it_made(world, kind):
    a, b = world.memory("A."), world.memory("B.")
    make = {
        "add": world.propose,
        "merge": lambda: merge_of(world, a, b),
        "retire": lambda: world.change("retire", a, b),
    }
    proposal = make.get(kind, lambda: world.change("update", a, text="New."))()
    decision = {"action": "downgrade", "to": kind} if kind in ("tentative", "episodes") else {}
    decision = {"action": "reject", "reason": "No."} if kind == "reject" else decision
    before = world.recall()["prompt"]
    world.decide(proposal, "undo", status=409)
    world.decide(proposal, **decision)
    after = world.recall()["prompt"]
    assert (after == before) == (kind == "reject")
    reopened = world.decide(proposal, "undo")
    assert reopened.items() >= {"state": "pending", "stale": False, "decision": None, "memory": None}.items()
    assert world.recall()["prompt"] == before
    world.decide(reopened, **decision)
    assert world.recall()["prompt"] == after


def test_undo_is_a_conflict_once_any_version_that_it_made_has_moved_on(world):
    a, b = world.memory("A."), world.memory("B.")
    merge = world.decide(merge_of(world, a, b))
    world.act(world.read(b["id"]), "revert")
    world.decide(merge, "undo", status=409)
    assert world.served() == ["B.", "AB."]


@pytest.mark.parametrize("on", ["proposal", "memory"])
def test_one_decision_is_undone_once_and_only_by_its_projects_reviewers(world, on):
    memory = world.memory("A.")
    if on == "memory":
        world.edit(memory, text="B.")
    pk = Decision.objects.latest("seq").pk
    outsiders = [World("other").admin, world.person("reviewer", families=["shop"])]
    for caller, refusal in [(world.viewer, Forbidden), *((outsider, NotFound) for outsider in outsiders)]:
        with pytest.raises(refusal):
            undo(str(pk), actor=caller.actor)
    undo(str(pk), actor=world.reviewer.actor)
    with pytest.raises(Conflict):
        undo(str(pk), actor=world.reviewer.actor)
    assert world.served() == (["A."] if on == "memory" else [])
