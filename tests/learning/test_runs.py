import json
from datetime import timedelta

import pytest
from django.utils import timezone

from memoryreview.learning import engine, triggers
from memoryreview.lib.text.budget import estimate_tokens
from memoryreview.models import Consolidation, Episode, Step
from tests.erasure.test_erasing import MARKER, tables_holding
from tests.learning.answers import THREE, gated, lesson
from tests.standin import Stopped
from tests.world import filler


def test_a_run_files_checked_and_replayed_proposals_and_changes_nothing_else(desk):
    world, episodes = desk.world, desk.chats(*THREE)
    world.replayable(2)
    before = world.viewer.get("/episodes")
    run = desk.run("gated", gated(lesson()))
    proposal = world.viewer.get(f"/proposals/{run['proposals'][0]}")
    assert [(each["episode"], each["quote"]) for each in proposal["sources"]] == list(
        zip(episodes, THREE, strict=True)
    )
    assert (proposal["proposer"], proposal["replay"]["state"], proposal["confidence"]) == (
        "system:consolidation",
        "running",
        0.8,
    )
    assert world.served() == [] and world.viewer.get("/episodes") == before and run["tokens"] > 0
    page = world.browser("viewer").get(f"/p/default/families/refunds/consolidations/{run['id']}").text
    assert all(words in page for words in (THREE[0], "Raw answer", "consolidated", "Refund as a voucher."))


def test_families_and_subjects_are_never_mixed(desk):
    for subject in (None, "kim", "lee"):
        desk.chats(*(f"{task} for {subject}" for task in THREE), subject=subject)
    desk.chats("Elsewhere", family="shop")
    desk.world.memory("Hers alone.", subject="kim", sources=desk.chats("More for kim", subject="kim"))
    desk.will_answer(*[{"entries": [lesson(replaces=[])]}] * 3)
    runs = [desk.work(run) for run in desk.start("cheatsheet")]
    assert [run["subject"] for run in runs] == [None, "kim", "lee"]
    shown = [
        [words in asked for words in ("for None", "for kim", "Hers alone.", "for lee", "Elsewhere")]
        for asked in desk.asked
    ]
    assert [[n for n, there in enumerate(each) if there] for each in shown] == [[0], [1, 2], [3]]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("{nonsense", "schema"),
        ({"entries": [{"text": "Half."}]}, "schema"),
        ({"entries": [lesson(confidence=7, replaces=[])]}, "schema"),
        (" ", "empty"),
        ({"entries": []}, "empty"),
        ({"entries": [lesson(" ", replaces=["M1"])]}, "empty"),
        (Stopped(json.dumps({"entries": []}), "cut_off"), "cut off"),
        (Stopped("No.", "refused"), "refused"),
    ],
)
def test_a_bad_answer_is_a_visible_failure_and_never_a_deletion(desk, answer, cause):
    desk.world.memory()
    # One that is cut off is asked for again, with more room.
    run = desk.run("cheatsheet", *[answer] * 3)
    assert (run["state"], desk.waiting()) == ("error", []) and cause in run["error"]
    assert run["steps"][0]["calls"][0]["answer"] is not None and Consolidation.objects.get().cursor == 0


def test_a_draft_must_cite_what_was_shown_and_have_a_condition(desk):
    desk.chats(*THREE)
    drafts = [
        lesson("Invented.", ["9.9"]),
        lesson("Bare.", applies_when=" "),
        lesson("Partly.", ["1.1", "9.9"]),
    ]
    run = desk.run("gated", gated(*drafts), mode="force")
    assert [(text, len(sources)) for text, sources in desk.waiting("text", "sources")] == [("Partly.", 1)]
    assert len(run["steps"][0]["dropped"]) == 2 and "19" in run["warning"]
    assert '"enum": ["1.1", "1.2", "2.1"' in json.dumps(desk.server.requests[0])


def test_the_modes(desk):
    desk.chats(THREE[0])
    assert desk.run("gated", mode="episodic")["state"] == "done" and not desk.asked
    assert desk.run("gated", gated(), mode="force")["state"] == "error" and "You must" in desk.asked[0]


def test_it_sees_what_waits_and_what_was_rejected_and_files_neither_again(desk):
    desk.chats(*THREE)
    answer = gated(lesson("One."), lesson("Two."))
    first, _ = desk.run("gated", answer)["proposals"]
    desk.world.decide({"id": first, "revision": 1}, "reject", reason="Too vague.")
    assert desk.run("gated", answer)["proposals"] == []
    assert "- One. (Reason: Too vague.)" in desk.asked[1] and "- Two." in desk.asked[1]


def test_held_back_tasks_and_cases_are_never_shown_and_count_only_once_accepted(desk):
    desk.world.policy(holdout=0.3, batch_episodes=50)
    desk.chats(*(f"Task {n}!" for n in range(20)))
    desk.world.reviewer.post("/cases/batch", {"items": [{"family": "refunds", "task": "Task 0!"}]})
    held = desk.run("gated", gated())["steps"][0]["held_back"]
    tasks = ["Task 0!", *Episode.objects.filter(pk__in=held).values_list("task", flat=True)]
    assert 2 < len(held) < 12 and len(desk.world.viewer.ids("/cases")) == 1
    desk.run("gated", gated(), accept_cases=True)
    assert not any(task in asked for task in tasks for asked in desk.asked)
    assert len(desk.world.viewer.ids("/cases")) == len(tasks)


def test_long_episodes_are_shortened_and_one_pass_says_what_it_had_no_room_for(desk):
    desk.world.policy(context_tokens=600, batch_episodes=3)
    desk.chats("One", "Two", "Three", "Four", filler(3000))
    (step,) = desk.run("gated", gated(lesson()))["steps"]
    assert [each["shortened"] for each in step["episodes"]] == [False, False, True] and step["unread"] == 2
    assert estimate_tokens(step["calls"][0]["prompt"]) < 750
    assert not [each for each in desk.waiting("findings")[0][0] if each["severity"] == "block"]


def test_a_method_gets_whole_conversations_and_the_instructions_without_that_days_memory(desk):
    desk.world.memory("An old lesson.")
    system = {"role": "system", "content": f"Be brief.\n\n{desk.world.recall()['prompt']}\nBe kind."}
    for task in THREE:
        desk.world.episode(
            task=None, messages=[system, {"role": "user", "content": f"{task} {filler(4000)} End"}]
        )
    (step,) = desk.run("gated", gated())["steps"]
    assert not any(each["shortened"] for each in step["episodes"]) and desk.asked[0].count(". End") == 3
    assert desk.asked[0].count("Be brief.\n\nBe kind.") == 1 and "An old lesson." not in desk.asked[0]


def test_a_prompt_that_is_too_long_for_the_model_is_shortened_until_it_fits(desk):
    desk.chats(*(f"{task} {filler(4000)}" for task in THREE))
    desk.server.fail_next(400, times=2, message="This model's maximum context length is 8192 tokens.")
    run = desk.run("gated", gated(lesson()))
    sizes = [len(step["calls"][0]["prompt"]) for step in run["steps"]]
    assert (run["state"], len(run["proposals"])) == ("done", 1) and sizes[0] > 2 * sizes[2]


def test_a_limited_run_reads_only_its_episodes_and_leaves_them_new_for_other_runs(desk):
    first, *_ = desk.chats(*THREE)
    limited = desk.run("cheatsheet", {"entries": [lesson(evidence=["1.1"], replaces=[])]}, episodes=[first])
    assert [each["id"] for each in limited["steps"][0]["episodes"]] == [first]
    assert len(desk.run("cheatsheet", {"entries": [lesson(replaces=[])]})["steps"][0]["episodes"]) == 3
    body = {"family": "refunds", "strategy": "gated", "outcome": "failure"}
    assert "within these limits" in desk.world.reviewer.post("/consolidations", body, 409)["detail"]


def test_a_stream_goes_batch_by_batch_and_waits_while_the_queue_is_full(desk):
    desk.world.policy(queue_limit=2, batch_episodes=1)
    desk.chats(*THREE)
    run = desk.run(
        "gated",
        *(gated(lesson(text, ["1.1"])) for text in ("A.", "B.", "C.")),
        mode="force",
        schedule="stream",
    )
    assert (run["state"], len(run["proposals"])) == ("queued", 2) and "queue is full" in run["waiting"]
    desk.world.decide({"id": run["proposals"][0], "revision": 1}, "reject", reason="No.")
    assert (
        desk.work(run["id"])["state"] == "done"
        and [THREE[n] in asked for n, asked in enumerate(desk.asked)] == [True] * 3
    )


def test_a_lost_worker_costs_one_step_and_files_nothing_twice(desk, monkeypatch):
    desk.chats(*THREE)
    desk.will_answer(gated(lesson()), gated(lesson()))
    (run,) = desk.start()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Step, "save", lambda *arguments: exit())
        engine.work_once(run)
    assert not engine.work_once(run) and not desk.waiting()
    Consolidation.objects.update(free_at=timezone.now())
    assert len(desk.work(run)["steps"]) == len(desk.waiting()) == 1


def test_erasure_reaches_prompts_and_answers_even_in_flight(desk, monkeypatch):
    (gone,) = desk.chats(MARKER)
    desk.chats(*THREE)
    desk.run("gated", gated(archive=[{"episode": "9", "why": MARKER}]))
    original = engine._call_model_with_lease

    def erase_meanwhile(step):
        monkeypatch.setattr(engine, "_call_model_with_lease", original)
        attempt = original(step)
        desk.world.admin.post("/erasures", {"episode": gone})
        Consolidation.objects.update(free_at=timezone.now())
        return attempt

    monkeypatch.setattr(engine, "_call_model_with_lease", erase_meanwhile)
    assert desk.run("gated", gated(lesson(MARKER)), gated(lesson()))["state"] == "done"
    assert desk.waiting() == [("add", "Refund as a voucher.")] and tables_holding(MARKER) == []
    desk.chats("Hello", subject=MARKER)
    desk.run("gated", subject=MARKER)
    desk.world.admin.post("/erasures", {"subject": MARKER})
    assert tables_holding(MARKER) == []


@pytest.mark.parametrize(
    "policy",
    [
        {"trigger": "episodes", "trigger_after": 3},
        {"trigger": "tokens", "trigger_after": 300},
        {"trigger": "hours", "trigger_after": 2},
        {"trigger": "strategy", "strategy": "dream"},
    ],
)
def test_a_trigger_starts_one_run_when_it_falls_due(desk, monkeypatch, policy):
    desk.world.policy(**policy)
    desk.chats(*THREE[:2])
    triggers.sweep()
    assert not Consolidation.objects.exists()
    desk.chats(filler(300), "Four", "Five")
    later = timezone.now() + timedelta(days=1)
    monkeypatch.setattr(timezone, "now", lambda: later)
    triggers.sweep()
    desk.will_answer("{")
    desk.work(Consolidation.objects.get().pk)
    triggers.sweep()
    assert Consolidation.objects.get().actor == "system:trigger"


def test_with_no_model_each_way_in_says_how_to_set_one_up(no_model, cli):
    no_model.chats(*THREE)
    assert (
        "MEMORYREVIEW_MODEL"
        in no_model.world.reviewer.post("/consolidations", {"family": "refunds"}, 409)["detail"]
    )
    assert (
        "MEMORYREVIEW_MODEL"
        in no_model.world.browser("viewer").get("/p/default/families/refunds/consolidations").text
    )
    assert "MEMORYREVIEW_MODEL" in cli("consolidate", "refunds", status=1).stderr


def test_the_command_does_the_work_itself(desk, cli):
    desk.chats(*THREE)
    desk.will_answer(gated(lesson()), "{")
    assert "done, 1 proposal," in cli("consolidate", "--family", "refunds").stdout
    failed = cli("consolidate", "refunds", "--mode", "force", "--json", status=1)
    assert "2605.12978" in failed.stderr and json.loads(failed.stdout)["items"][0]["state"] == "error"


def test_episodes_that_fail_twice_do_not_hold_up_those_after_them(desk):
    first, *_ = desk.chats("one", "two", "three")
    read = []
    for _ in range(4):
        assert desk.run("ace", "not json", schedule="stream")["state"] == "error"
        read.append(Step.objects.latest("pk").episodes[0]["id"])
    assert read[0] == read[1] == first != read[2] == read[3]


@pytest.mark.parametrize("status", [529, 500, 401])
def test_an_outage_costs_no_episode_of_any_subject(desk, status):
    episodes = [
        pk
        for subject in ("kim", "lee")
        for pk in desk.chats(*(f"{task} for {subject}" for task in THREE), subject=subject)
    ]
    desk.server.fail_next(status, times=1000)
    for _ in range(3):
        assert [desk.work(run)["state"] for run in desk.start()] == ["error", "error"]
    desk.server._failures.clear()
    desk.will_answer(gated(), gated())
    runs = [desk.work(run) for run in desk.start()]
    assert [each["id"] for run in runs for each in run["steps"][0]["episodes"]] == episodes


def test_a_trigger_tries_again_some_time_after_an_outage(desk):
    desk.world.policy(trigger="episodes", trigger_after=1)
    desk.chats(*THREE)
    desk.server.fail_next(401)
    triggers.sweep()
    assert desk.work(Consolidation.objects.get().pk)["state"] == "error"
    triggers.sweep()
    assert Consolidation.objects.count() == 1
    Consolidation.objects.update(free_at=timezone.now() - timedelta(hours=1))
    triggers.sweep()
    assert Consolidation.objects.filter(state="queued", cursor=0).count() == 1
