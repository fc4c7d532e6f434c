"""The OpenAI Agents SDK: `Runner = ReviewedRunner("refunds")`.

It wraps the SDK's runner, because the SDK's hooks can neither change the instructions nor see a run fail.
"""

import inspect
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    Handoff,
    ItemHelpers,
    RunConfig,
    RunContextWrapper,
    Runner,
    RunResult,
    RunResultStreaming,
    RunState,
    StreamEvent,
    TResponseInputItem,
    handoff,
)
from agents.run import CallModelData, ModelInputData

from ..messages import chat_messages
from .integration import Integration, user_id
from .request import INCOMPLETE, SKIPPED, Request, is_user, join_prompts, latest_request

__all__ = ["ReviewedRunner"]

Input = str | list[TResponseInputItem] | RunState[Any]
# The attribute of a result that identifies its run.
_KEY = "_memoryreview_key"


class ReviewedRunner(Integration):
    """Stands in for `agents.Runner`. It adds approved memory to the instructions, and records each run.

    `subject` and `session` may be functions of the run's `context`.
    """

    async def run(self, starting_agent: Agent[Any], input: Input, **options: Any) -> RunResult:
        if (run := self._start(input, options)) is None:
            return await Runner.run(starting_agent, input, **options)
        try:
            result = await Runner.run(starting_agent, input, **run.options)
        except BaseException as error:
            await run.arecord(None, error)
            raise
        await run.arecord(result, None)
        return result

    def run_sync(self, starting_agent: Agent[Any], input: Input, **options: Any) -> RunResult:
        if (run := self._start(input, options)) is None:
            return Runner.run_sync(starting_agent, input, **options)
        try:
            result = Runner.run_sync(starting_agent, input, **run.options)
        except BaseException as error:
            run.record(None, error)
            raise
        run.record(result, None)
        return result

    def run_streamed(
        self, starting_agent: Agent[Any], input: Input, context: Any = None, **options: Any
    ) -> RunResultStreaming:
        options["context"] = context
        if (run := self._start(input, options)) is None:
            return Runner.run_streamed(starting_agent, input, **options)
        result = Runner.run_streamed(starting_agent, input, **run.options)
        # A streamed run reports its end, and its error, only through this method.
        vars(result)["stream_events"] = partial(run.stream, result, result.stream_events)
        return result

    def _start(self, input: Input, options: dict[str, Any]) -> "_Run | None":
        with self.guard(SKIPPED):
            return _Run(self, input, options)
        return None

    def _key(self, result: Any) -> Hashable:
        return getattr(result, _KEY, None)


class _Run:
    def __init__(self, runner: ReviewedRunner, input: Input, options: dict[str, Any]) -> None:
        given = options.get("run_config") or {}
        config = RunConfig(**given) if isinstance(given, dict) else given
        context, self._resumes = options.get("context"), isinstance(input, RunState)
        if isinstance(input, RunState):
            # The SDK has no public way to read these back.
            context = getattr(input._context, "context", None) if context is None else context
            input = input._original_input
        session = options.get("conversation_id") or getattr(options.get("session"), "session_id", None)
        self._request = Request(
            runner,
            context,
            subject=user_id(context, config.trace_metadata),
            session=session or config.group_id,
        )
        self._request.begin(chat_messages(ItemHelpers.input_to_new_input_list(input)))
        self._opening = self._request.messages
        self._their_filter = config.call_model_input_filter
        self.options = options | {"run_config": replace(config, call_model_input_filter=self._add_memory)}
        # The names of this run's agents. An agent that runs as a tool shares the filter, and is not one.
        self._agents: set[str] = set()
        self._described: set[str] = set()
        self._key = object()

    async def _add_memory(self, data: CallModelData[Any]) -> ModelInputData:
        filtered = self._their_filter(data) if self._their_filter else data.model_data
        sent = await filtered if inspect.isawaitable(filtered) else filtered
        if prompt := await self._request.aprompt():
            sent = replace(sent, instructions=join_prompts(sent.instructions, prompt))
        if not self._agents or data.agent.name in self._agents:
            with self._request.integration.guard(INCOMPLETE):
                self._request.system = self._request.system or sent.instructions or ""
                self._request.messages = latest_request(chat_messages(sent.input))
                await self._describe(data.agent, data.context)
        return sent

    async def _describe(self, agent: Agent[Any], context: Any) -> None:
        if agent.name in self._described:
            return
        self._described.add(agent.name)
        self._agents.add(agent.name)
        for each in agent.handoffs:
            target = each if isinstance(each, Handoff) else handoff(each)
            self._agents.add(target.agent_name)
            self._request.add_tool(target.tool_name, target.tool_description, target.input_json_schema)
        for tool in await agent.get_all_tools(RunContextWrapper(context)):
            if isinstance(tool, FunctionTool):
                self._request.add_tool(tool.name, tool.description, tool.params_json_schema)

    async def stream(
        self, result: RunResultStreaming, events: Callable[[], Any]
    ) -> AsyncIterator[StreamEvent]:
        failure = None
        try:
            async with aclosing(events()) as stream:
                async for event in stream:
                    yield event
        except GeneratorExit:
            # The reader stopped early, and the run went on to its end.
            raise
        except BaseException as error:
            failure = error
            raise
        finally:
            await self.arecord(result, failure)

    def record(self, result: RunResult | None, error: BaseException | None) -> None:
        if self._collect(result, error):
            self._request.finish(error, [self._key])

    async def arecord(
        self, result: RunResult | RunResultStreaming | None, error: BaseException | None
    ) -> None:
        if self._collect(result, error):
            await self._request.afinish(error, [self._key])

    def _collect(self, result: RunResult | RunResultStreaming | None, error: BaseException | None) -> bool:
        """Gather the messages. Return False for a run that waits for approval, and so is not over."""
        if result is not None:
            if result.interruptions and error is None:
                return False
            setattr(result, _KEY, self._key)
        with self._request.integration.guard(INCOMPLETE):
            # Only the SDK's own errors carry the run's items. After any other, the last model input stands.
            if details := result or getattr(error, "run_data", None):
                items = [each for each in details.new_items if each.type != "tool_approval_item"]
                opening = list(filter(is_user, self._opening)) if self._resumes else self._opening
                self._request.messages = opening + chat_messages(each.to_input_item() for each in items)
        return True
