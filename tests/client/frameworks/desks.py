"""One support agent, written in each framework. Each is imported on first use, inside the sandbox."""

import asyncio
from collections import defaultdict
from types import SimpleNamespace

from memoryreview.lib.text.conversation import turns

INSTRUCTIONS = "You work at a support desk."
IMAGE = "data:image/png;base64,iVBORw0KGgo="


def refund(order: str):
    """Refund an order."""
    if order == "0":
        raise LookupError("There is no order 0.")
    return f"Refunded {order}."


def refunded(order):
    call = f'refund({{"order": "{order}"}})'
    return [f"user: Refund {order}", call, f"refund -> Refunded {order}.", "assistant: Done."]


def episodes(world):
    return world.viewer.get("/episodes", subject="kim")["items"][::-1]


def lines(episode):
    forms = {"call": "{0.tool}({0.text})", "result": "{0.tool} -> {0.text}"}
    said = [turn for turn in turns(episode["messages"]) if turn.speaker != "system"]
    return [forms.get(turn.kind, "{0.speaker}: {0.text}").format(turn) for turn in said]


class Desk:
    def ask(self, text, how="sync", session="chat-1", user="kim"):
        result = getattr(self, f"_{how}")(text, session, user)
        return result if how == "sync" else asyncio.run(result)


class OpenAIAgents(Desk):
    def __init__(self, **options):
        from agents import SQLiteSession

        from memoryreview.client.frameworks.openai_agents import ReviewedRunner

        self.memory = ReviewedRunner("refunds", **options)
        self._sessions = {name: SQLiteSession(name) for name in ("chat-1", "chat-2")}

    def agent(self, **tool_options):
        from agents import Agent, OpenAIChatCompletionsModel, function_tool
        from openai import AsyncOpenAI

        model = OpenAIChatCompletionsModel("mock", AsyncOpenAI())
        tools = [function_tool(refund, **tool_options)]
        return Agent(name="Support", instructions=INSTRUCTIONS, model=model, tools=tools)

    def _start(self, method, text, session, user):
        context = SimpleNamespace(user_id=user)
        return method(self.agent(), text, session=self._sessions[session], context=context)

    def _sync(self, *request):
        return self._start(self.memory.run_sync, *request)

    async def _async(self, *request):
        return await self._start(self.memory.run, *request)

    async def _stream(self, *request):
        result = self._start(self.memory.run_streamed, *request)
        assert [event async for event in result.stream_events()]
        return result

    def with_image(self, text):
        content = [{"type": "input_text", "text": text}, {"type": "input_image", "image_url": IMAGE}]
        return [{"role": "user", "content": content}]


class LangChain(Desk):
    def __init__(self, middleware=(), **options):
        from langchain.agents import create_agent
        from langchain_openai import ChatOpenAI
        from langgraph.checkpoint.memory import InMemorySaver

        from memoryreview.client.frameworks.langchain import ReviewedMemory

        self.memory = ReviewedMemory("refunds", **options)
        self.graph = create_agent(
            ChatOpenAI(model="mock"),
            [refund],
            system_prompt=INSTRUCTIONS,
            middleware=[self.memory, *middleware],
            checkpointer=InMemorySaver(),
        )

    def arguments(self, text, session="chat-1", user="kim"):
        return {"messages": [("user", text)]}, {"configurable": {"thread_id": session, "user_id": user}}

    def _sync(self, *request):
        return self.graph.invoke(*self.arguments(*request))

    async def _async(self, *request):
        return await self.graph.ainvoke(*self.arguments(*request))

    async def _stream(self, *request):
        stream = self.graph.astream(*self.arguments(*request), stream_mode=["messages", "values"])
        return [data async for mode, data in stream if mode == "values"][-1]

    def with_image(self, text):
        return [{"type": "text", "text": text}, {"type": "image_url", "image_url": {"url": IMAGE}}]


class LangGraph(LangChain):
    def __init__(self, interrupt_before=None, **options):
        from langchain_openai import ChatOpenAI
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.graph import START, MessagesState, StateGraph
        from langgraph.prebuilt import ToolNode, tools_condition

        from memoryreview.client.frameworks.langgraph import ReviewedMemory

        self.memory = ReviewedMemory("refunds", **options)
        model = self.memory | ChatOpenAI(model="mock").bind_tools([refund])

        def respond(state):
            return {"messages": [model.invoke([("system", INSTRUCTIONS), *state["messages"]])]}

        builder = StateGraph(MessagesState).add_node(respond).add_node("tools", ToolNode([refund]))
        builder.add_edge(START, "respond").add_conditional_edges("respond", tools_condition)
        builder.add_edge("tools", "respond")
        self.graph = builder.compile(InMemorySaver(), interrupt_before=interrupt_before)


class PydanticAI(Desk):
    def __init__(self, **options):
        from memoryreview.client.frameworks.pydantic_ai import ReviewedMemory

        self.memory = ReviewedMemory("refunds", **options)
        self._histories = defaultdict(list)

    def agent(self, **options):
        from pydantic_ai import Agent

        defaults = {"instructions": INSTRUCTIONS, "tools": [refund], "capabilities": [self.memory]}
        return Agent("openai-chat:mock", **defaults | options)

    def _options(self, session, user):
        return {"message_history": self._histories[session], "conversation_id": session, "user_id": user}

    def _keep(self, session, result):
        self._histories[session] = result.all_messages()
        return result

    def _sync(self, text, session, user):
        return self._keep(session, self.agent().run_sync(text, **self._options(session, user)))

    async def _async(self, text, session, user):
        return self._keep(session, await self.agent().run(text, **self._options(session, user)))

    async def _stream(self, text, session, user):
        async with self.agent().run_stream(text, **self._options(session, user)) as result:
            assert [text async for text in result.stream_text()]
        return self._keep(session, result)

    def with_image(self, text):
        from pydantic_ai import BinaryContent

        return [text, BinaryContent(b"\x89PNG\xff", media_type="image/png")]
