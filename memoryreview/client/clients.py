"""The blocking client and the async one. They have the same methods."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from itertools import count
from typing import Self, TypeVar, Unpack

import httpx2

from . import calls
from .calls import (
    DeletionFields,
    EpisodeFields,
    FeedbackFields,
    FileFields,
    FolderScope,
    NoteFields,
    ProposalFields,
    RecallOptions,
)
from .errors import Unavailable
from .results import Episode, File, Memory, Note, Proposal, Recall, Run
from .wire import NO_MEMORY, NOT_RECORDED, Wire, guard

T = TypeVar("T")


class Client:
    """A client for a memoryreview server. Threads may share one.

    `url` and `token` default to MEMORYREVIEW_URL and MEMORYREVIEW_TOKEN. With `fail_open`, an outage makes
    `recall` return an empty result, and `episode` logs any failure instead of raising it. Every other call
    still raises, so that no write is lost unnoticed.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 10,
        retries: int = 2,
        fail_open: bool = False,
    ) -> None:
        self._wire = Wire(url, token, timeout, retries, fail_open)
        self._http = httpx2.Client(**self._wire.options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def recall(self, family: str, query: str = "", **options: Unpack[RecallOptions]) -> Recall:
        """Return the approved memory for a task. Put the result's `prompt` in the system prompt."""
        try:
            return self._send(calls.recall(family, query, options))
        except Unavailable as error:
            self._wire.raise_unless_fail_open(error, NO_MEMORY)
            return Recall(available=False)

    @contextmanager
    def episode(self, family: str, task: str, **options: Unpack[RecallOptions]) -> Iterator[Run]:
        """Recall memory for the task, and record the run when the block ends, even if it raises."""
        run, fail_open = Run(Recall(available=False)), self._wire.fail_open
        with guard(NO_MEMORY, fail_open=fail_open):
            run.recall = self.recall(family, task, **options)
        try:
            yield run
        except Exception as error:
            with guard(NOT_RECORDED, fail_open=True):
                run.metadata.setdefault("error", type(error).__name__)
                run.id = self._send(calls.record_run(family, task, options, run, fit=fail_open)).id
            raise
        with guard(NOT_RECORDED, fail_open=fail_open):
            run.id = self._send(calls.record_run(family, task, options, run, fit=fail_open)).id

    def record(self, family: str, **fields: Unpack[EpisodeFields]) -> Episode:
        """Record an episode: one attempt at a task, or one conversation."""
        return self._send(calls.record(family, fields))

    def feedback(self, episode: str, **fields: Unpack[FeedbackFields]) -> Episode:
        """Set the outcome, score or feedback of an episode that is already recorded."""
        return self._send(calls.feedback(episode, fields))

    def propose(self, family: str, text: str | None = None, **fields: Unpack[ProposalFields]) -> Proposal:
        """Propose a change, for review. With no `sources`, the agent's word is the only evidence."""
        return self._send(calls.propose(family, text, fields))

    def proposal(self, proposal_id: str) -> Proposal:
        """Return a proposal's current state, with its findings and comments."""
        return self._send(calls.proposal(proposal_id))

    def note(self, family: str, text: str, *, session: str, **fields: Unpack[NoteFields]) -> Note:
        """Save a note. This session's recalls return it, marked as unreviewed."""
        return self._send(calls.note(family, text, session, fields))

    def end_session(self, session: str, *, subject: str | None = None) -> list[Proposal]:
        """Turn the session's durable notes into proposals, and delete its other notes."""
        return self._send(calls.end_session(session, subject))

    def route(self, task: str) -> str | None:
        """Return the name of the family that fits the task, or None."""
        return self._send(calls.route(task))

    def memories(self, family: str | None = None, *, subject: str | None = None) -> list[Memory]:
        """Return every memory whose text this token may read, unranked."""
        found, cursor = self._send(calls.memories(family, subject, None))
        while cursor:
            more, cursor = self._send(calls.memories(family, subject, cursor))
            found += more
        return found

    def files(self, family: str, **scope: Unpack[FolderScope]) -> list[File]:
        """Return the family's memory as a list of files."""
        return self._send(calls.files(family, scope))

    def write_file(
        self, family: str, path: str, text: str, *, session: str, **fields: Unpack[FileFields]
    ) -> Proposal | None:
        """Propose a file's new text. Return the proposal, or None if nothing needs review."""
        return self._send(calls.write_file(family, path, text, session, fields))

    def delete_file(
        self, family: str, path: str, *, session: str, **fields: Unpack[DeletionFields]
    ) -> Proposal | None:
        """Propose deleting a file. Return the proposal, or None if nothing needs review."""
        return self._send(calls.delete_file(family, path, session, fields))

    def _send(self, call: calls.Call[T]) -> T:
        request, attempts = self._wire.request(call), count()
        while True:
            outcome: httpx2.Response | httpx2.RequestError
            try:
                outcome = self._http.request(**request)
            except httpx2.RequestError as error:
                outcome = error
            if (delay := self._wire.retry_delay(next(attempts), outcome)) is None:
                return self._wire.read(call, outcome)
            time.sleep(delay)


class AsyncClient:
    """The async version of `Client`, whose docstrings describe each method."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 10,
        retries: int = 2,
        fail_open: bool = False,
    ) -> None:
        self._wire = Wire(url, token, timeout, retries, fail_open)
        self._http = httpx2.AsyncClient(**self._wire.options)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    async def recall(self, family: str, query: str = "", **options: Unpack[RecallOptions]) -> Recall:
        try:
            return await self._send(calls.recall(family, query, options))
        except Unavailable as error:
            self._wire.raise_unless_fail_open(error, NO_MEMORY)
            return Recall(available=False)

    @asynccontextmanager
    async def episode(self, family: str, task: str, **options: Unpack[RecallOptions]) -> AsyncIterator[Run]:
        run, fail_open = Run(Recall(available=False)), self._wire.fail_open
        with guard(NO_MEMORY, fail_open=fail_open):
            run.recall = await self.recall(family, task, **options)
        try:
            yield run
        except Exception as error:
            with guard(NOT_RECORDED, fail_open=True):
                run.metadata.setdefault("error", type(error).__name__)
                run.id = (await self._send(calls.record_run(family, task, options, run, fit=fail_open))).id
            raise
        with guard(NOT_RECORDED, fail_open=fail_open):
            run.id = (await self._send(calls.record_run(family, task, options, run, fit=fail_open))).id

    async def record(self, family: str, **fields: Unpack[EpisodeFields]) -> Episode:
        return await self._send(calls.record(family, fields))

    async def feedback(self, episode: str, **fields: Unpack[FeedbackFields]) -> Episode:
        return await self._send(calls.feedback(episode, fields))

    async def propose(
        self, family: str, text: str | None = None, **fields: Unpack[ProposalFields]
    ) -> Proposal:
        return await self._send(calls.propose(family, text, fields))

    async def proposal(self, proposal_id: str) -> Proposal:
        return await self._send(calls.proposal(proposal_id))

    async def note(self, family: str, text: str, *, session: str, **fields: Unpack[NoteFields]) -> Note:
        return await self._send(calls.note(family, text, session, fields))

    async def end_session(self, session: str, *, subject: str | None = None) -> list[Proposal]:
        return await self._send(calls.end_session(session, subject))

    async def route(self, task: str) -> str | None:
        return await self._send(calls.route(task))

    async def memories(self, family: str | None = None, *, subject: str | None = None) -> list[Memory]:
        found, cursor = await self._send(calls.memories(family, subject, None))
        while cursor:
            more, cursor = await self._send(calls.memories(family, subject, cursor))
            found += more
        return found

    async def files(self, family: str, **scope: Unpack[FolderScope]) -> list[File]:
        return await self._send(calls.files(family, scope))

    async def write_file(
        self, family: str, path: str, text: str, *, session: str, **fields: Unpack[FileFields]
    ) -> Proposal | None:
        return await self._send(calls.write_file(family, path, text, session, fields))

    async def delete_file(
        self, family: str, path: str, *, session: str, **fields: Unpack[DeletionFields]
    ) -> Proposal | None:
        return await self._send(calls.delete_file(family, path, session, fields))

    async def _send(self, call: calls.Call[T]) -> T:
        request, attempts = self._wire.request(call), count()
        while True:
            outcome: httpx2.Response | httpx2.RequestError
            try:
                outcome = await self._http.request(**request)
            except httpx2.RequestError as error:
                outcome = error
            if (delay := self._wire.retry_delay(next(attempts), outcome)) is None:
                return self._wire.read(call, outcome)
            await asyncio.sleep(delay)
