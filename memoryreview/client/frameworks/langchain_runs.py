"""Follows LangChain's runs, to learn what happens in a request and when it ends.

Neither middleware nor a step before a model sees a graph fail. Only a callback does, and it has to be there
before the graph starts. So two handlers join every run in the process. They keep no messages, except in a
graph where a `ReviewedMemory` is used.
"""

import uuid
from collections.abc import Hashable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.runtime import get_runtime

from ..errors import Error
from ..messages import Message, chat_messages
from .integration import Integration, user_id
from .request import (
    INCOMPLETE,
    SKIPPED,
    Request,
    is_system,
    join_prompts,
    latest_request,
    text_of,
    unanswered_calls,
)


@dataclass(eq=False)
class _Run:
    """A graph, a node or any other chain that is running."""

    parent: "_Run | None"
    is_node: bool
    # The requests that end when this run does.
    requests: dict[Integration, Request] = field(default_factory=dict)
    # The requests to which the model calls under this run belong.
    listeners: set[Request] = field(default_factory=set)

    @property
    def graph(self) -> "_Run":
        """The innermost graph around this run or, with none, the outermost chain."""
        if self.parent is None:
            return self
        return self.parent if self.is_node else self.parent.graph

    def listening(self) -> set[Request]:
        above = self.parent.listening() if self.parent and not self.is_node else set()
        return self.listeners | above


_runs: dict[uuid.UUID | None, _Run] = {}


class LangChainIntegration(Integration):
    def __new__(cls, *args: Any, **options: Any) -> Any:
        _register_handlers()
        return super().__new__(cls)

    def _join(self, messages: list[Any], config: RunnableConfig | None = None) -> Request | None:
        """Return the request that is under way, beginning it if this is its first step."""
        with self.guard(SKIPPED):
            config = ensure_config(config)
            run = _runs.get(getattr(config.get("callbacks"), "parent_run_id", None))
            if run is None:
                raise Error("ReviewedMemory works only inside a graph or a chain, such as `memory | model`.")
            requests = run.graph.requests
            request = requests.get(self) or requests.setdefault(self, self._begin(messages, config))
            run.listeners.add(request)
            return request
        return None

    def _begin(self, messages: list[Any], config: RunnableConfig) -> Request:
        named, context = config["metadata"] | config["configurable"], None
        with suppress(RuntimeError):
            context = getattr(get_runtime(), "context", None)
        session = named.get("thread_id", named.get("session_id"))
        request = Request(self, config, subject=user_id(context, named), session=session)
        # A failed run leaves its request unanswered in the thread, where it would look like part of this one.
        asked = [each for each in messages if isinstance(each, HumanMessage) and each.id]
        recorded = {each.id for each in asked[:-1] if self.episode_id(each)}
        request.begin(chat_messages(each for each in messages if getattr(each, "id", None) not in recorded))
        request.keys += [each.id for each in asked[-1:]]
        return request

    def _key(self, result: Any) -> Hashable:
        return _last_message_id(result)


@cache
def _register_handlers() -> None:
    for handler in (_Observer(), _Recorder()):
        register_configure_hook(ContextVar("memoryreview", default=handler), inheritable=True)


class _Observer(BaseCallbackHandler):
    """Never waits, so it can run on the event loop."""

    run_inline = True

    def __init__(self) -> None:
        # For each model or tool call under way, the requests that it belongs to.
        self._calls: dict[uuid.UUID, set[Request]] = {}

    def on_chain_start(self, *_: Any, run_id: uuid.UUID, **event: Any) -> None:
        is_node = any(str(tag).startswith("graph:step:") for tag in event.get("tags") or ())
        _runs[run_id] = _Run(_runs.get(event.get("parent_run_id")), is_node)

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: uuid.UUID, **event: Any
    ) -> None:
        parent = _runs.get(event.get("parent_run_id"))
        if not (parent and (requests := parent.listening())):
            return
        self._calls[run_id], sent = requests, chat_messages(messages[0])
        tools = (event.get("invocation_params") or {}).get("tools") or ()
        for request in requests:
            request.system = request.system or join_prompts(*map(text_of, filter(is_system, sent)))
            request.messages += _new_messages(request, sent, otherwise=latest_request(sent))
            request.tools |= {str(tool): tool for tool in tools}

    def on_llm_end(self, response: LLMResult, *, run_id: uuid.UUID, **_: Any) -> None:
        for request in self._calls.pop(run_id, ()):
            if isinstance(answer := response.generations[0][0], ChatGeneration):
                request.messages += chat_messages([answer.message])

    def on_llm_error(self, error: BaseException, *, run_id: uuid.UUID, **_: Any) -> None:
        self._calls.pop(run_id, None)

    def on_tool_end(self, output: Any, **event: Any) -> None:
        if isinstance(output, ToolMessage):
            for request in _requests_around(event):
                request.results += chat_messages([output])

    def on_tool_error(self, error: BaseException, **event: Any) -> None:
        if not isinstance(error, GraphBubbleUp):
            for request in _requests_around(event):
                request.tool_raised(event.get("tool_call_id"), None, error)


class _Recorder(BaseCallbackHandler):
    """Waits for the server, so an async graph runs it in a thread."""

    # A request raises only if `fail_open` is off.
    raise_error = True
    ignore_llm = ignore_chat_model = ignore_agent = ignore_retriever = ignore_custom_event = True

    def on_chain_end(self, outputs: Any, *, run_id: uuid.UUID, **_: Any) -> None:
        for request in _end(run_id):
            keys: list[Hashable] = [str(run_id)]
            with request.integration.guard(INCOMPLETE):
                keys.append(_last_message_id(outputs))
                state = chat_messages(_messages_in(outputs)) if isinstance(outputs, Mapping) else []
                request.messages += _new_messages(request, state, otherwise=[])
                # A thread that stops before a tool has run is waiting for approval, and will resume.
                if request.scope["session"] and unanswered_calls(latest_request(state)):
                    continue
            request.finish(None, keys)

    def on_chain_error(self, error: BaseException, *, run_id: uuid.UUID, **_: Any) -> None:
        for request in _end(run_id):
            if not (isinstance(error, GraphInterrupt) and unanswered_calls(request.messages)):
                # LangGraph also uses exceptions to pause a subgraph, and to leave one.
                request.finish(None if isinstance(error, GraphBubbleUp) else error, [str(run_id)])


def _end(run_id: uuid.UUID) -> list[Request]:
    run = _runs.pop(run_id, None)
    return list(run.requests.values()) if run else []


def _requests_around(event: Mapping[str, Any]) -> list[Request]:
    parent = _runs.get(event.get("parent_run_id"))
    return list(parent.graph.requests.values()) if parent else []


def _new_messages(
    request: Request, conversation: list[Message], *, otherwise: list[Message]
) -> list[Message]:
    """Return what follows the request's newest message in a conversation, which may have been trimmed."""
    newest_first = [each for each in reversed(conversation) if not is_system(each)]
    identities = list(map(_identity, newest_first))
    for known in map(_identity, reversed(request.messages)):
        if known in identities:
            return newest_first[: identities.index(known)][::-1]
    return otherwise


def _identity(message: Message) -> object:
    """What stays the same when a graph names a message, or a person edits a call's arguments."""
    calls = [call["id"] for call in message.get("tool_calls", ())]
    return message.get("role"), calls or message.get("tool_call_id") or text_of(message)


def _messages_in(state: Any) -> list[Any]:
    messages = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", None)
    return messages if isinstance(messages, list) else []


def _last_message_id(result: Any) -> str | None:
    last = (_messages_in(result) or [result])[-1]
    return last.id if isinstance(last, BaseMessage) else None
