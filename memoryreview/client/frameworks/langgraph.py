"""A LangGraph graph that you build yourself, or any chain: `model = ReviewedMemory("refunds") | model`."""

from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import BaseMessage, SystemMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableConfig

from .langchain_runs import LangChainIntegration
from .request import join_prompts

__all__ = ["ReviewedMemory"]


class ReviewedMemory(LangChainIntegration, Runnable[LanguageModelInput, list[BaseMessage]]):
    """A step before a model. It adds approved memory to the system message, and records the graph's run.

    `subject` and `session` may be functions of the run's `RunnableConfig`.
    """

    def invoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **_: Any
    ) -> list[BaseMessage]:
        if isinstance(input, PromptValue):
            input = input.to_messages()
        messages = convert_to_messages([input] if isinstance(input, str) else input)
        request = self._join(messages, config)
        if not (prompt := request.prompt() if request else ""):
            return messages
        if messages and isinstance(messages[0], SystemMessage):
            return [with_prompt(messages[0], prompt), *messages[1:]]
        return [with_prompt(None, prompt), *messages]


def with_prompt(system: SystemMessage | None, prompt: str) -> SystemMessage:
    """Return a longer copy of the system message. Its blocks are kept, as they may be marked for caching."""
    if system is None:
        return SystemMessage(prompt)
    if isinstance(system.content, str):
        return system.model_copy(update={"content": join_prompts(system.content, prompt)})
    return system.model_copy(update={"content": [*system.content, {"type": "text", "text": prompt}]})
