import pytest

from memoryreview.core.proposals.suggest_conditions import suggest_conditions
from memoryreview.models import Episode, Proposal
from tests.world import filler


def groups(*proposals):
    return [Proposal.objects.get(pk=proposal["id"]).group for proposal in proposals]


def target(memory):
    return {"memory": memory["id"], "version": memory["version"]}


def test_a_new_proposal_waits_at_its_first_revision(world):
    expected = {"revision": 1, "state": "pending", "stale": False, "op": "add", "kind": "lesson"}
    assert world.propose(status=201).items() >= (expected | {"decision": None, "memory": None}).items()


def test_a_source_is_an_id_or_failing_that_a_key(world):
    first = world.episode()["id"]
    world.episode(key=first)
    second = world.episode("shop", key="run-21")["id"]
    cited = {"episode": "run-21", "stance": "contradicts", "quote": "paid in cash"}
    proposal = world.propose(sources=[first, cited, second])
    assert proposal["sources"] == [first, second]
    assert world.reread(proposal)["sources"] == [
        {"episode": first, "stance": "supports", "quote": None},
        cited | {"episode": second},
    ]


def test_a_source_outside_the_tokens_families_is_as_unknown_as_a_missing_one(world):
    agent = world.caller("agent", families=["refunds"])
    missing = world.propose(by=agent, sources=["run-1"], status=422)
    world.episode("shop", key="run-1")
    assert world.propose(by=agent, sources=["run-1"], status=422) == missing


def test_a_known_key_gives_the_earlier_proposal_in_any_state_to_its_own_token(world):
    first = world.propose(key="k")
    world.decide(first, "reject", reason="No.")
    again = world.propose("Other words.", key="k", status=200)
    assert (again["id"], again["state"]) == (first["id"], "rejected")
    assert world.propose(key="k", by=world.caller("agent"), status=409)["field"] == "key"


def test_the_same_sentence_fifty_times_is_one_item(world):
    sources = [world.episode()["id"]]
    first, seq = world.propose(sources=sources), world.seq
    for number in range(49):
        world.propose(f"refund{' ' * number} AS a\nvoucher. ", sources=sources, confidence=0.1, status=200)
    assert world.viewer.ids("/proposals", state="pending") == [first["id"]]
    assert world.seq == seq


def test_a_proposal_that_differs_in_scope_or_words_is_no_repeat(world):
    world.propose()
    differences = [{"family": "shop"}, {"subject": "kim"}, {"text": "Cash."}]
    for fields in differences + [
        {name: "On Sundays."} for name in ("applies_when", "not_when", "invalid_if")
    ]:
        assert world.propose(**fields, status=201)["state"] == "pending"


def test_updates_that_ask_for_different_things_are_no_repeats(world):
    memory = world.memory(not_when="In the store.")
    asks = [{"text": "New."}, {"text": "New.", "not_when": None}, {"confidence": 0.1}, {"confidence": 0.2}]
    ids = [world.change("update", memory, **fields)["id"] for fields in asks * 2]
    assert len(set(ids)) == 4
    assert ids[:4] == ids[4:]


def test_a_repeats_sources_are_suggestions_until_a_reviewer_adopts_them(world):
    first, later = world.propose(), world.episode()["id"]
    again = world.propose(sources=[later], status=200)
    assert (again["revision"], again["sources"], again["suggested_sources"]) == (1, first["sources"], [later])
    adopted = world.revise(first, sources=[*first["sources"], later])
    assert (len(adopted["sources"]), adopted["suggested_sources"]) == (2, [])


def test_an_equal_proposal_from_another_token_is_grouped_but_not_merged(world):
    first, unrelated = world.propose(), world.propose("Be brief.")
    second = world.propose(by=world.caller("agent"), status=201)
    assert groups(first) == groups(second) != groups(unrelated)


def test_a_rejected_guess_that_comes_back_is_new_and_can_be_traced_to_its_rejection(world):
    world.decide(world.propose("Likes jazz."), "reject", reason="A guess.")
    again = Proposal.objects.get(pk=world.propose(" likes  JAZZ.", status=201)["id"])
    assert Proposal.objects.get(fingerprint=again.fingerprint, state="rejected").decision.reason == "A guess."


def test_five_rewordings_are_grouped_and_approving_one_makes_the_rest_stale(world):
    memory = world.memory()
    rivals = [world.change("update", memory, text=f"Wording {number}.") for number in range(5)]
    assert len(set(groups(*rivals))) == 1
    world.decide(rivals[2])
    assert [world.reread(rival)["stale"] for rival in rivals] == [True, True, False, True, True]


def test_an_update_keeps_what_it_leaves_out_clears_what_is_null_and_adds_sources(world):
    memory = world.memory(kind="workflow", not_when="In the store.", invalid_if="Vouchers end.")
    updated = world.read(world.decide(world.change("update", memory, text="New.", not_when=None))["memory"])
    kept = {name: memory[name] for name in ("id", "kind", "applies_when", "invalid_if", "confidence")}
    assert updated.items() >= (kept | {"version": 2, "text": "New.", "not_when": None}).items()
    assert updated["sources"][1:] == memory["sources"]


@pytest.mark.parametrize("blank", ["", "  \n", "\u200b", "\u3164\u2800"], ids=ascii)
def test_a_memory_cannot_be_replaced_by_nothing(world, blank):
    memory = world.memory(filler(20).replace(" ", "\n"))
    assert world.propose(blank, op="update", targets=[target(memory)], status=422)["field"] == "text"
    assert world.act(memory, "edit", edits={"text": blank}, status=422)["field"] == "edits.text"
    assert world.change("retire", memory, text=blank)["state"] == "pending"


def test_a_target_must_be_a_live_version_of_the_same_family_and_subject(world):
    memory, retired = world.memory(), world.act(world.memory(), "retire")
    kims = world.act(world.memory(subject="kim"), "retire")
    for named, fields, field in [
        (memory, {"family": "shop"}, "memory"),
        (memory, {"subject": "kim"}, "memory"),
        (memory | {"version": 2}, {}, "version"),
        (retired, {}, "version"),
        (kims, {}, "memory"),
        (kims | {"version": 9}, {"subject": "lee"}, "memory"),
    ]:
        problem = world.propose(op="update", targets=[target(named)], status=422, **fields)
        assert problem["field"] == f"targets.0.{field}"


def test_a_person_need_not_repeat_the_targets_subject_but_cannot_mix_subjects(world):
    kims, lees = target(world.memory(subject="kim")), target(world.memory(subject="lee"))
    update = world.propose(op="update", targets=[kims], by=world.reviewer)
    assert update["subject"] == "kim"
    world.revise(update, targets=[lees], status=422)
    world.propose(op="merge", targets=[kims, lees], by=world.reviewer, status=422)


def test_fresh_targets_mend_a_stale_proposal_without_undoing_the_other_edit(world):
    memory = world.memory()
    update = world.change("update", memory, text="New.")
    extra = world.episode()["id"]
    edited = world.edit(memory, applies_when="Narrowed.", sources=[extra])
    mended = world.revise(update, targets=[target(edited)])
    assert (mended["revision"], mended["stale"]) == (2, False)
    result = world.read(world.decide(mended)["memory"])
    assert (result["version"], result["text"], result["applies_when"]) == (3, "New.", "Narrowed.")
    assert extra in [source["episode"] for source in result["sources"]]


def test_an_edit_that_changes_nothing_makes_no_revision(world):
    proposal = world.propose(sources=[{"episode": world.episode()["id"], "quote": "order"}])
    assert world.revise(proposal, text=proposal["text"], sources=proposal["sources"])["revision"] == 1


def test_an_agent_sees_and_withdraws_only_its_own(world):
    proposal, other = world.propose(), world.caller("agent")
    path = f"/proposals/{proposal['id']}"
    assert other.ids("/proposals") == []
    other.get(path, 404)
    other.post(f"{path}/withdraw", status=404)
    assert world.agent.post(f"{path}/withdraw")["state"] == "withdrawn"
    assert world.agent.ids("/proposals", state="withdrawn", family="refunds") == [proposal["id"]]
    world.agent.post(f"{path}/withdraw", status=409)
    for action in ("approve", "undo"):
        world.decide(proposal, action, status=409)


def test_conditions_are_suggested_from_what_the_lesson_and_its_tasks_share():
    episodes = [Episode(task="Who directed The Lord of the Rings in New Zealand?"), Episode(task=None)]
    about, like = suggest_conditions("Search for Lord of the Rings in New Zealand first.", episodes, None)
    assert about == "The task is about Lord of the Rings in New Zealand."
    assert episodes[0].task in like
    assert suggest_conditions("Likes tea.", [], "kim") == ["You are helping this user."]
