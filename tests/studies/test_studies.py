"""Bisect and leave-one-out through the API, on real histories."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from memoryreview.erasure.copies import erase_replay_copies, find_replay_copies
from memoryreview.models import Memory, Prompt, Run
from tests.evidence.replay.agents import RULE, always_right, replay_of
from tests.studies.story import HARM, agent, history, number_of, pending, play, read, start, study
from tests.world import World


@pytest.mark.parametrize("harmful", [2, 32])
def test_bisect_names_the_harmful_one_of_32_changes(world, harmful):
    memory = history(world, 32, harmful=harmful)[harmful]
    world.replayable(10, budget_tokens=4000)
    found = study(world, "bisect")
    culprit = found["culprit"]
    assert (found["state"], found["conclusion"], found["steps"]) == ("done", "culprit", 7)
    assert f"It got worse at change {harmful}, which took the score from 100% to 0%" in found["message"]
    assert (culprit["memory"], culprit["version"], culprit["seq"]) == (memory["id"], 1, memory["seq"])
    assert (culprit["action"], culprit["reviewer"]) == ("proposal.approved", "user:default-reviewer")
    assert world.reviewer.get(f"/proposals/{culprit['proposal']}")["text"] == HARM
    assert pending(world) == []


def test_an_edit_is_named_and_its_links_open(world):
    rule = history(world, 3)[1]
    world.edit(rule, text=HARM)
    world.memory("Thank the customer.")
    world.replayable()
    culprit = study(world, "bisect")["culprit"]
    assert (culprit["memory"], culprit["version"], culprit["proposal"]) == (rule["id"], 2, None)
    browser = world.browser("reviewer")
    pages = {name: browser.get(url) for name, url in culprit["links"].items()}
    assert {page.status_code for page in pages.values()} == {200}
    assert "<del>" in pages["diff"].text
    assert 'value="revert"' in pages["revert"].text


def test_bisect_keeps_between_two_points(world):
    memories = history(world, 5, harmful=3)
    world.act(memories[3], "retire")
    world.replayable()
    assert study(world, "bisect")["conclusion"] == "no_decline"
    found = study(world, "bisect", good=memories[2]["seq"], bad=memories[4]["created_at"])
    assert found["culprit"]["memory"] == memories[3]["id"]
    assert min(reading["change"] for reading in found["readings"]) == 2


def test_thin_evidence_and_no_decline_are_said_plainly(world):
    history(world, 4, harmful=3)
    world.replayable(5)
    thin = study(world, "bisect")
    assert (thin["conclusion"], thin["culprit"]) == ("thin", None)
    assert "too thin. The best earlier state scored 100 points higher, but 5 cases cannot" in thin["message"]
    world.cases(5)
    world.policy(runner_version="2")
    assert study(world, "bisect", always_right)["message"].startswith("No decline was found")
    assert study(world, "leave_one_out", always_right)["message"].startswith(
        "No harmful memory was found among the 4 tried."
    )


def test_a_gradual_decline_is_reported_as_a_range(world):
    history(world, 8)
    world.replayable(16)
    found = study(
        world, "bisect", lambda run: "voucher" * (number_of(run) % 8 >= run["prompt"].count("<memory "))
    )
    assert (found["conclusion"], found["culprit"]) == ("gradual", None)
    assert found["narrowest"]["worse"]["change"] - found["narrowest"]["better"]["change"] == 3
    assert found["message"].startswith(
        "The decline is gradual. The score fell by 100 points over changes 1 to 8"
    )


def test_leave_one_out_finds_harm_that_no_decline_shows(world):
    harm = history(world, 4, harmful=1, helpful=3)[1]
    world.replayable()
    assert study(world, "bisect")["conclusion"] == "no_decline"
    found = study(world, "leave_one_out")
    assert (found["conclusion"], found["culprit"]["memory"]) == ("culprit", harm["id"])
    assert [each["gain"] for each in found["readings"]] == [None, 0, 0, 0, 1]
    assert HARM in world.served()


def test_a_subjects_memory_reaches_only_their_cases(world):
    world.memory(RULE)
    harm = world.memory(HARM, "*", subject="kim", kind="preference")
    world.memory("Prefers e-mail.", subject="lee", kind="preference")
    world.replayable(2)
    world.cases(10, subject="kim")
    found = study(world, "bisect")
    assert (found["changes"], found["culprit"]["memory"]) == (2, harm["id"])
    assert found["narrowest"]["worse"]["score"] == pytest.approx(2 / 12)


def test_a_runner_gets_what_recall_served_and_nothing_twice(world):
    history(world, 3, harmful=3)
    world.replayable()
    start(world, "bisect")
    played = world.play(agent)
    assert played[0]["prompt"] == world.recall(query=played[0]["task"])["prompt"]
    assert len({(run["task"], run["prompt"]) for run in played}) == len(played)
    assert start(world, "bisect", 201)["conclusion"] == "culprit"


def test_a_case_on_a_task_that_memory_was_drawn_from_is_not_used(world):
    world.memory(sources=[world.episode(task="Refund order 88")["id"]])
    world.policy(runner="external")
    world.reviewer.post("/cases/batch", {"items": [{"family": "refunds", "task": "refund  order 88"}]})
    assert "No case is held out" in start(world, "bisect", 409)["detail"]


def test_replays_and_a_study_take_turns(world):
    history(world, 4, harmful=3)
    world.replayable()
    started = start(world, "bisect")
    first, _, last = (world.propose(text) for text in ("Ask why.", "Check the address.", "Say sorry."))
    turns = [Run.objects.values_list("replay__proposal", flat=True).get(pk=run["id"]) for run in play(world)]
    # A study's runs have no proposal. It gives way after one batch, and does not wait for the whole queue.
    assert turns[:11] == [None] * 10 + [first["id"]]
    assert None in turns[11 : turns.index(last["id"])]
    assert (read(world, started)["state"], replay_of(world, last)["state"]) == ("done", "done")


def test_a_stopped_study_hands_out_nothing_and_a_new_one_takes_over_its_answers(world):
    history(world, 2, harmful=2)
    world.replayable()
    started = start(world, "bisect", 201)
    assert start(world, "bisect", 200)["id"] == started["id"]
    answered, lost = world.claim(2)
    world.runner.post(f"/replay/runs/{answered['id']}", {"output": "cash"})
    assert world.reviewer.post(f"/studies/{started['id']}/stop")["state"] == "stopped"
    world.reviewer.post(f"/studies/{started['id']}/stop", status=409)
    assert world.claim() == []
    again = start(world, "bisect", 201)
    Run.objects.update(free_at=timezone.now() - timedelta(seconds=1))
    played = {run["id"] for run in play(world)}
    assert (lost["id"] in played, answered["id"] in played) == (True, False)
    assert read(world, again)["conclusion"] == "culprit"


def test_a_run_that_keeps_failing_ends_it_and_is_never_a_score(world):
    history(world, 2, harmful=2)
    world.replayable()
    started = start(world, "bisect")
    while runs := world.claim(1):
        world.runner.post(f"/replay/runs/{runs[0]['id']}", {"error": "Out of memory."})
    ended = read(world, started)
    assert (ended["state"], ended["readings"]) == ("error", [])
    assert re.fullmatch(
        r"It stopped at the case “.+”\. The runner reported: Out of memory\.", ended["message"]
    )
    assert study(world, "bisect")["conclusion"] == "culprit"


def test_a_change_of_runner_ends_it(world):
    history(world, 2)
    world.replayable()
    started = start(world, "bisect")
    world.policy(runner=None)
    play(world)
    assert "runner was changed" in read(world, started)["message"]


def test_erasure_finds_its_prompts_and_ends_it_cleanly(world):
    harm = history(world, 3, harmful=2)[2]
    example = world.episode(task="Refund the blue kettle")
    world.replayable()
    done = study(world, "curve")
    world.memory("Thank the customer.")
    running = start(world, "curve")
    held = {Memory.objects.get(pk=harm["id"]).current_id, example["id"]}
    erase_replay_copies(find_replay_copies(world.project, held, set()))
    assert not Prompt.objects.filter(text__regex=f"{HARM}|kettle").exists()
    assert (read(world, running)["state"], read(world, done)["state"]) == ("error", "done")
    assert "erased" in read(world, running)["message"]


def test_an_erased_memory_is_not_replayed_again(world):
    harm = history(world, 3, harmful=2)[2]
    world.replayable()
    done = study(world, "bisect")
    world.admin.post("/erasures", {"memory": harm["id"]})
    assert HARM not in world.browser("viewer").get(done["url"]).text
    start(world, "bisect")
    assert not [run for run in play(world) if HARM in run["prompt"]]


def test_a_refusal_names_its_cause(world):
    world.episode()
    assert "no runner" in start(world, "bisect", 409)["detail"]
    world.replayable(1)
    assert "has had no memory" in start(world, "curve", 409)["detail"]
    memory = world.memory()
    assert "did not change between" in start(world, "bisect", 409, good=memory["seq"])["detail"]
    assert start(world, "bisect", 422, good=5, bad=4)["field"] == "good"
    assert start(world, "bisect", 422, bad="soon")["field"] == "bad"
    assert start(world, "curve", 422, good=1)["field"] == "good"
    assert start(world, "audit", 422)["field"] == "kind"
    start(world, "bisect", 404, family="billing")
    world.act(memory, "retire")
    assert "nothing to leave out" in start(world, "leave_one_out")["message"]


def test_reviewers_start_viewers_read_and_other_projects_see_nothing(world):
    history(world, 1)
    world.replayable(1)
    path, body = f"/studies/{start(world, 'bisect')['id']}", {"family": "refunds"}
    page = world.viewer.get(path)["url"]
    for caller in (world.agent, world.runner, world.viewer):
        caller.post("/studies", body, 403)
        caller.post(f"{path}/stop", status=403)
    world.agent.get(path, 403)
    assert len(world.viewer.ids("/studies", family="refunds", kind="bisect")) == 1
    assert world.viewer.ids("/studies", kind="curve") == []
    other, limited = World("other"), world.person("admin", families=["shop"])
    for outsider in (other.admin, limited):
        outsider.get(path, 404)
        outsider.post(f"{path}/stop", status=404)
        assert outsider.ids("/studies") == []
    limited.post("/studies", body, 403)
    viewer = world.browser("viewer")
    assert (viewer.get(page).status_code, viewer.post(page).status_code) == (200, 403)
    assert other.browser("admin").get(page).status_code == 404
    assert world.viewer.get(path)["state"] == "running"
