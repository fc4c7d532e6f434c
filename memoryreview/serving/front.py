"""Receives requests on an event loop, and gives each to Django only when all of it has arrived.

A slow client therefore holds no thread. Each kind of request has its own threads, and one project can take
only a share of those for writing, so waiting writers hold up neither recall nor another project.
"""

import asyncio
import sys
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from cachetools import LRUCache
from django.db import DatabaseError
from granian.rsgi import ProtocolClosed, ProtocolError  # type: ignore[attr-defined]

from memoryreview.lib import limits
from memoryreview.serving import callers
from memoryreview.serving.body import CutShort
from memoryreview.serving.exchange import Application, Exchange
from memoryreview.serving.large_requests import LargeRequests
from memoryreview.serving.shortcut import Shortcut

T = TypeVar("T")

_POOLS = {"/healthz": "health", "/api/v1/recall": "recall", "/mcp": "mcp"}
# How many of one project's requests may be writing, have a large body in memory, and be in another process.
_AT_ONCE = {"write": limits.THREADS["write"] // 2, "large": 2, "process": 1}
_STRANGER_SECONDS, _TOO_LARGE_SECONDS = 0.5, 30
# How long a busy thread keeps the interpreter from a waiting one. A recall waits about ten times.
_SWITCH_SECONDS = 0.0002


class Front:
    def __init__(self, application: Application) -> None:
        self._application = application
        self._threads = {name: ThreadPoolExecutor(count, name) for name, count in limits.THREADS.items()}
        self._shortcut = Shortcut(self._threads)
        self._processes = LargeRequests()
        self._shares: WeakValueDictionary[tuple[str, str], asyncio.Semaphore] = WeakValueDictionary()
        # Tokens that were valid lately, with their projects. Django checks every request again.
        self._projects: LRUCache[str, str] = LRUCache(10_000)
        sys.setswitchinterval(_SWITCH_SECONDS)

    async def __rsgi__(self, scope: Any, connection: Any) -> None:
        exchange = Exchange(self._application, scope, connection)
        with suppress(ProtocolClosed, ProtocolError):
            try:
                await self._serve(exchange)
                await exchange.send_unsent()
            except TimeoutError:
                exchange.refuse(408, "The request's body did not arrive in time.")
            except CutShort:
                exchange.refuse(400, "The request's body is shorter than its Content-Length.")
            except DatabaseError:
                exchange.refuse(503, "The database does not answer.")
            except BrokenExecutor:
                exchange.refuse(503, "The process that had this request ended. Send it again.")
        if exchange.status == 401:
            self._projects.pop(exchange.authorization, None)

    async def _serve(self, exchange: Exchange) -> None:
        pool = _POOLS.get(exchange.path)
        if exchange.method in ("GET", "HEAD"):
            await self._in_thread(pool or "read", exchange.answer)
        elif (project := await self._project(exchange)) is None:
            await self._answer_unread(exchange, _STRANGER_SECONDS)
        elif not await exchange.body.read_if_small():
            await self._serve_large(exchange, project)
        elif not await self._shortcut.answers(exchange, project):
            async with nullcontext() if pool else self._share("write", project):
                await self._in_thread(pool or "write", exchange.answer)
            self._shortcut.learn_from(exchange)

    async def _serve_large(self, exchange: Exchange, project: str) -> None:
        is_page = not exchange.path.startswith(callers.TOKEN_PATHS)
        if is_page and not await self._in_thread("read", callers.is_signed_in, exchange.environ):
            await exchange.body.discard(_STRANGER_SECONDS)
            exchange.refuse(403, "Sign in first, and then send this again.")
            return
        async with self._share("large", project):
            if await exchange.body.read_if_allowed():
                async with self._share("process", project):
                    await exchange.answer_elsewhere(self._processes)
                return
        # Django refuses it for this length, in the form that the route's errors have.
        await self._answer_unread(exchange, _TOO_LARGE_SECONDS, limits.REQUEST_BYTES + 1)

    async def _answer_unread(self, exchange: Exchange, patience: float, length: int = 0) -> None:
        exchange.keeps_connection = await exchange.body.discard(patience)
        await self._in_thread("read", exchange.answer, length)

    async def _project(self, exchange: Exchange) -> str | None:
        """Return what names the request's project, or None if it lacks the token that it needs."""
        if not exchange.path.startswith(callers.TOKEN_PATHS):
            # A page's path starts with /p/PROJECT/.
            return "/".join(exchange.path.split("/")[:3])
        token = exchange.authorization
        project = self._projects.get(token)
        if token and not project and (project := await self._in_thread("token", callers.project_of, token)):
            self._projects[token] = project
        return project

    def _share(self, kind: str, project: str) -> asyncio.Semaphore:
        key = (kind, project)
        return self._shares.get(key) or self._shares.setdefault(key, asyncio.Semaphore(_AT_ONCE[kind]))

    def _in_thread(self, pool: str, function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._threads[pool], function, *arguments)
