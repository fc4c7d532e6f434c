"""Runs the real command in a folder of its own. The smoke test of the wheel uses this too."""

import contextlib
import os
import re
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx2
import psutil
import psycopg

# Only a bound on a test that is failing: nothing asserts how long anything takes.
PATIENCE_SECONDS = 90


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "Gave up waiting."
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Installation:
    def __init__(self, folder, database_url="", command=(sys.executable, "-m", "memoryreview")):
        self.folder, self.home, self.command = folder, folder / "home", list(command)
        foreign = ("MEMORYREVIEW_", "DJANGO_", "PYTHONPATH")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
        self.env |= {"MEMORYREVIEW_HOME": str(self.home), "MEMORYREVIEW_DATABASE_URL": database_url}

    def run(self, *arguments, stdin="", **env):
        return subprocess.run(
            [*self.command, *arguments],
            cwd=self.folder,
            env=self.env | env,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    def query(self, sql):
        url = self.env["MEMORYREVIEW_DATABASE_URL"]
        database = psycopg.connect(url) if url else sqlite3.connect(self.home / "memoryreview.sqlite3")
        with contextlib.closing(database):
            return database.execute(sql).fetchall()

    @contextlib.contextmanager
    def serving(self, *arguments):
        server = Server(self, arguments)
        try:
            server.wait_until_ready()
            yield server
        finally:
            server.kill_everything()


class Server:
    def __init__(self, installation, arguments):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._logs = Path(tempfile.mkdtemp(dir=installation.folder))
        self._seen = set()
        with (self._logs / "out").open("w") as stdout, (self._logs / "err").open("w") as stderr:
            self.process = psutil.Popen(
                [*installation.command, "serve", "--port", str(self.port), *arguments],
                cwd=installation.folder,
                env=installation.env,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )

    @property
    def stdout(self):
        return (self._logs / "out").read_text()

    @property
    def stderr(self):
        return (self._logs / "err").read_text()

    @property
    def link(self):
        found = re.search(r"http://\S+/link/\S+", self.stdout)
        return found and found[0]

    def wait_until_ready(self):
        wait_for(lambda: "Press Ctrl-C" in self.stderr or self.process.poll() is not None)
        assert self.process.poll() is None, self.stderr

    def request(self, method, path, **options):
        return httpx2.request(method, self.url + path, trust_env=False, timeout=PATIENCE_SECONDS, **options)

    def answers(self):
        try:
            return self.request("GET", "/healthz").status_code == 200
        except httpx2.TransportError:
            return False

    def sign_in(self):
        """Follow the printed link as a browser would, to a page that needs a signed-in user."""
        with httpx2.Client(base_url=self.url, follow_redirects=True, trust_env=False) as browser:
            assert browser.get("/").url.path == "/sign-in"
            browser.get(self.link).raise_for_status()
            assert browser.get("/").raise_for_status().url.path != "/sign-in"

    def descendants(self):
        """Every process of this server that is running, those that were orphaned since included."""
        with contextlib.suppress(psutil.NoSuchProcess):
            self._seen.update(self.process.children(recursive=True))
        return [process for process in self._seen if is_running(process)]

    def part(self, name):
        """The processes of "web" or "worker", oldest first: the tether, the leader and the leader's own."""
        found = []
        for process in self.descendants():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("MEMORYREVIEW_PROCESS") == name:
                    found.append((len(process.parents()), process.pid, process))
        return [process for *_, process in sorted(found)]

    def stop(self, number):
        """The exit status, once no process is left. SIGINT goes to the whole group, as Ctrl-C does."""
        assert self.descendants()
        (os.killpg if number == signal.SIGINT else os.kill)(self.process.pid, number)
        status = self.process.wait(PATIENCE_SECONDS)
        wait_for(lambda: not self.descendants())
        return status

    def kill_everything(self):
        for process in [self.process, *self.descendants()]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
