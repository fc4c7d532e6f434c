"""The parts of a request that need no I/O: the URL, the encoding, errors and the retry policy."""

import json
import logging
import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import httpx2
import pydantic_core

from .calls import Call
from .defaults import DEFAULT_URL
from .errors import BY_STATUS, Error, Invalid, Refused, Unavailable

logger = logging.getLogger("memoryreview.client")

T = TypeVar("T")

NO_MEMORY, NOT_RECORDED = "Carrying on with no memory.", "The episode was not recorded."
_RETRY_STATUSES = (429, 500, 502, 503, 504)
_FIRST_DELAY, _LONGEST_DELAY = 0.25, 5.0


class Wire:
    def __init__(
        self, url: str | None, token: str | None, timeout: float, retries: int, fail_open: bool
    ) -> None:
        self.url = (url or os.environ.get("MEMORYREVIEW_URL") or DEFAULT_URL).rstrip("/")
        token = (token or os.environ.get("MEMORYREVIEW_TOKEN") or "").strip()
        if not self.url.startswith(("http://", "https://")):
            raise Error(f"The server's URL must start with http:// or https://, not {self.url!r}.")
        if not token or not token.isascii() or not token.isprintable():
            raise Error(
                "Pass a token, or set MEMORYREVIEW_TOKEN. To make one: memoryreview token create --role agent"
            )
        self._retries, self.fail_open = retries, fail_open
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self.options: dict[str, Any] = {
            "base_url": f"{self.url}/api/v1/",
            "headers": headers,
            "timeout": timeout,
        }

    def request(self, call: Call[Any]) -> dict[str, Any]:
        if call.method == "GET":
            given = {name: value for name, value in call.fields.items() if value is not None}
            return {"method": "GET", "url": call.path, "params": given}
        try:
            content = json.dumps(call.fields, default=_to_jsonable, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise Invalid(f"This cannot be sent as JSON: {error}", 422) from error
        return {"method": call.method, "url": call.path, "content": content}

    def retry_delay(self, attempt: int, outcome: httpx2.Response | httpx2.RequestError) -> float | None:
        """Return the seconds to wait before a retry, or None if the request should not be retried."""
        response = outcome if isinstance(outcome, httpx2.Response) else None
        if attempt >= self._retries or (response and response.status_code not in _RETRY_STATUSES):
            return None
        if response and (asked := _retry_after(response)) is not None:
            return asked if asked <= _LONGEST_DELAY else None
        return min(_FIRST_DELAY * 2.0**attempt, _LONGEST_DELAY) * random.uniform(0.5, 1)

    def read(self, call: Call[T], outcome: httpx2.Response | httpx2.RequestError) -> T:
        """Return the call's result, or raise the `Error` that fits."""
        if isinstance(outcome, httpx2.RequestError):
            cause = (
                "did not answer in time"
                if isinstance(outcome, httpx2.TimeoutException)
                else f"cannot be reached: {outcome}"
            )
            raise Unavailable(f"The memoryreview server at {self.url} {cause}") from outcome
        try:
            return self._read_response(call, outcome)
        except Error as error:
            error.status, error.retry_after = outcome.status_code, _retry_after(outcome)
            raise

    def _read_response(self, call: Call[T], response: httpx2.Response) -> T:
        status = response.status_code
        if response.is_server_error:
            raise Unavailable(f"The memoryreview server at {self.url} failed with status {status}.")
        try:
            body: Any = response.json() if response.content else None
            if response.is_success:
                return call.read(body)
            refusal = BY_STATUS.get(status, Refused)(body["detail"], status, body.get("field"))
        except (ValueError, LookupError, TypeError) as error:
            raise Unavailable(f"What answers at {self.url} (status {status}) is not memoryreview.") from error
        raise refusal

    def raise_unless_fail_open(self, error: Unavailable, consequence: str) -> None:
        if not self.fail_open:
            raise error
        _log_failure(error, consequence)


@contextmanager
def guard(consequence: str, *, fail_open: bool) -> Iterator[None]:
    """With `fail_open`, log whatever the block raises, and carry on."""
    try:
        yield
    except Exception as error:
        if not fail_open:
            raise
        _log_failure(error, consequence)


def _log_failure(error: Exception, consequence: str) -> None:
    # An error that is not the client's own needs its traceback to be understood.
    logger.warning("%s %s", error, consequence, exc_info=not isinstance(error, Error))


def _retry_after(response: httpx2.Response) -> float | None:
    seconds = response.headers.get("Retry-After", "")
    return float(seconds) if seconds.isascii() and seconds.isdigit() else None


def _to_jsonable(value: Any) -> Any:
    """Convert an SDK's message object, which is a pydantic model, and drop its many null fields."""
    return pydantic_core.to_jsonable_python(value, exclude_none=True)
