"""SQLite lets a waiting writer only retry now and then, so a busy one, such as an import, can shut it out.

Here a writer waits for the database's lock inside a turnstile. Whoever has just committed must pass the
turnstile again, and so comes after the writer who is in it.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import OperationalError
from django.db.backends.sqlite3 import base

_RETRY_SECONDS = 0.001


class DatabaseWrapper(base.DatabaseWrapper):
    def _start_transaction_under_autocommit(self) -> None:
        with self._turnstile():
            super()._start_transaction_under_autocommit()  # type: ignore[misc]

    @contextmanager
    def _turnstile(self) -> Iterator[None]:
        if self.is_in_memory_db():
            yield
            return
        deadline = time.monotonic() + self.settings_dict["OPTIONS"].get("timeout", 5)
        # Closing any handle on the database's own file would drop SQLite's locks on it.
        file = os.open(f"{self.settings_dict['NAME']}-turn", os.O_RDONLY | os.O_CREAT, 0o600)
        try:
            while not _try_lock(file):
                if time.monotonic() > deadline:
                    raise OperationalError("database is locked")
                time.sleep(_RETRY_SECONDS)
            yield
        finally:
            os.close(file)


def _try_lock(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
