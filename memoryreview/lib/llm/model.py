import json
from dataclasses import replace
from typing import Any

from memoryreview.lib.llm import failures
from memoryreview.lib.llm.chat import normalise
from memoryreview.lib.llm.config import Config, Role, read
from memoryreview.lib.llm.deadline import Deadline
from memoryreview.lib.llm.providers import PROVIDERS, Question
from memoryreview.lib.llm.results import ModelError, Reply

# The parameters that each model has refused, so that a process finds out only once. A race between threads
# can lose one, which costs a request.
_refused: dict[Config, frozenset[str]] = {}
# What a call is given beyond its answer's own tokens, one try after another.
_ROOM_TO_THINK = (0, 6000, 30_000)
# The room that each model has needed, so that later calls start there.
_room: dict[Config, int] = {}


def configured(role: Role) -> "Model | None":
    """The role's model as the environment names it now, or None. A bad value raises ModelError."""
    config = read(role)
    return None if config is None else Model(config)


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
    ) -> Reply:
        """A whole answer to the whole prompt, or a ModelError. The caller still checks it against its schema.

        Thinking counts towards a reply's limit, so one that is cut off is asked for again with more room.
        """
        config, spent, reply = self._config, 0, None
        question = Question(normalise(system, messages), answer_tokens, temperature, schema)
        rooms = (
            [0] if config.max_tokens else [room for room in _ROOM_TO_THINK if room >= _room.get(config, 0)]
        )
        try:
            for room in rooms:
                cap = config.max_tokens or answer_tokens + room
                patient = bool(room or config.max_tokens)
                reply = self._reply(replace(question, max_tokens=cap), patient=patient)
                spent += reply.tokens
                if self._is_whole(reply, question):
                    _room[config] = room
                    return replace(reply, output_tokens=spent - reply.input_tokens)
            raise failures.cut_off(config, cap)
        except ModelError as error:
            error.tokens, error.text = spent, reply.text if reply else None
            if error.permanent:
                # That room may be more than a longer prompt leaves.
                _room.pop(config, None)
            raise

    def _is_whole(self, reply: Reply, question: Question) -> bool:
        """False if only more room is needed."""
        if question.chat.is_longer_than(reply.input_tokens):
            raise failures.prompt_cut(self._config, reply.input_tokens)
        if reply.refused:
            raise failures.refused()
        if not reply.cut_off and not reply.text.strip():
            raise failures.empty()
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
        """One call, and its reply however it ended. Whatever is scored or stored comes from `answer`."""
        return self._reply(Question(normalise(system, messages), max_tokens, temperature, schema))

    def _reply(self, question: Question, *, patient: bool = False) -> Reply:
        answer = self._ask(question, self._config.thinking_timeout if patient else self._config.timeout)
        try:
            return self._provider.read(json.loads(answer), question.chat)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise failures.nonsense(self._config) from None

    def _ask(self, question: Question, timeout: float) -> bytes:
        config, deadline = self._config, Deadline(timeout)
        refused = _refused.get(config, frozenset())
        while True:
            body = self._provider.body(config, question, refused)
            try:
                answer = self._provider.send(replace(config, timeout=timeout), body, deadline)
            except failures.Rejected as rejected:
                more = (rejected.refused_parameters() & body.keys()) - refused
                if not more:
                    raise failures.explain(rejected, config) from None
                refused |= more
            else:
                # Kept only now that doing without them is known to help.
                _refused[config] = refused
                return answer
