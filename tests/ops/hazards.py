"""A PostgreSQL server and a small disk of a test's own, and the faults that befall them."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from itertools import cycle, islice
from pathlib import Path

from tests.ops.installation import free_port

_DISK_MEGABYTES = 32


class CannotHere(Exception):
    """This machine lacks what the fault needs."""


class Postgres:
    """With its default settings, so every commit is synced."""

    def __init__(self, folder):
        found = [
            *sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")),
            *filter(None, [shutil.which("pg_ctl")]),
        ]
        if not found:
            raise CannotHere("PostgreSQL's pg_ctl is not installed.")
        # PostgreSQL refuses to run as root.
        self.user = "postgres" if os.geteuid() == 0 else None
        self.program, self.folder, self.port = found[-1], folder, free_port()
        self.url = f"postgres://postgres@127.0.0.1:{self.port}/postgres"
        if self.user:
            shutil.chown(folder, self.user)
        self.control(
            "init", "--options", "--username postgres --auth trust --encoding UTF8 --no-locale --no-sync"
        )

    def control(self, *arguments, check=True):
        command = [self.program, *arguments, "--silent", "--pgdata", self.folder / "data"]
        subprocess.run(command, user=self.user, cwd="/", check=check)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder}"
        self.control("start", "--log", self.folder / "log", "--options", options)

    def restarts(self, rounds):
        """By turns as if it had crashed, and as an operator would."""

        def restart(mode):
            def fault(siege):
                self.control("stop", "--mode", mode)
                self.start()

            return fault

        return list(map(restart, islice(cycle(["immediate", "fast"]), rounds)))


@contextlib.contextmanager
def own_postgres():
    # Not under TMPDIR, which the postgres user may be unable to enter.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        (server := Postgres(Path(folder))).start()
        try:
            yield server
        finally:
            server.control("stop", "--mode", "immediate", check=False)


@contextlib.contextmanager
def small_disk(folder):
    folder.mkdir(mode=0o700)
    mount = ["mount", "-t", "tmpfs", "-o", f"size={_DISK_MEGABYTES}m", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        raise CannotHere("Mounting a small disk needs root on Linux.")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill_the_disk(siege):
    """Until writes are refused. Recall must go on meanwhile."""
    ballast = siege.installation.home / "ballast"
    with ballast.open("wb", buffering=0) as file, contextlib.suppress(OSError):
        for _ in range(_DISK_MEGABYTES + 1):
            file.write(bytes(2**20))
    assert shutil.disk_usage(ballast).free == 0
    # The log may have room left from before, which a write larger than that cannot use.
    refused = siege.send("/episodes", family="large", task="word " * 1_500_000)
    assert refused.status_code == 503, refused.text
    siege.wait_for_refusal()
    family = "f{}-0".format(siege.approved[0].partition("-")[0])
    assert siege.send("/recall", family=family).json()["memories"]
    ballast.unlink()
