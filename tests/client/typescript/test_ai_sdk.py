"""The real AI SDK, with a scripted model, against a live server. The agent's side is project/scenarios.js."""

import pytest

from memoryreview.learning.patterns import scan
from memoryreview.lib.text.conversation import turns
from tests.world import visible_text

pytestmark = [pytest.mark.process, pytest.mark.xdist_group("typescript")]

WAYS = ("generateText", "streamText", "generate", "stream")
DESK = "You work at a support desk."


def episodes(world, **wanted):
    """Oldest first."""
    found = reversed(world.viewer.get("/episodes")["items"])
    return [episode for episode in found if wanted.items() <= episode.items()]


def said(episode):
    """What the server reads after the user's message."""
    read = turns(episode["messages"])
    return [f"{turn.tool} {turn.text}".strip() for turn in read if turn.speaker not in ("system", "user")]


def refund(amount, order="A-88"):
    return [f'refund {{"order":"{order}","amount":{amount}}}', f'refund {{"refunded":{amount}}}']


def test_each_request_of_a_conversation_gets_memory_and_is_one_episode(play, world):
    world.memory()
    instructions = [f"{DESK}\n\n{world.recall()['prompt']}"]
    requests = ["Refund order A-88.", "How long does it take?", "Thanks."]
    seen, browser = play("conversation"), world.browser("viewer")

    for way in WAYS:
        first, second, third = recorded = episodes(world, session=way, subject="kim")
        assert seen[way] == {
            "queries": requests,
            "instructions": [instructions] * 5,
            "ids": [each["id"] for each in recorded],
            "steps": 5,
            "ends": 3,
        }
        assert [each["task"] for each in recorded] == requests
        assert [each["outcome"] for each in recorded] == ["success", "unknown", "unknown"]
        assert said(second) == ["It takes three days."]
        assert third["messages"] == [
            {"role": "system", "content": DESK},
            {"role": "user", "content": "Thanks."},
            {"role": "assistant", "content": "You are welcome."},
        ]
        (tool,) = (each["function"] for each in first["tools"])
        assert (tool["name"], tool["parameters"]["required"]) == ("refund", ["order", "amount"])
        assert world.viewer.get(f"/episodes/{first['id']}/memory")["inferred"] is False
        assert said(first) == [
            "The order is known.",
            "One moment.",
            refund(12.5)[0],
            "refund Error: order A-88 needs its amount in cents",
            *refund(1250),
            "I have refunded it.",
        ]
        assert [each.get("is_error") for each in first["messages"] if each["role"] == "tool"] == [True, None]

        page = visible_text(browser.get(f"/p/default/episodes/{first['id']}"))
        assert "needs its amount in cents" in page and "I have refunded it." in page
        assert "toolCallId" not in page and "tool_call_id" not in page

    list(scan.scan_all())
    (pattern,) = world.viewer.get("/families/refunds/patterns")["items"]
    assert (pattern["tool"], pattern["episodes"], pattern["recovered"]) == ("refund", 4, 4)


def test_memory_follows_the_instructions_that_the_agent_sets_as_it_goes(play, world):
    world.memory()
    prompt = world.recall()["prompt"]
    hurried = ["Speak Dutch.", "Hurry.", prompt]
    assert play("ownInstructions") == [["Speak Dutch.", prompt], hurried, hurried]


def test_concurrent_requests_to_one_agent_do_not_mix(play, world):
    expected = {pk: [order, *refund(1, order), f"Refunded {order}."] for pk, order in play("concurrent")}
    assert {each["id"]: [each["task"], *said(each)] for each in episodes(world)} == expected
    assert len(expected) == 6


def test_a_request_is_recorded_however_it_ends(play, world):
    play("endings")
    for way in WAYS:
        *others, aborted = episodes(world, session=way, outcome="unknown")
        assert [(each["task"], each["metadata"].get("error"), said(each)) for each in others] == [
            ("step limit", None, refund(1)),
            ("first step fails", "RangeError", []),
            ("second step fails", "RangeError", refund(1)),
            ("prepareStep fails", "RangeError", []),
        ]
        assert others[0]["metadata"] == {"model": "mock-model-id", "stopped_by": "stop-condition"}
        assert (aborted["metadata"]["error"], said(aborted)[0]) == ("AbortError", refund(1)[0])


def test_a_stream_that_breaks_off_keeps_what_was_said(play, world):
    play("brokenStreams")
    assert [(each["task"], each["metadata"]["error"], said(each)) for each in episodes(world)] == [
        ("error part", "RangeError", ["I will"]),
        ("timeout", "AbortError", ["I will"]),
        ("reader left", "AbortError", ["I will"]),
    ]


def test_a_request_that_resumes_after_an_approval_repeats_only_the_waiting_call(play, world):
    play("approval")
    for way in WAYS:
        paused, resumed = episodes(world, session=way, task="Refund twice.")
        assert (said(paused), paused["metadata"]["stopped_by"]) == ([*refund(1), refund(2)[0]], "approval")
        assert said(resumed) == [*refund(2), "Done."]


def test_values_that_json_cannot_hold_and_an_oversize_result_are_recorded(play, world):
    episode = world.viewer.get(f"/episodes/{play('oddValues')}")
    assert episode["task"] == "See this.\ufffd\n[image/png]"
    *start, result, end = said(episode)
    assert (start, end) == (['search {"for":"rules"}', 'search {"hits":1}', 'read {"id":"7"}'], "Done.")
    assert (
        result.startswith("read Start 长") and result.endswith("长 end") and "characters left out" in result
    )
    assert episode["metadata"]["shortened"] and "[nested too deeply]" in str(episode["metadata"]["deep"])
    assert episode["metadata"]["loop"] == {
        "big": "18446744073709551616",
        "bytes": "[3 bytes]",
        "set": ["NaN"],
        "at": "1970-01-01T00:00:00.000Z",
        "loop": "[circular]",
        "broken": "[unreadable]",
    }


def test_a_failure_is_a_warning_that_names_its_cause(play, world):
    causes = {
        "no token": "set MEMORYREVIEW_TOKEN",
        "wrong token": "token",
        "wrong family": 'cannot hold "/"',
        "wrong URL": "must start with http://",
        "hangs up": "cannot be reached",
        "never answers": "did not answer in time",
        "another program": "is not memoryreview",
    }
    warnings = play("failures")
    for fault, cause in causes.items():
        for consequence in ("Carrying on with no memory.", "The episode was not recorded."):
            assert any(cause in each and each.endswith(consequence) for each in warnings[fault]), fault
    assert episodes(world) == []


def test_a_slow_recording_and_its_feedback_finish_after_the_agent_has_answered(play, world):
    ids = play("slowRecording")
    assert sorted(each["id"] for each in episodes(world, score=1)) == sorted(ids[way] for way in WAYS)
