"""Runs the web server and the job cluster together, and keeps them running."""

import contextlib
import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import timedelta

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.utils import timezone

from memoryreview.lib.errors import Misconfigured
from memoryreview.ops import jobs, watchdog, web_server
from memoryreview.ops.web_server import Address

logger = logging.getLogger(__name__)

_START_SECONDS = 60
_RESTART_PAUSE = timedelta(seconds=2)


class Child:
    """A supervised process. It runs under the watchdog, which stops it if the supervisor dies."""

    def __init__(self, name: str, *arguments: str, env: dict[str, str] | None = None) -> None:
        self.name = name
        self._env = {"MEMORYREVIEW_PROCESS": name} | (env or {})
        # -P keeps the current folder off the path, so that a stray file there cannot stand in for a module.
        self._command = [sys.executable, "-P", "-m", *arguments]
        self.start()

    def start(self) -> None:
        self.started_at = timezone.now()
        self._process = subprocess.Popen(
            [sys.executable, "-P", watchdog.__file__, *self._command],
            stdin=subprocess.PIPE,
            stdout=sys.stderr,
            env=os.environ | self._env,
            start_new_session=True,
        )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask_to_stop(self) -> None:
        if self._process.stdin:
            self._process.stdin.close()

    def stop(self) -> None:
        self.ask_to_stop()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(watchdog.GRACE_SECONDS + 2)
        # The watchdog does this itself, unless it was killed.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def restart(self, why: str) -> None:
        logger.warning("Restarting the %s process: %s.", self.name, why)
        self.stop()
        self.start()


class StopSignal:
    """Records a signal to stop. It is a plain flag, since setting an Event in a handler can deadlock."""

    def __init__(self) -> None:
        self._received = False
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # Under nohup, a hang-up is to be ignored.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._receive)

    def _receive(self, *_: object) -> None:
        self._received = True

    def wait(self) -> bool:
        """Pause briefly, and say whether it is time to stop."""
        time.sleep(0.1)
        return self._received


def serve(address: Address, workers: int, *, only: str | None, when_ready: Callable[[], None]) -> None:
    """Run until a signal to stop arrives. `only` is "web" or "worker", or None for both."""
    stopping = StopSignal()
    web = None if only == "worker" else _start_web(address, workers)
    cluster = None if only == "web" else Child("worker", "django", "qcluster", "--skip-checks")
    children = [child for child in (cluster, web) if child]
    try:
        if web is None or _wait_until_ready(address, web, stopping):
            when_ready()
            _watch(children, cluster, f"{socket.gethostname()[:80]}:{address.port}", stopping)
    finally:
        for child in children:
            child.ask_to_stop()
        for child in children:
            child.stop()


def _start_web(address: Address, workers: int) -> Child:
    arguments = web_server.arguments(address.claim(), address.port, workers)
    return Child("web", *arguments, env=_shared_counters(address))


def _shared_counters(address: Address) -> dict[str, str]:
    """Return the environment that makes all web processes keep their metrics in one folder."""
    if not settings.METRICS_TOKEN:
        return {}
    folder = settings.HOME / f"metrics-{address.port}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return {"PROMETHEUS_MULTIPROC_DIR": str(folder)}


def _wait_until_ready(address: Address, web: Child, stopping: StopSignal) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    while not address.answers():
        if stopping.wait():
            return False
        if not web.alive or time.monotonic() > deadline:
            raise Misconfigured("The web server did not start. Its own message is above.")
    return True


def _watch(children: list[Child], cluster: Child | None, name: str, stopping: StopSignal) -> None:
    next_tick = next_count = 0.0
    while not stopping.wait():
        for child in children:
            # The pause keeps a process that cannot start from taking a whole core.
            if not child.alive and timezone.now() - child.started_at > _RESTART_PAUSE:
                child.restart("it ended")
        if cluster and time.monotonic() >= next_tick:
            next_tick = time.monotonic() + jobs.TICK.total_seconds()
            check_pulse(cluster, name)
        elif cluster and time.monotonic() >= next_count:
            next_count = time.monotonic() + jobs.TRIAL_TICK.total_seconds()
            # The next tick reports a database that is down.
            with suppress(DatabaseError), closing(connection):
                jobs.request_trial_count()


def check_pulse(cluster: Child, name: str) -> None:
    """Restart the cluster if its heartbeat has stopped, and queue the next tick."""
    try:
        heard = max(jobs.last_heartbeat(name) or cluster.started_at, cluster.started_at)
        if timezone.now() - heard > jobs.SILENCE:
            cluster.restart("it stopped taking tasks")
        jobs.delete_abandoned_tasks()
        jobs.request_tick(name)
    except DatabaseError as error:
        logger.warning("Cannot reach the database: %s", error)
    finally:
        connection.close()
