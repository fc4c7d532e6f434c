"""Pydantic AI: `Agent(model, capabilities=[ReviewedMemory("refunds")])`."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

from pydantic_ai import AgentRunResult, DeferredToolRequests, RunContext
from pydantic_ai.capabilities import AbstractCapability, WrapRunHandler
from pydantic_ai.messages import ModelMessage, ToolCallPart
from pydantic_ai.models import ModelRequestContext

from ..jsonable import jsonable
from ..messages import chat_messages, user_text
from .integration import Integration, user_id
from .request import INCOMPLETE, SKIPPED, Request, is_user, join_prompts, latest_request

__all__ = ["ReviewedMemory"]


class ReviewedMemory(Integration, AbstractCapability[Any]):
    """Adds approved memory to each run's instructions, and records the run.

    `subject` and `session` may be functions of the `RunContext`.
    """

    # The base class is a dataclass, whose fields would make any two of these equal.
    __eq__, __hash__ = object.__eq__, object.__hash__

    async def for_run(self, ctx: RunContext[Any]) -> AbstractCapability[Any]:
        with self.guard(SKIPPED):
            request = Request(self, ctx, subject=user_id(ctx, ctx.deps), session=ctx.conversation_id)
            if ctx.prompt is None:
                request.begin(chat_messages(ctx.messages))
            else:
                request.begin([{"role": "user", "content": user_text(jsonable(ctx.prompt))}])
            return _Run(request)
        return self

    def _key(self, result: Any) -> Hashable:
        return getattr(result, "run_id", None)


class _Run(AbstractCapability[Any]):
    def __init__(self, request: Request) -> None:
        self._request = request
        # The run's own list, which it goes on adding to.
        self._history: list[ModelMessage] = []

    def get_instructions(self) -> Callable[[], Any]:
        return self._request.aprompt

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self._history = ctx.messages
        with self._request.integration.guard(INCOMPLETE):
            for tool in request_context.model_request_parameters.tool_defs.values():
                self._request.add_tool(tool.name, tool.description, tool.parameters_json_schema)
        return request_context

    async def on_tool_execute_error(
        self, ctx: RunContext[Any], *, call: ToolCallPart, error: Exception, **_: Any
    ) -> Any:
        self._history = ctx.messages
        self._request.tool_raised(call.tool_call_id, call.tool_name, error)
        raise error

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        try:
            result = await handler()
        except BaseException as error:
            await self._record(ctx, self._history, error)
            raise
        # A run that waits for a tool's approval or result is recorded when it resumes.
        if not isinstance(result.output, DeferredToolRequests):
            await self._record(ctx, result.all_messages(), None)
        return result

    async def _record(
        self, ctx: RunContext[Any], history: list[ModelMessage], error: BaseException | None
    ) -> None:
        request = self._request
        with request.integration.guard(INCOMPLETE):
            own = chat_messages(_without_instructions(each for each in history if each.run_id == ctx.run_id))
            # A run that resumes, or whose prompt came in its history, began before its own messages.
            whole = own if any(map(is_user, own)) else latest_request(chat_messages(history))
            request.messages, request.system = whole or request.messages, _system_prompt(history)
        await request.afinish(error, [ctx.run_id])


def _without_instructions(messages: Iterable[ModelMessage]) -> list[dict[str, Any]]:
    return [
        {"kind": each.kind, "parts": [part for part in each.parts if part.part_kind != "system-prompt"]}
        for each in messages
    ]


def _system_prompt(history: list[ModelMessage]) -> str:
    requests = [each for each in history if each.kind == "request"]
    parts = (part.content for each in requests for part in each.parts if part.part_kind == "system-prompt")
    instructions = next(filter(None, (each.instructions for each in reversed(requests))), None)
    return join_prompts(*parts, instructions)
