from collections.abc import Sequence

from benchmarks.stream.tasks import Task
from memoryreview.lib import llm


class Solver:
    """The agent under test. It answers the gate's cases and the final ones in the same way."""

    def __init__(self, model: llm.Model, answer_tokens: int) -> None:
        self.model, self._answer_tokens = model, answer_tokens

    def answers(self, asked: Sequence[tuple[Task, str]]) -> list[str]:
        """For each task with its memory block. Equal prompts are asked together, for the prefix cache."""
        chats = [("\n\n".join(filter(None, [task.instructions, block])), task.text) for task, block in asked]
        replies = {chat: self._ask(*chat) for chat in sorted(set(chats))}
        return [replies[chat] for chat in chats]

    def _ask(self, system: str, text: str) -> str:
        messages = [{"role": "user", "content": text}]
        return self.model.complete(system, messages, max_tokens=self._answer_tokens).text
