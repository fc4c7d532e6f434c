"""Holds the SDKs' own retries to one deadline.

Their timeout is for each read of each try, and they will sleep for minutes if Retry-After says so. A
background job has to know how long a call can take.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

TIMEOUTS_PER_CALL = 4


class Deadline:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._end = time.monotonic() + TIMEOUTS_PER_CALL * timeout

    def left(self) -> float:
        return self._end - time.monotonic()

    def client_options(self) -> dict[str, Any]:
        hooks = {"request": [self._before], "response": [self._after]}
        # A redirect would take the prompt to a server that no one configured.
        return {"event_hooks": hooks, "follow_redirects": False}

    def _before(self, request: httpx2.Request) -> None:
        if self.left() <= 0:
            raise httpx2.ConnectTimeout("The deadline has passed.", request=request)
        request.extensions["timeout"] = httpx2.Timeout(min(self._timeout, self.left())).as_dict()

    def _after(self, response: httpx2.Response) -> None:
        if response.is_error and _wait_asked(response.headers) >= self.left():
            # Both SDKs obey this header.
            response.headers["x-should-retry"] = "false"
        if isinstance(response.stream, httpx2.SyncByteStream):
            response.stream = _Bounded(response.stream, self)


class _Bounded(httpx2.SyncByteStream):
    """Some gateways send blank lines while they wait, so that no single read ever times out."""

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


def _wait_asked(headers: httpx2.Headers) -> float:
    waits = [0.0]
    with suppress(ValueError):
        waits.append(float(headers.get("retry-after-ms", "")) / 1000)
    with suppress(ValueError):
        waits.append(float(headers.get("retry-after", "")))
    with suppress(ValueError, OverflowError):
        waits.append(parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    return max(waits)
