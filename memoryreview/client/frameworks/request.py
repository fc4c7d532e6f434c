"""One request to an agent, from its recall to its episode. Messages are in OpenAI's form."""

import asyncio
import hashlib
import threading
import uuid
from collections.abc import Hashable, Iterable, Iterator
from functools import partial
from typing import Any

from ..calls import Scope
from ..errors import Unavailable
from ..jsonable import as_text, fit_episode, shorten
from ..messages import Message, tool_result
from ..results import Recall
from ..wire import NO_MEMORY, NOT_RECORDED, guard
from .integration import Integration, Name

SKIPPED = "This request gets no memory, and is not recorded."
INCOMPLETE = "The episode may be incomplete."
_MAX_QUERY, _MAX_ERROR, _MAX_NAME = 20_000, 2000, 200


class Request:
    def __init__(self, integration: Integration, context: Any, *, subject: object, session: object) -> None:
        """`subject` and `session` are the framework's own, which the integration's options replace.

        If an option's function raises, there is no request: an episode must never lose its subject.
        """
        self.integration = integration
        session_name = _name(integration.session, context, session)
        self.scope = Scope(
            subject=_name(integration.subject, context, subject),
            session=_shorten_name(session_name),
        )
        self.task = ""
        self.system = ""
        self.messages: list[Message] = []
        self.tools: dict[str, dict[str, Any]] = {}
        # Results that the conversation lacks if the run ends before the next model call.
        self.results: list[Message] = []
        # The names under which the episode can be found again, besides those given to `finish`.
        self.keys: list[Hashable] = [session_name]
        self._recall: Recall | None = None
        self._finished = False
        self._lock = threading.Lock()

    def begin(self, conversation: list[Message]) -> None:
        """Take the task and the first messages from a conversation that may include earlier requests."""
        self.messages = latest_request(conversation)
        self.task = next((text_of(each) for each in reversed(self.messages) if is_user(each)), "")

    def prompt(self) -> str:
        """Return the approved memory. It is recalled once, so every model call gets the same."""
        with self._lock:
            if self._recall is None:
                self._recall = Recall(available=False)
                with self.integration.guard(NO_MEMORY), self.integration.connect() as client:
                    options = self.integration.recall_options | self.scope
                    query = shorten(self.task, _MAX_QUERY)
                    self._recall = client.recall(self.integration.family, query, **options)
                    if not self._recall.available:
                        raise Unavailable("The recall failed.")
            return self._recall.prompt

    async def aprompt(self) -> str:
        return await asyncio.to_thread(self.prompt)

    def add_tool(self, name: str, description: str | None, parameters: Any) -> None:
        function = {"name": name, "description": description or "", "parameters": parameters}
        self.tools[name] = {"type": "function", "function": function}

    def tool_raised(self, call_id: str | None, name: str | None, error: BaseException) -> None:
        text = f"{type(error).__name__}: {as_text(error)}"
        self.results.append(tool_result(call_id, name, text, is_error=True))

    def finish(self, error: BaseException | None, keys: Iterable[Hashable] = ()) -> None:
        """Record the episode, once. `keys` are how the caller can find it again."""
        if self._finished:
            return
        self._finished, episode = True, None
        try:
            # The run's own error matters more than a failure to record it.
            with guard(NOT_RECORDED, fail_open=self.integration.fail_open or error is not None):
                fields = fit_episode(self._fields(error))
                with self.integration.connect() as client:
                    episode = client.record(self.integration.family, **fields).id
        finally:
            # Even with no episode, or feedback on this run would go to the session's previous one.
            self.integration.remember([*self.keys, *keys], episode)

    async def afinish(self, error: BaseException | None, keys: Iterable[Hashable] = ()) -> None:
        """Shielded, so that a run that is being cancelled is still recorded."""
        loop = asyncio.get_running_loop()
        await asyncio.shield(loop.run_in_executor(None, partial(self.finish, error, keys)))

    def _fields(self, error: BaseException | None) -> dict[str, Any]:
        system = [{"role": "system", "content": self.system}] if self.system else []
        results = {each.get("tool_call_id"): each for each in self.results}
        late = [results[call] for call in unanswered_calls(self.messages) if call in results]
        return {
            "key": uuid.uuid4().hex,
            "task": self.task,
            "messages": [*system, *self.messages, *late],
            "tools": list(self.tools.values()),
            "receipt": self._recall and self._recall.receipt,
            "metadata": dict(_error_fields(error)),
            **self.scope,
        }


def latest_request(conversation: list[Message]) -> list[Message]:
    """Return the user's last unbroken run of messages and what follows it, without the system prompt."""
    messages = [each for each in conversation if not is_system(each)]
    users = {position for position, each in enumerate(messages) if is_user(each)}
    return messages[max((position for position in users if position - 1 not in users), default=0) :]


def unanswered_calls(messages: list[Message]) -> list[str]:
    waiting: dict[str, None] = {}
    for message in messages:
        waiting |= dict.fromkeys(call.get("id") for call in message.get("tool_calls") or ())
        waiting.pop(message.get("tool_call_id", ""), None)
    return list(waiting)


def is_user(message: Message) -> bool:
    return message.get("role") == "user"


def is_system(message: Message) -> bool:
    return message.get("role") in ("system", "developer")


def text_of(message: Message) -> str:
    content = message.get("content") or ""
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return "\n".join(text for text in texts if isinstance(text, str))


def join_prompts(*prompts: str | None) -> str:
    return "\n\n".join(filter(None, prompts))


def _name(option: Name, context: Any, default: object) -> str | None:
    value = option(context) if callable(option) else option or default
    return None if value is None else str(value) or None


def _shorten_name(name: str | None) -> str | None:
    if name is None or len(name) <= _MAX_NAME:
        return name
    return f"{name[:100]}~{hashlib.sha256(name.encode(errors='replace')).hexdigest()}"


def _error_fields(error: BaseException | None) -> Iterator[tuple[str, str]]:
    if error is not None:
        yield "error", type(error).__name__
        if message := as_text(error):
            yield "error_message", shorten(message, _MAX_ERROR)
