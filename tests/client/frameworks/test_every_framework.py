"""What holds for each integration, with the real library."""

import asyncio
import json
import os
import threading

import pytest

from memoryreview.client import Client, Unauthenticated
from memoryreview.lib.text.conversation import turns
from memoryreview.lib.text.tool_calls import tool_calls
from tests.client.frameworks import desks
from tests.client.frameworks.desks import INSTRUCTIONS, episodes, lines, refunded
from tests.client.frameworks.mock_model import support_desk
from tests.ops.installation import free_port
from tests.world import visible_text


@pytest.fixture(params=[desks.OpenAIAgents, desks.LangChain, desks.LangGraph, desks.PydanticAI])
def make_desk(request):
    return request.param


def test_each_turn_gets_memory_once_and_is_one_episode(make_desk, served, model):
    desk = make_desk()
    ways = ("sync", "stream", "async")
    results = [desk.ask(f"Refund {order}", how) for order, how in enumerate(ways, 1)]
    recorded = episodes(served)
    assert list(map(lines, recorded)) == [refunded(1), refunded(2), refunded(3)]
    assert [desk.memory.episode_id(each) for each in results] == [each["id"] for each in recorded]
    assert [json.dumps(each).count("Greet the customer") for each in model.requests] == [1] * 6
    assert "Refund 1" in json.dumps(model.requests[-1])
    for order, episode in enumerate(recorded, 1):
        assert (episode["task"], episode["session"], episode["metadata"]) == (f"Refund {order}", "chat-1", {})
        (system,) = [each["content"] for each in episode["messages"] if each.get("role") == "system"]
        assert system.startswith(INSTRUCTIONS) and "Greet the customer" in system
        (tool,) = [each["function"] for each in episode["tools"]]
        assert (tool["description"], list(tool["parameters"]["properties"])) == (
            "Refund an order.",
            ["order"],
        )
        assert served.viewer.get(f"/episodes/{episode['id']}/memory")["inferred"] is False

    desk.memory.feedback(results[0], outcome="success")
    desk.memory.feedback("chat-1", outcome="failure")
    assert [each["outcome"] for each in episodes(served)] == ["success", "unknown", "failure"]
    page = visible_text(served.browser("viewer").get(f"/p/default/episodes/{recorded[1]['id']}"))
    assert "Refunded 2." in page and "Refunded 1." not in page and "tool_call" not in page


@pytest.mark.parametrize("how", ["sync", "stream"])
def test_errors_are_recorded(make_desk, served, how):
    desk = make_desk()
    with pytest.raises(Exception, match="No such model"):
        desk.ask("Fail", how)
    if make_desk is desks.OpenAIAgents:
        # This SDK tells the model of a tool's error, where the others end the run.
        desk.ask("Refund 0", how)
    else:
        with pytest.raises(LookupError):
            desk.ask("Refund 0", how)
    model_failed, tool_failed = episodes(served)
    assert lines(model_failed) == ["user: Fail"] and model_failed["outcome"] == "unknown"
    assert model_failed["metadata"]["error"] and "No such model" in model_failed["metadata"]["error_message"]
    assert lines(tool_failed)[0] == "user: Refund 0"
    (call,) = tool_calls(turns(tool_failed["messages"]))
    assert call.call.tool == "refund" and call.error


def test_runs_at_the_same_time_do_not_mix(make_desk, served, model):
    desk, together = make_desk(), threading.Barrier(2, timeout=20)
    model.answer = lambda messages: (together.wait(), support_desk(messages))[1]

    async def both():
        return await asyncio.gather(
            desk._async("Refund 1", "chat-1", "kim"), desk._async("Refund 2", "chat-2", "lee")
        )

    found = [served.viewer.get(f"/episodes/{desk.memory.episode_id(each)}") for each in asyncio.run(both())]
    assert [(each["subject"], each["session"], lines(each)) for each in found] == [
        ("kim", "chat-1", refunded(1)),
        ("lee", "chat-2", refunded(2)),
    ]


def test_an_image_is_recorded(make_desk, served):
    desk = make_desk()
    desk.ask(desk.with_image("What is this?"))
    (episode,) = episodes(served)
    assert episode["task"].startswith("What is this?") and "[image" in " ".join(lines(episode))


def test_no_failure_reaches_the_agent(make_desk, served, model, caplog):
    def asked(cause, **options):
        caplog.clear()
        desk = make_desk(**options)
        result = desk.ask("Hi")
        assert desk.memory.feedback(result, outcome="success") is None and cause in caplog.text

    asked("gets no memory", subject=lambda context: context.missing)
    os.environ["MEMORYREVIEW_TOKEN"] = "wrong"
    asked("The episode was not recorded")
    with pytest.raises(Unauthenticated):
        make_desk(fail_open=False).ask("Hi")
    del os.environ["MEMORYREVIEW_TOKEN"]
    asked("MEMORYREVIEW_TOKEN")
    asked("cannot be reached", client=Client(f"http://127.0.0.1:{free_port()}", "token", retries=0))
    assert len(model.requests) == 4 and "Greet" not in json.dumps(model.requests)
    assert len(served.viewer.get("/episodes")["items"]) == 1
