"""Patterns follow the episodes as they arrive, get feedback and are erased."""

from datetime import timedelta

import pytest
from django.utils import timezone

from memoryreview import tasks
from memoryreview.learning.patterns import scan
from memoryreview.models import Occurrence, Pattern
from tests.erasure.test_erasing import MARKER, tables_holding
from tests.learning.tool_runs import bash, call, cents_error, patterns, record, say
from tests.paths import DATA
from tests.world import queries, work

COUNTS = ("episodes", "tasks", "subjects", "successes", "failures", "recovered")


def counts(pattern):
    return tuple(pattern[name] for name in COUNTS)


def test_the_worker_finds_patterns_unasked_and_lists_the_largest_first(world):
    record(world, call("ship", {}, "Error: no stock"))
    ids = [record(world, cents_error(f"A-{n}", recovers=n > 1), subject=f"s{n % 2}") for n in range(1, 4)]
    record(world, call("refund", {}, "Done."), outcome="success")
    record(world, cents_error(), family="shop")
    tasks.run_sweeps()
    work()
    large, small = world.viewer.get("/families/refunds/patterns")["items"]
    assert (large["kind"], large["tool"], large["summary"]) == (
        "tool_error",
        "refund",
        "order <id> needs its amount in cents",
    )
    assert counts(large) == (3, 3, 2, 0, 3, 2) and sorted(large["examples"]) == sorted(ids)
    assert (large["rate"], large["proposal"], small["summary"]) == (
        {"episodes": 3, "out_of": 4},
        None,
        "no stock",
    )
    first = world.viewer.get("/families/refunds/patterns", limit=1)
    assert world.viewer.ids("/families/refunds/patterns", cursor=first["next"]) == [small["id"]]


def test_counts_are_the_same_however_the_episodes_are_batched(world, monkeypatch):
    monkeypatch.setattr(scan, "_BATCH_SIZE", 2)
    for number in range(7):
        pk = record(
            world, cents_error(), cents_error(), metadata={"task_id": number % 3}, subject=f"s{number % 2}"
        )
        world.agent.post(f"/episodes/{pk}/feedback", {"outcome": "success" if number < 2 else "unknown"})
    (pattern,) = patterns(world)
    assert counts(pattern) == (7, 3, 2, 2, 0, 7) and pattern["rate"] == {"episodes": 7, "out_of": 7}


def test_a_batch_that_another_worker_has_saved_is_not_counted_twice(world, monkeypatch):
    record(world, cents_error())
    read = scan._read

    def lose_the_race(project, start):
        monkeypatch.setattr(scan, "_read", read)
        result = read(project, start)
        scan.scan_batch(project)
        return result

    monkeypatch.setattr(scan, "_read", lose_the_race)
    assert patterns(world)[0]["rate"] == {"episodes": 1, "out_of": 1}


def test_recording_an_episode_touches_no_pattern(world):
    record(world, cents_error())
    patterns(world)
    assert not [
        sql for sql in queries(lambda: record(world, cents_error())) if "pattern" in sql or "tally" in sql
    ]


def test_corrections_are_grouped_by_likeness_and_answers_to_questions_are_not_corrections(world):
    for words in ("No, use pnpm, not npm.", "Don't use npm here, we use pnpm."):
        record(world, bash("npm i", "ok"), say("user", words), outcome="unknown")
    record(world, feedback="It should use pnpm and never npm.")
    record(
        world, say("assistant", "Deleted."), say("user", "That's wrong, I asked you to archive the branch.")
    )
    record(world, say("assistant", "Do you want insurance?"), say("user", "No, I don't need insurance."))
    record(world, say("assistant", "Done."), say("user", "No, thanks."))
    record(world, feedback="Well done with pnpm and npm.", outcome="success")
    world.episode(task=None, messages=say("user", "Don't forget the changelog."))
    assert [(each["kind"], each["episodes"]) for each in patterns(world)] == [
        ("correction", 3),
        ("correction", 1),
    ]


def test_opposite_corrections_are_different_patterns(world):
    for words in (
        "No, use text messages instead of phone calls.",
        "No, don't use text messages, use phone calls.",
    ) * 2:
        record(world, say("assistant", "Done."), say("user", words))
    assert [each["episodes"] for each in patterns(world)] == [2, 2]


def test_the_first_turn_of_a_later_request_can_correct_the_one_before(world):
    first = [*say("user", "Add a test."), *say("assistant", "I wrote test_app.py.")]
    for messages in (first, say("user", "No, put it under tests/unit.")):
        world.episode(task=None, messages=messages, session="s")
    (pattern,) = patterns(world)
    assert pattern["summary"] == "No, put it under tests/unit."
    assert "I wrote test_app.py." in world.browser("viewer").get(f"/p/default/patterns/{pattern['id']}").text


def test_later_feedback_moves_the_counts_and_keeps_the_pattern(world):
    episode = record(world, cents_error(), outcome="unknown")
    (before,) = patterns(world)
    world.reviewer.patch(f"/patterns/{before['id']}", {"muted": True})
    world.agent.post(f"/episodes/{episode}/feedback", {"outcome": "failure", "feedback": "Refunded twice."})
    assert [each["summary"] for each in patterns(world)] == ["Refunded twice."]
    (after,) = patterns(world, muted=True)
    assert (after["id"], after["failures"], after["rate"]) == (before["id"], 1, before["rate"])
    world.agent.post(f"/episodes/{episode}/feedback", {"outcome": "success"})
    assert patterns(world) == []


@pytest.mark.parametrize(
    ("failing_days", "trend"), [(range(6), "rising"), (range(6, 12), "falling"), (range(0, 12, 2), "steady")]
)
def test_the_trend(world, failing_days, trend):
    for age in range(12):
        steps = cents_error() if age in failing_days else call("refund", {}, "Done.")
        record(world, steps, occurred_at=(timezone.now() - timedelta(days=age)).isoformat())
    assert patterns(world)[0]["trend"] == trend


def test_the_rates_before_and_since_a_lesson_go_by_when_an_episode_happened(no_model):
    world = no_model.world
    failing = bash("python x.py", "sh: python: not found") + bash("python3 x.py", "")
    for _ in range(3):
        record(world, failing)
    (proposal,) = no_model.run("failures")["proposals"]
    record(world, bash("ls", ""))
    memory = world.decide({"id": proposal, "revision": 1})["memory"]
    record(world, failing, occurred_at="2020-01-01T00:00:00Z")
    for steps in (failing, *[bash("python3 x.py", "")] * 3):
        record(world, steps)
    (pattern,) = patterns(world)
    assert (pattern["proposal"], pattern["memory"]) == (proposal, memory)
    assert (pattern["before"], pattern["since"]) == (
        {"episodes": 4, "out_of": 5},
        {"episodes": 1, "out_of": 4},
    )
    world.act(world.read(memory), "retire")
    assert patterns(world)[0]["since"] is None


def test_erasure_takes_a_subject_out_of_every_pattern(world):
    record(world, cents_error(), subject="lee")
    for _ in range(2):
        own = call(MARKER, {}, f"Error: {MARKER} is odd")
        record(world, cents_error(MARKER), own, say("user", f"No, ask {MARKER}."), subject=f"{MARKER}-kim")
    assert len(patterns(world)) == 3 and "memoryreview_occurrence" in tables_holding(MARKER)
    world.admin.post("/erasures", {"subject": f"{MARKER}-kim"})
    (left,) = patterns(world)
    assert counts(left) == (1, 1, 1, 0, 1, 1) and len(left["examples"]) == 1 and tables_holding(MARKER) == []


def test_an_episode_that_is_erased_while_it_is_scanned_leaves_nothing(world, monkeypatch):
    episode, read = record(world, cents_error(MARKER)), scan._read

    def erase_meanwhile(project, start):
        result = read(project, start)
        world.admin.post("/erasures", {"episode": episode})
        return result

    monkeypatch.setattr(scan, "_read", erase_meanwhile)
    assert patterns(world) == [] and not Occurrence.objects.exists()


@pytest.mark.skipif(not DATA.exists(), reason="It needs ../shared/data.")
def test_the_six_repeated_errors_of_tau_bench_each_get_a_lesson(world, cli):
    assert (
        "memoryreview learn airline" in cli("import", DATA / "traces/tau-bench", "--family", "airline").stderr
    )
    assert "116 episodes have not been diagnosed" in cli("learn", "airline").stdout
    found = patterns(world, "airline")
    assert [each["episodes"] for each in found] == [13, 7, 5, 5, 4, 4, 2, 1, 1, 1]
    assert found[0]["summary"] == "payment amount does not add up, total price is <number>, but paid <number>"
    assert [bool(each["proposal"]) for each in found] == [True] * 6 + [False] * 4
    assert (
        sum(each.details["calls"] for each in Pattern.objects.get(pk=found[0]["id"]).occurrences.all()) == 24
    )
