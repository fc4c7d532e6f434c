"""What every stream is made of."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from random import Random

from memoryreview.lib.text.cleaning import squash


@dataclass(frozen=True)
class Task:
    family: str
    # The solver's system prompt, before its memory.
    instructions: str
    text: str
    # A right answer. An episode is the text followed by this.
    answer: str
    # For tasks that have other right answers too.
    accepts: Callable[[str], bool] | None = None

    def is_right(self, output: str) -> bool:
        """A label is read from the first word: with no example to copy, a model may go on to explain it."""
        if self.accepts:
            return self.accepts(output)
        return re.findall(r"\w+", output.casefold())[:1] == [self.answer.casefold()]


@dataclass(frozen=True)
class Stream:
    families: Sequence[str]
    # A family's candidates for one part: "final", "gate" or "episodes".
    draw: Callable[[str, str, Random], Iterable[Task]]
    budget_tokens: int
    answer_tokens: int
    context_tokens: int = 6000


@dataclass(frozen=True)
class Split:
    final: list[Task]
    gate: list[Task]
    episodes: list[Task]


def split(stream: Stream, family: str, seed: int, *, final: int, gate: int, episodes: int) -> Split:
    """No task is in two parts. The final cases are drawn first, so that no other size changes them."""
    seen: set[str] = set()

    def take(part: str, count: int) -> list[Task]:
        taken: list[Task] = []
        for task in stream.draw(family, part, Random(f"{seed} {family} {part}")):
            if squash(task.text) not in seen:
                seen.add(squash(task.text))
                taken.append(task)
            if len(taken) == count:
                return taken
        raise ValueError(f"{family} has only {len(taken)} tasks left for the part {part!r}, not {count}.")

    return Split(take("final", final), take("gate", gate), take("episodes", episodes))
