"""A data set on disk, and the product running on it."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from typing import Any

import psutil

from memoryreview.lib.limits import MB
from memoryreview.ops import web_server
from tests.ops.installation import free_port, wait_for

# The server hangs up on a connection that idles for much longer.
_IDLE_SECONDS = 10


@dataclass(frozen=True)
class DataSet:
    home: Path
    database_url: str = ""

    @classmethod
    def built(cls, name: str, corpus: Path, folder: Path) -> "DataSet":
        """Build the data set, or reuse one that an earlier run left in the folder."""
        if not (folder / name).exists():
            print(f"Building {name}.", file=sys.stderr)
            shutil.rmtree(draft := folder / f"{name}.draft", ignore_errors=True)
            cls(draft).python("benchmarks.speed.building", str(corpus), name)
            draft.rename(folder / name)
        # Any command migrates it.
        (data := cls(folder / name)).python("memoryreview", "user", "add", "ada", "--role", "admin")
        return data

    @property
    def env(self) -> dict[str, str]:
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith("MEMORYREVIEW_")
        }
        return inherited | {
            "MEMORYREVIEW_HOME": str(self.home),
            "MEMORYREVIEW_DATABASE_URL": self.database_url,
        }

    def python(self, module: str, *arguments: str) -> str:
        done = subprocess.run(
            [sys.executable, "-m", module, *arguments], env=self.env, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(done.stderr)
        return done.stdout.strip()

    def token(self, *options: str) -> str:
        return self.python("memoryreview", "token", "create", *options)

    @contextmanager
    def copy(self) -> Iterator["DataSet"]:
        """Copy the data set, for a measurement that writes to it."""
        twin = self.home.with_suffix(".copy")
        shutil.copytree(self.home, twin, dirs_exist_ok=True)
        try:
            yield replace(self, home=twin)
        finally:
            shutil.rmtree(twin)

    @contextmanager
    def serving(self, **env: str) -> Iterator["Server"]:
        port = free_port()
        arguments = web_server.arguments("127.0.0.1", port, 1, "benchmarks.speed.probed")
        process = psutil.Popen(
            [sys.executable, "-m", *arguments], env=self.env | env | {"MEMORYREVIEW_PROCESS": "web"}
        )
        try:
            server = Server(process, HTTPConnection("127.0.0.1", port))
            wait_for(server.answers)
            yield server
        finally:
            for each in [*process.children(recursive=True), process]:
                each.kill()
            process.wait()


@dataclass(frozen=True)
class Answer:
    milliseconds: float
    body: bytes
    response: HTTPResponse

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Server:
    """One connection, kept open, through the thinnest client that Python has."""

    process: psutil.Popen
    connection: HTTPConnection
    last_used: float = 0

    def answers(self) -> bool:
        try:
            return bool(self.send("GET", "/healthz"))
        except OSError:
            return False

    def post(self, path: str, token: str, **fields: Any) -> Answer:
        return self.send("POST", path, json.dumps(fields).encode(), Authorization=f"Bearer {token}")

    def send(self, method: str, path: str, body: bytes | None = None, **headers: str) -> Answer:
        if time.perf_counter() - self.last_used > _IDLE_SECONDS:
            self.connection.close()
            self.connection.connect()
        start = self.last_used = time.perf_counter()
        self.connection.request(method, path, body, headers)
        content = (response := self.connection.getresponse()).read()
        milliseconds = 1000 * (time.perf_counter() - start)
        if response.status >= 300:
            raise RuntimeError(f"{path} answered {response.status}: {content[:300]!r}")
        return Answer(milliseconds, content, response)

    def peak_megabytes(self) -> float:
        """Return the peak memory of the largest process. Only Linux reports it."""
        statuses = (Path(f"/proc/{each.pid}/status").read_text() for each in self.process.children())
        return max(int(status.split("VmHWM:")[1].split()[0]) for status in statuses) * 1024 / MB
