"""What is particular to one framework, and the manual's examples."""

import asyncio
import json
import sys
from importlib import import_module

import pytest
from django.utils import timezone

from memoryreview.client import Client
from memoryreview.ingest.otlp import protocol, record_traces
from memoryreview.lib.text.conversation import turns
from memoryreview.lib.text.tool_calls import tool_calls
from memoryreview.models import Episode, Trace
from tests.adapters.helpers import recipe
from tests.client.frameworks import desks
from tests.client.frameworks.desks import episodes, lines, refund, refunded
from tests.client.frameworks.mock_model import support_desk
from tests.ingest.spans import building
from tests.ingest.spans.test_live import post
from tests.learning.tool_runs import patterns
from tests.standin import ToolCall

KIM = {"context": {"user_id": "kim"}}


@pytest.mark.parametrize(
    ("heading", "module"),
    [
        ("OpenAI Agents SDK", "openai_agents"),
        ("LangChain", "langchain"),
        ("LangGraph", "langgraph"),
        ("Pydantic AI", "pydantic_ai"),
    ],
)
def test_the_manuals_example(heading, module, served, model, monkeypatch):
    # The client package is this same source under another name.
    source = import_module(f"memoryreview.client.frameworks.{module}")
    monkeypatch.setitem(sys.modules, f"memoryreview_client.frameworks.{module}", source)
    # The mock model speaks only chat completions.
    import_module("agents").set_default_openai_api("chat_completions")
    exec(recipe("how-to/frameworks.md", heading), {"MODEL": "mock", "refund": refund})
    (episode,) = episodes(served)
    assert (lines(episode), episode["session"], episode["outcome"]) == (refunded(88), "chat-1", "success")
    assert "Greet the customer" in json.dumps(model.requests[0])


def test_openai_handoffs_and_inner_agents_make_one_episode(served, model):
    from agents import Agent, RunConfig

    desk, filtered = desks.OpenAIAgents(), []
    clerk = desk.agent()
    lead = Agent(name="Lead", model=clerk.model, tools=[clerk.as_tool("ask_clerk", "Ask the clerk.")])
    triage = Agent(name="Triage", model=clerk.model, handoffs=[lead])
    script = [ToolCall("transfer_to_lead", {}), ToolCall("ask_clerk", {"input": "Hi"}), "Hello.", "Done."]
    model.answer = lambda messages: script.pop(0)
    config = RunConfig(call_model_input_filter=lambda data: filtered.append(data) or data.model_data)
    desk.memory.run_sync(triage, "Help", run_config=config, **KIM)
    (episode,) = episodes(served)
    assert [tool["function"]["name"] for tool in episode["tools"]] == ["transfer_to_lead", "ask_clerk"]
    assert lines(episode)[-2:] == ["ask_clerk -> Hello.", "assistant: Done."] and len(lines(episode)) == 6
    assert len(filtered) == 4


def test_openai_a_run_out_of_turns_and_a_stream_left_early_are_recorded(served):
    from agents import MaxTurnsExceeded

    desk = desks.OpenAIAgents()
    with pytest.raises(MaxTurnsExceeded):
        desk.memory.run_sync(desk.agent(), "Refund 1", max_turns=1, **KIM)

    async def leave_early():
        events = desk.memory.run_streamed(desk.agent(), "Refund 2", **KIM).stream_events()
        await anext(events)
        await events.aclose()

    asyncio.run(leave_early())
    out_of_turns, left = episodes(served)
    assert (lines(out_of_turns), out_of_turns["metadata"]["error"]) == (refunded(1)[:3], "MaxTurnsExceeded")
    assert (lines(left), left["metadata"]) == (refunded(2), {})


def approve_in_openai():
    desk = desks.OpenAIAgents()
    agent = desk.agent(needs_approval=True)
    paused = desk.memory.run_sync(agent, "Refund 1", **KIM)
    state = paused.to_state()
    state.approve(paused.interruptions[0])
    desk.memory.run_sync(agent, state)


def approve_in_langchain():
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langgraph.types import Command

    desk = desks.LangChain([HumanInTheLoopMiddleware({"refund": True})])
    request, config = desk.arguments("Refund 1")
    assert desk.graph.invoke(request, config)["__interrupt__"]
    desk.graph.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config)


def approve_in_langgraph():
    desk = desks.LangGraph(interrupt_before=["tools"])
    request, config = desk.arguments("Refund 1")
    desk.graph.invoke(request, config)
    desk.graph.invoke(None, config)


def approve_in_pydantic_ai():
    from pydantic_ai import DeferredToolRequests, DeferredToolResults, Tool

    tools = [Tool(refund, requires_approval=True)]
    agent = desks.PydanticAI().agent(tools=tools, output_type=[str, DeferredToolRequests])
    paused = agent.run_sync("Refund 1", user_id="kim")
    results = DeferredToolResults(approvals={paused.output.approvals[0].tool_call_id: True})
    agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=results, user_id="kim")


@pytest.mark.parametrize(
    "approve", [approve_in_openai, approve_in_langchain, approve_in_langgraph, approve_in_pydantic_ai]
)
def test_a_request_that_waits_for_approval_is_one_episode(approve, served):
    approve()
    (episode,) = episodes(served)
    assert (episode["task"], lines(episode)) == ("Refund 1", refunded(1))


def test_a_graph_that_loops_until_its_limit_is_recorded(served, model):
    from langgraph.errors import GraphRecursionError

    desk = desks.LangChain()
    model.answer = lambda messages: support_desk(messages[:2])
    request, config = desk.arguments("Refund 1")
    with pytest.raises(GraphRecursionError):
        list(desk.graph.stream(request, config | {"recursion_limit": 4}))
    (episode,) = episodes(served)
    assert lines(episode) == refunded(1)[:3] + refunded(1)[1:3]
    assert episode["metadata"]["error"] == "GraphRecursionError"
    assert desk.memory.episode_id("chat-1") == episode["id"]
    assert not import_module("memoryreview.client.frameworks.langchain_runs")._runs


def test_a_chain_with_no_graph(served):
    from langchain_openai import ChatOpenAI

    memory = desks.LangGraph(subject="kim").memory
    answer = (memory | ChatOpenAI(model="mock")).invoke("Hi")
    (episode,) = episodes(served)
    assert lines(episode) == ["user: Hi", "assistant: Hello."] and memory.episode_id(answer) == episode["id"]


@pytest.mark.parametrize("make_desk", [desks.OpenAIAgents, desks.LangChain, desks.PydanticAI])
def test_a_cancelled_run_is_recorded(make_desk, served, model):
    desk = make_desk()

    async def cancel():
        loop, task = asyncio.get_running_loop(), asyncio.create_task(desk._async("Hi", "chat-1", "kim"))
        model.answer = lambda messages: (loop.call_soon_threadsafe(task.cancel), "Hello.")[1]
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel())
    assert [each["metadata"]["error"] for each in episodes(served)] == ["CancelledError"]


def pydantic_retry(**options):
    from pydantic_ai import ModelRetry

    def refund(order: str):
        raise ModelRetry("The amount must be in cents.")

    return desks.PydanticAI().agent(tools=[refund], **{"capabilities": []} | options)


def test_messages_passed_by_hand_have_their_roles_and_errors(served):
    from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

    by_langchain = [
        SystemMessage(desks.INSTRUCTIONS),
        HumanMessage("Refund 1"),
        AIMessage("", tool_calls=[{"id": "a", "name": "refund", "args": {"order": "1"}}]),
        ToolMessage("The amount must be in cents.", tool_call_id="a", status="error", artifact=b"\xff"),
        AIMessage("Done."),
    ]
    with Client() as client:
        client.record("refunds", subject="kim", messages=by_langchain)
        with client.episode("refunds", "Refund 1", subject="kim") as run:
            run.messages = pydantic_retry().run_sync("Refund 1").all_messages()
    for episode in episodes(served):
        roles = [each["role"] for each in episode["messages"]]
        assert roles == ["system", "user", "assistant", "tool", "assistant"] and episode["task"] == "Refund 1"
    assert [(each["tool"], each["episodes"]) for each in patterns(served)] == [("refund", 2)]


def test_pydantic_ai_over_opentelemetry_gives_each_turn_its_own_episode(served):
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    from pydantic_ai.capabilities import Instrumentation
    from pydantic_ai.models.instrumented import InstrumentationSettings

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    agent = pydantic_retry(capabilities=[Instrumentation(InstrumentationSettings(tracer_provider=provider))])
    history = []
    for text in ("Hi", "Refund 1", "Hi"):
        history = agent.run_sync(text, message_history=history).all_messages()
    post(served.agent, encode_spans(exporter.get_finished_spans()).SerializeToString(), protocol.PROTOBUF)
    Trace.objects.update(due_at=timezone.now())
    record_traces.flush_due()
    first, second, third = Episode.objects.exclude(session=None).order_by("occurred_at")
    greeting = [f"system: {desks.INSTRUCTIONS}", "user: Hi", "assistant: Hello."]
    assert building.lines(first.messages) == building.lines(third.messages) == greeting
    (call,) = tool_calls(turns(second.messages))
    assert "must be in cents" in call.error and len(second.messages) == 5
    assert first.session == second.session == third.session is not None
