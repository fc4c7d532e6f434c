"""Puts one deadline on a call, including the SDK's own retries.

The SDKs' timeout applies to each read of each attempt, and they sleep for minutes if Retry-After says so.
A background job has to know how long a call can take.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

TIMEOUTS_PER_CALL = 4


class Deadline:
    def __init__(self, timeout: float, *, total: float | None = None) -> None:
        self._timeout = timeout
        self._end = time.monotonic() + (TIMEOUTS_PER_CALL * timeout if total is None else total)

    def left(self) -> float:
        return self._end - time.monotonic()

    def client_options(self) -> dict[str, Any]:
        hooks = {"request": [self.before_request], "response": [self.after_response]}
        # A redirect would take the prompt to a server that no one configured.
        return {"event_hooks": hooks, "follow_redirects": False}

    def before_request(self, request: httpx2.Request) -> None:
        if self.left() <= 0:
            raise httpx2.ConnectTimeout("The deadline has passed.", request=request)
        request.extensions["timeout"] = httpx2.Timeout(min(self._timeout, self.left())).as_dict()

    def after_response(self, response: httpx2.Response) -> None:
        if response.is_error and _retry_after(response.headers) >= self.left():
            # Both SDKs obey this header.
            response.headers["x-should-retry"] = "false"
        if isinstance(response.stream, httpx2.SyncByteStream):
            response.stream = _DeadlineStream(response.stream, self)


class _DeadlineStream(httpx2.SyncByteStream):
    """Checks the deadline on each chunk, since a gateway's keep-alive lines defeat the read timeout."""

    def __init__(self, stream: httpx2.SyncByteStream, deadline: Deadline) -> None:
        self._stream = stream
        self._deadline = deadline

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._stream:
            if self._deadline.left() <= 0:
                raise httpx2.ReadTimeout("The deadline has passed.")
            yield chunk

    def close(self) -> None:
        self._stream.close()


def _retry_after(headers: httpx2.Headers) -> float:
    waits = [0.0]
    with suppress(ValueError):
        waits.append(float(headers.get("retry-after-ms", "")) / 1000)
    with suppress(ValueError):
        waits.append(float(headers.get("retry-after", "")))
    with suppress(ValueError, OverflowError):
        waits.append(parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    return max(waits)
