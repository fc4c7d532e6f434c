"""LangChain: `create_agent(model, tools, middleware=[ReviewedMemory("refunds")])`."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ToolCallRequest

from .langchain_runs import LangChainIntegration
from .langgraph import with_prompt

__all__ = ["ReviewedMemory"]

T = TypeVar("T")


class ReviewedMemory(LangChainIntegration, AgentMiddleware[Any, Any]):
    """Adds approved memory to the system message of each model call, and records the agent's run.

    `subject` and `session` may be functions of the run's `RunnableConfig`.
    """

    @property
    def name(self) -> str:
        """An agent's middleware must have different names."""
        return f"ReviewedMemory[{self.family}]"

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], T]) -> T:
        joined = self._join(request.messages)
        return handler(_with_memory(request, joined.prompt() if joined else ""))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[T]]
    ) -> T:
        joined = self._join(request.messages)
        return await handler(_with_memory(request, await joined.aprompt() if joined else ""))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], T]) -> T:
        """A run that resumes after an approval begins with a tool, and may never reach the model."""
        self._join(request.state["messages"])
        return handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[T]]
    ) -> T:
        return await self.wrap_tool_call(request, handler)


def _with_memory(request: ModelRequest[Any], prompt: str) -> ModelRequest[Any]:
    return request.override(system_message=with_prompt(request.system_message, prompt)) if prompt else request
