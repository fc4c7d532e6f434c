"""Each strategy's defining behaviour, through the stand-in server."""

import json

import pytest

from memoryreview.learning.strategies import STRATEGIES, observe
from memoryreview.vocabulary import STRATEGY_NAMES
from tests.learning.answers import THREE, gated, lesson


def fates(run):
    return [each["fate"] for step in run["steps"] for each in step["episodes"]]


def calling(*tools):
    calls = [
        {"id": "c", "type": "function", "function": {"name": name, "arguments": json.dumps({"order": 7})}}
        for name in tools
    ]
    return [{"role": "assistant", "content": None, "tool_calls": [call]} for call in calls]


def test_the_vocabulary_names_each():
    assert tuple(STRATEGIES) == STRATEGY_NAMES


def test_gated_retains_by_default_needs_varied_episodes_and_never_sees_a_summary(desk):
    desk.chats(THREE[0], THREE[0].upper())
    assert fates(desk.run("gated")) == ["retained"] * 2 and not desk.asked
    desk.world.memory("An earlier summary.", sources=desk.chats(THREE[1]))
    desk.chats(THREE[2], "asdf")
    answer = gated(
        lesson(evidence=["1.1", "3.1", "4.1"]),
        lesson("Too thin.", ["1.1", "2.1"]),
        archive=[{"episode": "5", "why": "Noise."}],
    )
    run = desk.run("gated", answer)
    assert fates(run) == ["consolidated", "retained", "consolidated", "consolidated", "archived"]
    assert desk.waiting() == [("add", "Refund as a voucher.")] and "An earlier summary." not in desk.asked[0]
    assert "Too thin." in run["steps"][0]["dropped"][0] and run["steps"][0]["episodes"][4]["why"] == "Noise."
    assert desk.run("gated", gated())["state"] == "done"


def test_clin_writes_fixed_causal_forms_after_each_attempt(desk):
    desk.chats(*THREE[:2], score=0.5)
    cause = {"action": "checking the receipt", "goal": "a refund", "revises": [], "evidence": ["1.1"]}
    answers = [
        {"keep": [], "causes": [cause | {"relation": form}]}
        for form in ("may contribute to", "should be necessary to")
    ]
    assert len(desk.run("clin", *answers, schedule="stream")["steps"]) == 2 and 'score="0.5"' in desk.asked[0]
    assert desk.waiting("text", "confidence") == [
        ("Checking the receipt may contribute to a refund.", 0.3),
        ("Checking the receipt should be necessary to a refund.", 0.8),
    ]


def test_awm_reads_only_successes_and_keeps_only_routines_that_recur(desk):
    desk.chats(*THREE[:2])
    desk.chats("A failed one", outcome="failure")
    routine = {
        "name": "Refund",
        "applies_when": "Refunding.",
        "confidence": "low",
        "evidence": ["1.1", "2.1"],
        "steps": ["Find {order}.", "Pay."],
    }
    desk.run("awm", {"workflows": [routine, routine | {"steps": ["Pay."]}, routine | {"evidence": ["1.1"]}]})
    assert desk.waiting("kind", "text") == [("workflow", "Refund:\n1. Find {order}.\n2. Pay.")]
    assert "A failed one" not in desk.asked[0]


def test_awm_finds_repeated_calls_with_no_model(no_model):
    for tools in (("greet", "find", "pay"), ("find", "pay", "thank"), ("pay", "find")):
        no_model.world.episode(messages=calling(*tools))
    no_model.world.episode(messages=calling("greet", "find"), outcome="failure")
    no_model.run("awm")
    ((text, sources),) = no_model.waiting("text", "sources")
    assert text == "To pay:\n1. Call find({order}).\n2. Call pay({order})." and len(sources) == 2


def test_the_cheatsheet_is_rewritten_blind_and_what_it_omits_needs_a_reviewer(desk):
    for text in ("Same words.", "Old words.", "One half.", "Other half.", "Forgotten."):
        desk.world.memory(text)
    desk.chats("A question", feedback="The secret answer", outcome="failure")
    entries = [
        ("Same words.", []),
        ("New words.", ["M2"]),
        ("Both halves.", ["M3", "M4"]),
        ("Brand new.", []),
    ]
    desk.run("cheatsheet", {"entries": [lesson(text, ["1.1"], replaces=old) for text, old in entries]})
    assert desk.waiting() == [
        ("update", "New words."),
        ("merge", "Both halves."),
        ("add", "Brand new."),
        ("retire", "Forgotten."),
    ]
    assert "secret" not in desk.asked[0] and "failure" not in desk.asked[0] and len(desk.world.served()) == 5


def test_ace_reflects_then_only_adds(desk):
    desk.world.memory("A bullet.")
    reflection = {
        "error": "Paid cash.",
        "cause": "No rule.",
        "insight": "Use vouchers.",
        "tags": [{"entry": "M1", "tag": "harmful"}],
    }
    run = desk.run("ace", reflection, {"additions": [lesson(evidence=["1.1"], section="rules")]})
    assert "Use vouchers." in desk.asked[1] and desk.waiting() == [("add", "Refund as a voucher.")]
    assert "harmful" in run["steps"][0]["dropped"][0] and len(run["steps"][0]["calls"]) == 2


def test_notes_invents_nothing(desk):
    desk.chats("I prefer aisle seats.", subject="kim")
    desk.run(
        "notes",
        {
            "notes": [
                lesson(text, ["1.1"], replaces=[]) for text in ("Prefers aisle seats.", "Has two children.")
            ]
        },
    )
    assert desk.waiting("text", "subject") == [("Prefers aisle seats.", "kim")]


def test_notes_merges_a_session_by_its_rules_alone(no_model):
    world, kim = no_model.world, {"subject": "kim", "session": "s"}
    world.policy(strategy="notes", trigger="session_end")
    for text in ("Enjoys spicy food.", "Prefers window seats."):
        world.memory(text, subject="kim", kind="preference")
    for text in (
        "Dislikes spicy food.",
        "Prefers window seats!",
        "Wants a taxi today.",
        "Likes tea.",
        "Dislikes tea.",
    ):
        world.agent.post("/notes", {"family": "refunds", "text": text, "durable": True} | kim)
    assert world.agent.post("/sessions/end", kim) == {"proposals": [], "lapsed": 0}
    no_model.work(*world.viewer.ids("/consolidations"))
    assert no_model.waiting() == [("update", "Dislikes spicy food."), ("add", "Dislikes tea.")]


def test_an_older_statement_does_not_overturn_a_newer_memory(no_model):
    no_model.world.memory("Hates spicy food.", subject="kim", kind="preference")
    no_model.chats(
        "I love spicy food. Where is my parcel? I live in Leeds.",
        subject="kim",
        occurred_at="2020-01-01T00:00:00Z",
    )
    no_model.run("notes")
    assert no_model.waiting() == [("add", "The user said: “I live in Leeds.”")]


def test_the_observer_dates_its_entries_and_the_reflector_waits_for_a_long_log(desk, monkeypatch):
    desk.chats("We moved to Leeds.", occurred_at="2025-12-04T14:30:00Z")
    seen = {"text": "Moved to Leeds.", "applies_when": "Delivering.", "priority": "high", "evidence": ["1.1"]}
    (proposal,) = desk.run("observe", {"observations": [seen]})["proposals"]
    assert desk.waiting() == [("add", "2025-12-04 (high): Moved to Leeds.")] and len(desk.asked) == 1
    desk.world.decide({"id": proposal, "revision": 1})
    monkeypatch.setattr(observe, "REFLECT_AT_TOKENS", 5)
    desk.run(
        "observe", {"observations": []}, {"keep": [], "entries": [lesson("In Leeds.", [], replaces=["M1"])]}
    )
    assert desk.waiting() == [("update", "In Leeds.")]


def test_a_dream_merges_keeps_and_prunes(desk):
    for text in ("Use vouchers.", "Vouchers are used.", "Fine.", "Stale."):
        desk.world.memory(text)
    desk.run(
        "dream", {"keep": ["M3"], "entries": [lesson("Always use vouchers.", [], replaces=["M1", "M2"])]}
    )
    assert (
        desk.waiting() == [("merge", "Always use vouchers."), ("retire", "Stale.")]
        and "Today is" in desk.asked[0]
    )


def test_reason_tells_facts_from_guesses_and_never_overwrites(desk):
    desk.world.memory(
        "Flies economy.",
        subject="kim",
        sources=desk.chats("Economy, please.", "Business for work trips.", subject="kim"),
    )

    def conclusion(text, evidence, **fields):
        return (
            lesson(
                text,
                evidence,
                kind="fact",
                invalid_if="They say so.",
                contradicts=[],
                matters_in_three_months=True,
            )
            | fields
        )

    conclusions = [
        conclusion("Stated.", ["1.1"]),
        conclusion("Only the assistant said it.", ["1.2"]),
        conclusion("Concluded.", ["1.1", "2.1"], kind="inference"),
        conclusion("Passing.", ["1.1"], matters_in_three_months=False),
        conclusion("Flies business.", ["2.1"], contradicts=["M1"], applies_when="It is for work."),
    ]
    desk.run("reason", {"conclusions": conclusions})
    *added, (_, updated, _) = desk.waiting("kind", "text", "invalid_if")
    assert [(kind, void) for kind, _, void in added] == [
        (kind, "They say so.") for kind in ("fact", "hypothesis", "inference")
    ]
    assert updated.startswith("Flies economy.\n") and "It is for work." in updated


def archiving(*labels):
    return gated(archive=[{"episode": label, "why": "No lesson."} for label in labels])


def test_gated_never_archives_all_that_it_read(desk):
    desk.chats(*THREE)
    run = desk.run("gated", archiving("1", "2", "3"))
    assert fates(run) == ["retained"] * 3 and "every episode" in run["steps"][0]["dropped"][0]


@pytest.mark.parametrize(
    ("switch", "failure"), [("serve_episodes", "archived"), ("serve_digest", "retained")]
)
def test_gated_never_archives_what_recall_may_serve(desk, switch, failure):
    desk.world.policy(**{switch: True})
    desk.chats(*THREE[:2], subject="kim")
    desk.chats(THREE[2], subject="kim", outcome="failure")
    assert fates(desk.run("gated", archiving("1", "3"))) == ["retained", "retained", failure]


def test_a_date_or_a_line_is_no_condition(desk):
    desk.chats("I prefer aisle seats.", subject="kim")
    seen = {"text": "Sits by the aisle.", "applies_when": "1.1", "priority": "high", "evidence": ["1.1"]}
    assert "no condition" in desk.run("observe", {"observations": [seen]})["steps"][0]["dropped"][0]
    desk.run(
        "notes", {"notes": [lesson("Prefers aisle seats.", ["1.1"], replaces=[], applies_when="2025-03-04")]}
    )
    assert desk.waiting("applies_when") == [("You are helping this user with refunds.",)]


def test_the_schema_asks_for_evidence_but_a_bare_draft_fails_no_other(desk):
    desk.chats(*THREE)
    desk.run("gated", gated(lesson("Bare.", []), lesson()))
    schema = desk.server.requests[0]["response_format"]["json_schema"]["schema"]
    assert schema["$defs"]["Lesson"]["properties"]["evidence"]["minItems"] == 1
    assert desk.waiting() == [("add", "Refund as a voucher.")]
