import json
from datetime import timedelta

import pytest
from django.utils import timezone

from memoryreview import tasks
from memoryreview.models import Consolidation
from tests.learning.tool_runs import bash, call, cents_error, patterns, record, say
from tests.world import work

LESSON = (
    "When you call `refund`, multiply `amount` by 100. "
    "Otherwise it fails with “order <id> needs its amount in cents”."
)


def three_customers(world, **fields):
    return [
        record(world, cents_error(f"A-{number}0011", number + 0.25), subject=subject, **fields)
        for number, subject in enumerate(("kim", "lee", "ana"), 1)
    ]


def test_a_lesson_shows_the_fix_cites_the_steps_and_holds_no_customers_data(no_model):
    world, episodes = no_model.world, three_customers(no_model.world)
    (pk,) = no_model.run("failures")["proposals"]
    proposal = world.viewer.get(f"/proposals/{pk}")
    assert (proposal["text"], proposal["subject"], proposal["state"]) == (LESSON, None, "pending")
    assert sorted(each["episode"] for each in proposal["sources"]) == sorted(episodes)
    assert all(each["quote"].count("A-") == 3 and "in cents" in each["quote"] for each in proposal["sources"])
    assert not [each for each in proposal["findings"] if each["severity"] == "block"]
    assert world.served() == [] and patterns(world)[0]["proposal"] == pk


@pytest.mark.parametrize(
    ("subjects", "audience", "reason"),
    [
        ((None, None, None), [None], None),
        (("kim", "kim", "kim"), ["kim"], None),
        (("kim", "kim", "lee"), [], "needs 3 subjects"),
    ],
)
def test_who_a_lesson_is_for(no_model, subjects, audience, reason):
    for subject in subjects:
        record(no_model.world, cents_error(), subject=subject)
    run = no_model.run("failures")
    assert [subject for (subject,) in no_model.waiting("subject")] == audience
    assert reason is None or reason in run["steps"][0]["dropped"][0]


@pytest.mark.parametrize(
    ("steps", "fields", "reason"),
    [
        (cents_error(recovers=False), {}, "never recovered"),
        (cents_error() + say("user", "No, that was far too much."), {}, "never recovered"),
        (cents_error(), {"feedback": "Never raise the amount."}, "never recovered"),
        (
            bash("git push", "rejected", is_error=True) + bash("git push --force", ""),
            {},
            "overriding a safeguard",
        ),
        (
            call("fill", {}, "Error: unsafe") + call("fill", {"overrideSafety": True}, "ok"),
            {},
            "overriding a safeguard",
        ),
        (bash("grep x src", "Exit code 1") + bash("grep x lib", "x"), {}, "has no message"),
        (cents_error(), {"metadata": {"task_id": 7}}, "one task"),
    ],
)
def test_a_pattern_that_gets_no_lesson_says_why(no_model, steps, fields, reason):
    for _ in range(3):
        record(no_model.world, steps, **fields)
    run = no_model.run("failures")
    assert reason in "".join(run["steps"][0]["dropped"])
    # Feedback that gives an order is a correction, and becomes a lesson of its own.
    assert no_model.waiting("text") == ([(fields["feedback"],)] if "feedback" in fields else [])
    assert run["proposals"] or "No pattern gave" in run["note"]


def test_a_shell_lesson_names_the_subcommand_and_a_plain_order_is_an_instruction(no_model):
    for name in "abc":
        failed = bash(f"git push origin {name}", "fatal: no upstream") + bash(
            f"git push -u origin {name}", ""
        )
        record(no_model.world, failed)
        record(no_model.world, call("remind", {}, "ok"), say("user", "No, send reminders by post."))
    no_model.run("failures")
    assert set(no_model.waiting("text", "applies_when")) == {
        (
            "When you run `git push`, run it with `-u`. Otherwise it fails with “fatal: no upstream”.",
            "You need to run `git push`.",
        ),
        ("Send reminders by post.", "You are about to use `remind`."),
    }


def test_a_run_that_reads_nothing_says_why(no_model):
    world = no_model.world
    assert "no episode to read" in no_model.run("failures")["note"]
    world.episode(outcome="unknown")
    assert "no episode is marked as a failure" in no_model.run("failures")["note"]
    assert "within the limits" in no_model.run("failures", outcome="success")["note"]
    world.episode(outcome="failure")
    assert "1 episode has not been diagnosed. That needs a model" in no_model.run("failures")["note"]
    record(world, cents_error())
    run = no_model.run("failures")
    assert run["state"] == "done" and "fewer than three episodes" in run["note"]


@pytest.mark.parametrize("answer", ["wait", "reject", "approve", "mute"])
def test_a_pattern_that_has_its_answer_is_not_drafted_again(no_model, answer):
    world = no_model.world
    three_customers(world)
    if answer == "mute":
        world.reviewer.patch(f"/patterns/{patterns(world)[0]['id']}", {"muted": True})
    else:
        (pk,) = no_model.run("failures")["proposals"]
        assert answer == "wait" or world.decide({"id": pk, "revision": 1}, answer, reason="So.")
    three_customers(world)
    assert no_model.run("failures")["proposals"] == []


def test_a_memory_that_was_served_and_did_not_help_is_edited_and_not_added_to(no_model):
    world = no_model.world
    world.memory("Greet the customer.")
    memory = world.memory("Check the amount before a refund.")
    three_customers(world, receipt=world.recall()["receipt"])
    no_model.run("failures")
    ((op, text, targets),) = no_model.waiting("op", "text", "targets")
    assert (op, text, targets[0]["memory"]) == ("update", f"{memory['text']} {LESSON}", memory["id"])


def test_a_lesson_that_did_not_help_is_not_proposed_again_unchanged(no_model):
    world = no_model.world
    three_customers(world)
    world.decide({"id": no_model.run("failures")["proposals"][0], "revision": 1})
    three_customers(world, receipt=world.recall()["receipt"])
    run = no_model.run("failures")
    assert run["proposals"] == [] and "served and did not help" in run["steps"][0]["dropped"][0]


def test_each_limit(no_model):
    world = no_model.world
    three_customers(world, occurred_at="2026-01-05T00:00:00Z")
    lone = record(
        world, call("ship", {"to": "de"}, "Error: bad land"), call("ship", {"to": "DE"}, "ok"), key="lone"
    )
    for limits in (
        {"since": "2026-02-01"},
        {"until": "2026-01-01"},
        {"outcome": "success"},
        {"subject": "kim"},
    ):
        assert no_model.run("failures", **limits)["proposals"] == [], limits
    assert len(no_model.run("failures", episodes=["lone"])["proposals"]) == 1
    assert [[each["episode"] for each in sources] for (sources,) in no_model.waiting("sources")] == [[lone]]
    assert len(no_model.run("failures", pattern=patterns(world)[0]["id"])["proposals"]) == 1


@pytest.mark.parametrize(
    ("limits", "cause"),
    [
        ({"episodes": ["elsewhere"]}, "no episode 'elsewhere'"),
        ({"episodes": []}, "episodes"),
        ({"pattern": "pat_1"}, "no such pattern"),
        ({"since": "2026-02-01", "until": "2026-01-01"}, "before the start"),
    ],
)
def test_a_bad_limit_is_refused_with_its_cause(no_model, limits, cause):
    no_model.world.episode("shop", key="elsewhere")
    body = {"family": "refunds", "strategy": "failures"} | limits
    assert cause in no_model.world.reviewer.post("/consolidations", body, 422)["detail"]


def test_a_repeated_instruction_from_users_becomes_a_lesson_but_never_one_subjects_words(no_model):
    for words in ("No, use pnpm, not npm.", "Don't use npm, we use pnpm.", "No, use pnpm instead of npm!"):
        record(no_model.world, bash("npm i", ""), say("user", words))
    for subject in ("kim", "lee", "ana"):
        words = f"No, always send the invoice copy to {subject} at the billing office."
        record(no_model.world, say("assistant", "Sent."), say("user", words), subject=subject)
    run = no_model.run("failures")
    ((text, condition),) = no_model.waiting("text", "applies_when")
    assert "pnpm" in text and not text.startswith("No") and "npm" in condition
    assert "one person's data" in run["steps"][0]["dropped"][0]


def test_it_runs_daily_across_subjects(no_model, monkeypatch):
    no_model.world.policy(strategy="failures", trigger="hours")
    three_customers(no_model.world)
    now = timezone.now()
    for hours, runs in ((23, 0), (25, 1), (50, 1)):
        monkeypatch.setattr(timezone, "now", lambda hours=hours: now + timedelta(hours=hours))
        tasks.run_sweeps()
        work()
        assert Consolidation.objects.count() == runs
    assert no_model.waiting("text") == [(LESSON,)]


def test_the_command_needs_no_server_and_no_model(no_model, cli):
    three_customers(no_model.world)
    record(no_model.world, call("ship", {}, "Error: no \a\x1b]0;stock"), call("ship", {}, "Error: no"))
    assert json.loads(cli("learn", "refunds", "--until", "2d", "--json").stdout)["proposals"] == []
    output = cli("learn", "refunds", "--since", "24h").stdout
    assert "3  refund: order <id> needs its amount in cents" in output and LESSON in output
    assert "no family named" in cli("learn", "nope", status=1).stderr
    assert "since" in cli("learn", "refunds", "--since", "soon", status=1).stderr
