"""No test here looks up a real name, or connects to anything but a server that it started."""

import json
import socket
from contextlib import contextmanager, suppress
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest
from django.utils import timezone
from django.utils.module_loading import import_string

from memoryreview import tasks
from memoryreview.ops.notices import delivery, outbound


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.path, self.headers, body))
        answer = self.server.answers.pop(0) if self.server.answers else 200
        if callable(answer):
            with suppress(OSError):
                answer(self)
            return
        self.send_response(answer)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *args):
        pass


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.answers, self.closing = [], [], Event()
        self.url = f"http://hooks.test:{self.server_port}/s3cret-path"

    @property
    def bodies(self):
        return [json.loads(body) for _, _, body in self.requests]


@contextmanager
def serving(server):
    thread = Thread(target=server.serve_forever, args=[0.01])
    thread.start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """What the fake resolver knows."""
    known = {}

    def resolve(host):
        if host not in known:
            raise socket.gaierror
        return known[host]

    monkeypatch.setattr(outbound, "resolve", resolve)
    monkeypatch.setattr(outbound, "PAUSES", (0, 0, 0))
    return known


@pytest.fixture
def receiver(names, settings):
    names["hooks.test"] = ["127.0.0.1"]
    settings.ALLOW_PRIVATE_ADDRESSES = True
    with serving(Receiver()) as server:
        yield server
        server.closing.set()


@pytest.fixture
def queued(monkeypatch):
    waiting = []
    monkeypatch.setattr(delivery, "async_task", lambda *task: waiting.append(task))
    return waiting


@pytest.fixture
def tick(monkeypatch, queued):
    """Moves the clock on, then runs a tick and the tasks that it queued."""

    def tick(*, work=True, **later):
        now = timezone.now() + timedelta(**later or {"minutes": 1})
        monkeypatch.setattr(timezone, "now", lambda: now)
        tasks.tick("test")
        while work and queued:
            name, *ids = queued.pop(0)
            import_string(name)(*ids)

    return tick
