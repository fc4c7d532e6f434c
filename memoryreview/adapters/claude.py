"""A backend for Claude's memory tool. A view returns approved memory, and a write becomes a proposal."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from anthropic.tools import ToolError
from anthropic.tools.memory import BetaAbstractMemoryTool, BetaAsyncAbstractMemoryTool
from anthropic.types.beta import BetaCacheControlEphemeralParam
from anthropic.types.beta import BetaMemoryTool20250818Command as Command

from memoryreview.adapters.claude_commands import Plan, plan
from memoryreview.adapters.claude_files import EmptyFiles, Step, failure_reply, success_reply
from memoryreview.client import AsyncClient, Client, Error, File, Proposal
from memoryreview.client.calls import DeletionFields, FileFields

__all__ = ["AsyncMemoryTool", "MemoryTool"]


class _Conversation:
    """The state of one conversation, for both the blocking tool and the async one."""

    def __init__(self, family: str, subject: str | None, session: str | None) -> None:
        self.family, self.subject = family, subject
        self.session = session or f"claude-{uuid.uuid4().hex}"
        # The version of each memory that the model last viewed.
        self._seen: dict[str, int | None] = {}
        self._empty = EmptyFiles()

    def _plan(self, command: Command, listed: list[File]) -> Plan:
        """Return the reply, and the steps that need the server."""
        files = self._empty.beside(listed)
        planned = plan(command, files, self._seen)
        return Plan(planned.reply, [step for step in planned.steps if not self._empty.take(step, files)])

    def _deletion_fields(self, step: Step) -> DeletionFields:
        return {"subject": self.subject, "version": step.version}

    def _write_fields(self, step: Step) -> FileFields:
        return {"subject": self.subject, "version": step.version, "rename_from": step.rename_from}


class MemoryTool(_Conversation, BetaAbstractMemoryTool):
    """Claude's memory tool, with review.

    Create one for each conversation: only its `session` sees its pending writes and scratch files.
    """

    def __init__(
        self,
        client: Client,
        family: str,
        *,
        subject: str | None = None,
        session: str | None = None,
        cache_control: BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        if not isinstance(client, Client):
            raise TypeError(
                "MemoryTool takes a memoryreview Client. For an AsyncClient, use AsyncMemoryTool."
            )
        BetaAbstractMemoryTool.__init__(self, cache_control=cache_control)
        _Conversation.__init__(self, family, subject, session)
        self._client = client

    def _run(self, command: Command) -> str:
        done: list[tuple[Step, Proposal | None]] = []
        with _as_tool_error(done):
            files = self._client.files(self.family, subject=self.subject, session=self.session)
            planned = self._plan(command, files)
            for step in planned.steps:
                done.append((step, self._apply(step)))
        return success_reply(planned.reply, done)

    view = create = str_replace = insert = delete = rename = _run

    def _apply(self, step: Step) -> Proposal | None:
        if step.text is None:
            return self._client.delete_file(
                self.family, step.path, session=self.session, **self._deletion_fields(step)
            )
        return self._client.write_file(
            self.family, step.path, step.text, session=self.session, **self._write_fields(step)
        )


class AsyncMemoryTool(_Conversation, BetaAsyncAbstractMemoryTool):
    """The async version of `MemoryTool`, for `AsyncAnthropic`."""

    def __init__(
        self,
        client: AsyncClient,
        family: str,
        *,
        subject: str | None = None,
        session: str | None = None,
        cache_control: BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        if not isinstance(client, AsyncClient):
            raise TypeError("AsyncMemoryTool takes a memoryreview AsyncClient. For a Client, use MemoryTool.")
        BetaAsyncAbstractMemoryTool.__init__(self, cache_control=cache_control)
        _Conversation.__init__(self, family, subject, session)
        self._client = client

    async def _run(self, command: Command) -> str:
        done: list[tuple[Step, Proposal | None]] = []
        with _as_tool_error(done):
            files = await self._client.files(self.family, subject=self.subject, session=self.session)
            planned = self._plan(command, files)
            for step in planned.steps:
                done.append((step, await self._apply(step)))
        return success_reply(planned.reply, done)

    view = create = str_replace = insert = delete = rename = _run

    async def _apply(self, step: Step) -> Proposal | None:
        if step.text is None:
            return await self._client.delete_file(
                self.family, step.path, session=self.session, **self._deletion_fields(step)
            )
        return await self._client.write_file(
            self.family, step.path, step.text, session=self.session, **self._write_fields(step)
        )


@contextmanager
def _as_tool_error(done: list[tuple[Step, Proposal | None]]) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise ToolError(failure_reply(error, done)) from error
