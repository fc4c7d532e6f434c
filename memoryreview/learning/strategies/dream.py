"""A background tidy-up of the whole store, after a day and five sessions."""

from memoryreview.learning.model_calls import Answer
from memoryreview.learning.strategies.base import Ask, Result, Strategy, StrategyContext
from memoryreview.learning.strategies.prompts import Lesson, LineId, MemoryId, render_context, system_prompt
from memoryreview.learning.strategies.rewrites import diff_rewrite

_TASK = (
    "You tidy an agent's memory, with its recent episodes to check against. Merge duplicates. Where two "
    "disagree, keep what the episodes bear out. Turn relative dates into absolute ones, counting from the "
    'day that the memory was written. "keep" lists the memories that stay as they are, and each of '
    '"entries" names in "replaces" those that it carries on. Leave out of both whatever is stale, or plain '
    "from the task."
)


class Tidied(Lesson):
    # It may rest on old memories alone.
    evidence: list[LineId]
    replaces: list[MemoryId]


class Store(Answer):
    keep: list[MemoryId]
    entries: list[Tidied]


def _run(context: StrategyContext, ask: Ask) -> Result:
    if not context.memories and not context.forced:
        return Result(
            why=dict.fromkeys((each.label for each in context.episodes), "There is no memory to tidy yet.")
        )
    written = ", ".join(f"{memory.label} on {memory.at:%Y-%m-%d}" for memory in context.memories)
    prompt = (
        f"{render_context(context)}\n\nToday is {context.now:%Y-%m-%d}. The memories were written: {written}."
    )
    store = ask(system_prompt(context, _TASK, may_pass="If all is well, keep them all."), prompt, Store)
    entries = [each.draft(targets=tuple(each.replaces)) for each in store.entries]
    return Result(diff_rewrite(context.memories, entries, kept=store.keep))


STRATEGY = Strategy(
    "dream",
    "Tidy-up",
    "Merges duplicates, settles contradictions, makes dates absolute, and proposes to retire what is stale.",
    _run,
    due=lambda backlog: backlog.waited.days >= 1 and backlog.sessions >= 5,
    looks_back=True,
)
