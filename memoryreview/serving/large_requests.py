"""Answers requests with large bodies in other processes.

Parsing or searching megabytes is one call into C, and no other thread of a process runs until it returns.
"""

import asyncio
import multiprocessing
import os
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import closing
from importlib import import_module
from io import BytesIO
from typing import Any

Environ = dict[str, Any]
Answer = tuple[int, list[tuple[str, str]], bytes]

_PROCESSES, _NICENESS = 2, 10


class LargeRequests:
    """A process starts only when one is needed."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None

    async def answer(self, environ: Environ, body: bytes) -> Answer:
        """Raise BrokenExecutor if a process was killed. The next request starts new ones."""
        pool = self._pool = self._pool or ProcessPoolExecutor(
            _PROCESSES, multiprocessing.get_context("spawn"), _start
        )
        try:
            return await asyncio.wrap_future(pool.submit(_answer, environ, body))
        except BrokenExecutor:
            self._pool = None if self._pool is pool else self._pool
            raise


def _start() -> None:
    os.nice(_NICENESS)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)


def _answer(environ: Environ, body: bytes) -> Answer:
    started: list[Any] = []
    environ |= {"wsgi.input": BytesIO(body), "CONTENT_LENGTH": str(len(body))}
    application = import_module("memoryreview.wsgi").application
    with closing(application(environ, lambda *arguments: started.extend(arguments))) as chunks:
        return int(started[0][:3]), started[1], b"".join(chunks)
