"""One thread for quick jobs, with a pool behind it."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

_PATIENCE_SECONDS = 0.01


class Lane:
    """Runs jobs one after another in its own thread, and in the pool only if they would wait too long.

    Threads that take turns at the interpreter only slow each other, and each has its own cache of the
    database's pages to keep warm.
    """

    def __init__(self, name: str, pool: Executor) -> None:
        self._pool = pool
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._unfinished = 0
        self._busy_since: float | None = None
        threading.Thread(target=self._work, name=name, daemon=True).start()

    def run(self, function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        loop = asyncio.get_running_loop()
        done: asyncio.Future[T] = loop.create_future()
        untaken = threading.Lock()

        def job() -> None:
            if untaken.acquire(blocking=False):
                try:
                    loop.call_soon_threadsafe(self._end, done, done.set_result, function(*arguments))
                except Exception as error:
                    loop.call_soon_threadsafe(self._end, done, done.set_exception, error)

        def hand_over() -> None:
            if not untaken.locked():
                self._pool.submit(job)

        if self._unfinished:
            now = time.monotonic()
            loop.call_later((self._busy_since or now) + _PATIENCE_SECONDS - now, hand_over)
        self._unfinished += 1
        self._jobs.put(job)
        return done

    async def catch_up(self) -> None:
        """Wait for the jobs that are here now, but no longer than any job would."""
        if self._unfinished:
            await self.run(time.monotonic)

    def _end(self, done: asyncio.Future[Any], settle: Callable[[Any], None], outcome: object) -> None:
        self._unfinished -= 1
        if not done.cancelled():
            settle(outcome)

    def _work(self) -> None:
        while True:
            job = self._jobs.get()
            self._busy_since = time.monotonic()
            job()
            self._busy_since = None
