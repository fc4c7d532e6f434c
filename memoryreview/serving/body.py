"""Reads a request's body on the event loop, with a deadline."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from memoryreview.lib import limits

SMALL = 64 * limits.KB
_SMALL_SECONDS, _LARGE_SECONDS = 30, 300
_PAUSE_SECONDS = 15


class CutShort(Exception):
    """The client hung up before it had sent the length that it stated."""


class Body:
    def __init__(self, connection: Any, stated_length: str | None) -> None:
        self._connection = connection
        self.stated_length = int(stated_length) if stated_length else None
        self._chunks: AsyncIterator[bytes] | None = None
        self.content = b""

    async def read_if_small(self) -> bool:
        """Read the start of a large body too, so that a client which sends nothing never waits in line."""
        if self.stated_length is None or self.stated_length > SMALL:
            return await self._read(SMALL, _SMALL_SECONDS)
        async with asyncio.timeout(_SMALL_SECONDS):
            self.content = await self._connection()
        return True

    async def read_if_allowed(self) -> bool:
        is_allowed = (self.stated_length or 0) <= limits.REQUEST_BYTES
        return is_allowed and await self._read(limits.REQUEST_BYTES, _LARGE_SECONDS)

    async def discard(self, seconds: float) -> bool:
        """Skip the rest, or a client that is still sending would see a reset and not our answer.

        Return whether it ended in time, so that the connection can be used again.
        """
        self.content = b""
        try:
            async with asyncio.timeout(seconds):
                async for _ in self._rest():
                    pass
        except TimeoutError:
            return False
        return True

    async def _read(self, limit: int, seconds: float) -> bool:
        """Read on, and return whether the body ends within the limit."""
        parts, size = [self.content], len(self.content)
        async with asyncio.timeout(seconds):
            while size <= limit:
                chunk = await asyncio.wait_for(anext(self._rest(), None), _PAUSE_SECONDS)
                if chunk is None:
                    break
                parts.append(chunk)
                size += len(chunk)
        if size <= limit and size < (self.stated_length or 0):
            raise CutShort
        self.content = b"".join(parts)
        return size <= limit

    def _rest(self) -> AsyncIterator[bytes]:
        # Granian lets a body be iterated only once, but a generator can be resumed.
        self._chunks = self._chunks or (chunk async for chunk in self._connection)
        return self._chunks
