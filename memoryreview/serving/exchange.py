"""One request from granian's RSGI interface, and its answer by a WSGI application."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import cached_property
from io import BytesIO
from typing import Any

from memoryreview.api.problems import problem
from memoryreview.serving.body import Body
from memoryreview.serving.large_requests import Environ, LargeRequests
from memoryreview.web import metrics

Application = Callable[[Environ, Any], Any]
Headers = list[tuple[str, str]]

_SEND_SECONDS = 60
_CLOSE = ("Connection", "close")


class Exchange:
    def __init__(self, application: Application, scope: Any, connection: Any) -> None:
        self._application, self._scope, self._connection = application, scope, connection
        self._loop = asyncio.get_running_loop()
        self._start = time.perf_counter()
        self.method: str = scope.method
        self.path: str = scope.path
        headers = scope.headers
        self.host: str = scope.authority or ",".join(headers.get_all("host"))
        self.authorization: str = ",".join(headers.get_all("authorization"))
        self.body = Body(connection, headers.get("content-length"))
        self.keeps_connection = True
        self.status = 0
        self.sent_headers: Headers = []
        self._unsent: list[bytes] = []

    @cached_property
    def environ(self) -> Environ:
        return _environ(self._scope)

    def send(self, status: int, headers: Headers, content: bytes) -> None:
        self.status, self.sent_headers = status, headers
        self._connection.response_bytes(status, headers, content)

    def note(self, status: int, route: str = "other", token_id: str | None = None) -> None:
        """Log and time a request that Django's middleware does not see."""
        if metrics.is_observed():
            metrics.note_request(self.method, route, status, time.perf_counter() - self._start, token_id)

    def refuse(self, status: int, detail: str) -> None:
        self.note(status)
        response = problem(status, detail)
        self.send(status, [*response.items(), _CLOSE], response.content)

    def answer(self, length: int = 0) -> None:
        """Call the application, and send its answer. This runs in a thread."""
        content = self.body.content
        self.environ |= {"wsgi.input": BytesIO(content), "CONTENT_LENGTH": str(length or len(content))}
        started: list[Any] = []
        with closing(self._application(self.environ, lambda *arguments: started.extend(arguments))) as chunks:
            self.status = int(started[0][:3])
            headers = started[1] if self.keeps_connection else [*started[1], _CLOSE]
            if not chunks.streaming:
                self.send(self.status, headers, chunks.content)
            elif "Content-Length" in chunks:
                self.sent_headers, self._unsent = headers, list(_joined(chunks))
            else:
                self._stream(self._connection.response_stream(self.status, headers), chunks)

    async def send_unsent(self) -> None:
        """Send a response that was made in pieces. A slow reader holds no thread meanwhile."""
        if self._unsent:
            transport = self._connection.response_stream(self.status, self.sent_headers)
            with suppress(TimeoutError):
                for chunk in self._unsent:
                    await _send(transport, chunk)

    async def answer_elsewhere(self, processes: LargeRequests) -> None:
        self.send(*await processes.answer(self.environ, self.body.content))

    def _stream(self, transport: Any, chunks: Iterable[bytes]) -> None:
        """Send a download from the thread that makes it, as its database cursor belongs to that thread."""
        with suppress(TimeoutError):
            for chunk in _joined(chunks):
                asyncio.run_coroutine_threadsafe(_send(transport, chunk), self._loop).result()


async def _send(transport: Any, chunk: bytes) -> None:
    await asyncio.wait_for(transport.send_bytes(chunk), _SEND_SECONDS)


def _environ(scope: Any) -> Environ:
    host, _, port = scope.server.rpartition(":")
    environ = {
        "REQUEST_METHOD": scope.method,
        "SCRIPT_NAME": "",
        "PATH_INFO": scope.path.encode().decode("latin-1"),
        "QUERY_STRING": scope.query_string,
        "SERVER_NAME": host,
        "SERVER_PORT": port,
        "SERVER_PROTOCOL": f"HTTP/{scope.http_version}",
        "REMOTE_ADDR": scope.client.rpartition(":")[0].strip("[]"),
        "wsgi.url_scheme": scope.scheme,
    }
    for name, value in scope.headers.items():
        # X_Forwarded_For would pass for X-Forwarded-For.
        if "_" not in name:
            key = ("" if name in ("content-type", "content-length") else "HTTP_") + name.upper().replace(
                "-", "_"
            )
            separator = "; " if name == "cookie" else ","
            environ[key] = f"{environ[key]}{separator}{value}" if key in environ else value
    if scope.authority:
        environ["HTTP_HOST"] = scope.authority
    return environ


def _joined(chunks: Iterable[bytes], size: int = 64_000) -> Iterator[bytes]:
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        if len(pending) >= size:
            yield bytes(pending)
            pending.clear()
    yield bytes(pending)
