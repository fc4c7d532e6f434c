"""Creates and migrates the database when a command starts."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from memoryreview.lib.errors import Misconfigured
from memoryreview.ops import backups

_ADVISORY_LOCK = 0x6D656D72


def prepare() -> None:
    """Create or migrate the database. Commands that start together take turns."""
    # Lock before connecting, because SQLite fails rather than waits when it switches a new file to WAL.
    with _folder_lock():
        if _needs_migrating():
            with _server_lock():
                backups.make_automatic()
                call_command("migrate", interactive=False, verbosity=0, skip_checks=True)


def _needs_migrating() -> bool:
    executor = MigrationExecutor(connection)
    applied = {key for key in executor.loader.applied_migrations if key[0] == "memoryreview"}
    if applied - executor.loader.graph.nodes.keys():
        raise Misconfigured(
            "This database was written by a newer release of memoryreview. Upgrade to open it."
        )
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


@contextmanager
def _folder_lock() -> Iterator[None]:
    with (settings.HOME / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def _server_lock() -> Iterator[None]:
    """Take PostgreSQL's advisory lock, for commands that share a database but not a data folder."""
    if connection.vendor != "postgresql":
        yield
        return
    connection.cursor().execute("SELECT pg_advisory_lock(%s)", [_ADVISORY_LOCK])
    try:
        yield
    finally:
        connection.cursor().execute("SELECT pg_advisory_unlock(%s)", [_ADVISORY_LOCK])
