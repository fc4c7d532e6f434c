"""Takes an agent's recalls and episodes from the event loop to `turns`, and sends the replies."""

import asyncio
import logging
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import suppress

from cachetools import FIFOCache

from memoryreview.lib import limits
from memoryreview.serving import turns
from memoryreview.serving.exchange import Exchange
from memoryreview.serving.lane import Lane
from memoryreview.serving.turns import Call, Reply

logger = logging.getLogger(__name__)

# A longer query would hold up the recalls behind it.
_RECALL_BYTES = 8 * limits.KB
_GROUP_SIZE = 32


class Shortcut:
    def __init__(self, pools: Mapping[str, Executor]) -> None:
        self._recalls, self._records = Lane("recall", pools["recall"]), Lane("record", pools["write"])
        # For each host name that Django has accepted, the headers that its middleware adds.
        self._headers: FIFOCache[str, list[tuple[str, str]]] = FIFOCache(100)
        # For each project that is committing, the episodes that wait for its next commit.
        self._waiting: dict[str, list[tuple[Call, asyncio.Future[Reply | None]]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def learn_from(self, exchange: Exchange) -> None:
        """Note how Django answered a request that could have come this way."""
        if exchange.path in (turns.RECALL, turns.RECORD) and 200 <= exchange.status < 300:
            self._headers[exchange.host] = [
                (name, value) for name, value in exchange.sent_headers if not name.startswith("Content-")
            ]

    async def answers(self, exchange: Exchange, project: str) -> bool:
        """Answer the request and return True, or leave it to Django."""
        if exchange.method != "POST" or (headers := self._headers.get(exchange.host)) is None:
            return False
        call = Call(exchange.authorization.partition(" ")[2].strip(), exchange.body.content)

        def send(reply: Reply | None) -> Reply | None:
            if reply:
                exchange.send(reply.status, [*reply.headers, *headers], reply.content)
            return reply

        reply = None
        if exchange.path == turns.RECORD:
            reply = send(await self._record(call, project))
        elif exchange.path == turns.RECALL and len(call.body) <= _RECALL_BYTES:
            # After an unexpected error Django tries again, and it has the way to log and answer one.
            with suppress(Exception):
                reply = await self._recalls.run(lambda: send(turns.recall_one(call)))
        if reply:
            exchange.note(reply.status, exchange.path, reply.token_id)
        return reply is not None

    def _record(self, call: Call, project: str) -> asyncio.Future[Reply | None]:
        """Episodes that arrive during one commit share the next, and its wait for the disk."""
        if project not in self._waiting:
            self._waiting[project] = []
            self._tasks.add(task := asyncio.create_task(self._commit_groups(project)))
            task.add_done_callback(self._tasks.discard)
        done: asyncio.Future[Reply | None] = asyncio.get_running_loop().create_future()
        self._waiting[project].append((call, done))
        return done

    async def _commit_groups(self, project: str) -> None:
        waiting = self._waiting[project]
        while waiting:
            # Recalls go first. That makes the groups larger, and spares the two threads many switches.
            await self._recalls.catch_up()
            group, waiting[:] = waiting[:_GROUP_SIZE], waiting[_GROUP_SIZE:]
            try:
                replies = await self._records.run(turns.record_group, [call for call, _ in group])
            except Exception:
                logger.exception("A group of episodes failed, so each is tried alone.")
                replies = [None] * len(group)
            for (_, done), reply in zip(group, replies, strict=True):
                if not done.cancelled():
                    done.set_result(reply)
        del self._waiting[project]
