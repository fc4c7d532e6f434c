"""`Model`, which sends a prompt and retries with other parameters when the reply is unusable."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from memoryreview.lib.llm import errors
from memoryreview.lib.llm.chat import normalise
from memoryreview.lib.llm.config import Config, Role, read
from memoryreview.lib.llm.deadline import Deadline
from memoryreview.lib.llm.providers import PROVIDERS, Prompt
from memoryreview.lib.llm.results import ModelError, Reply

# The parameters that each model has refused, so that a process learns this only once. A race between threads
# can lose one, which costs a request.
_refused: dict[Config, frozenset[str]] = {}
# Extra tokens for thinking, on top of the answer's, for each attempt in turn.
_THINKING_BUDGETS = (0, 6000, 30_000)
# The thinking budget that each model has needed, so that later calls start there.
_needed_budget: dict[Config, int] = {}

_paused = ContextVar("models_paused", default=False)


def configured(role: Role) -> "Model | None":
    """Return the role's model, or None if none is set. A bad setting raises ModelError."""
    config = None if is_paused() else read(role)
    return None if config is None else Model(config)


def is_paused() -> bool:
    return _paused.get()


@contextmanager
def paused() -> Iterator[None]:
    """Within the block, this thread behaves as if no language or embedding model were set."""
    token = _paused.set(True)
    try:
        yield
    finally:
        _paused.reset(token)


class Model:
    """Each call opens its own connection, so a model may be shared by threads and survives a fork."""

    def __init__(self, config: Config) -> None:
        self.name = config.name
        self.effort = config.effort
        self._config = config
        self._provider = PROVIDERS[config.provider]

    def answer(
        self,
        system: str,
        messages: list[dict[str, Any]],
        *,
        answer_tokens: int = 1024,
        temperature: float | None = 0.0,
        schema: dict[str, Any] | None = None,
        tools: Sequence[dict[str, Any]] = (),
    ) -> Reply:
        """Return a complete answer, or raise ModelError. The caller must still validate it against `schema`.

        Thinking counts towards a reply's limit, so one that is cut off is retried with a higher limit.
        """
        config, spent, reply = self._config, 0, None
        prompt = Prompt(normalise(system, messages, tools), answer_tokens, temperature, schema)
        budgets = (
            [0]
            if config.max_tokens
            else [budget for budget in _THINKING_BUDGETS if budget >= _needed_budget.get(config, 0)]
        )
        try:
            for budget in budgets:
                cap = config.max_tokens or answer_tokens + budget
                thinking = bool(budget or config.max_tokens)
                reply = self._reply(replace(prompt, max_tokens=cap), thinking=thinking)
                spent += reply.tokens
                if self._is_complete(reply, prompt):
                    _needed_budget[config] = budget
                    return replace(reply, output_tokens=spent - reply.input_tokens)
            raise errors.cut_off(config, cap)
        except ModelError as error:
            error.tokens, error.text = spent, reply.text if reply else None
            if error.permanent:
                # A longer prompt may not leave space for that budget.
                _needed_budget.pop(config, None)
            raise

    def _is_complete(self, reply: Reply, prompt: Prompt) -> bool:
        """Return False if the reply needs a higher limit. Raise if it is unusable for another reason."""
        if prompt.chat.is_longer_than(reply.input_tokens):
            raise errors.prompt_cut(self._config, reply.input_tokens)
        if reply.refused:
            raise errors.refused()
        if not (reply.cut_off or reply.text.strip() or reply.tool_calls):
            raise errors.empty()
        return not reply.cut_off

    def complete(
        self,
        system: str,
        messages: list[dict[str, Any]],
        *,
        max_tokens: int = 1024,
        temperature: float | None = 0.0,
        schema: dict[str, Any] | None = None,
    ) -> Reply:
        """Make one call, and return even a cut-off reply. Use `answer` for anything scored or stored."""
        return self._reply(Prompt(normalise(system, messages), max_tokens, temperature, schema))

    def _reply(self, prompt: Prompt, *, thinking: bool = False) -> Reply:
        answer = self._send(prompt, self._config.thinking_timeout if thinking else self._config.timeout)
        try:
            return self._provider.read(json.loads(answer), prompt.chat)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise errors.invalid_reply(self._config) from None

    def _send(self, prompt: Prompt, timeout: float) -> bytes:
        config, deadline = self._config, Deadline(timeout)
        refused = _refused.get(config, frozenset())
        while True:
            body = self._provider.body(config, prompt, refused)
            try:
                answer = self._provider.send(replace(config, timeout=timeout), body, deadline)
            except errors.StatusError as error:
                more = (error.refused_parameters() & body.keys()) - refused
                if not more:
                    raise errors.from_status(error, config) from None
                refused |= more
            else:
                # Remember them only now that leaving them out has worked.
                _refused[config] = refused
                return answer
