import threading
import time

import pytest
from django.db import OperationalError, connection

from memoryreview.lib.environment import SQLITE_OPTIONS
from memoryreview.sqlite.base import DatabaseWrapper
from tests.ops.installation import wait_for


@pytest.fixture
def connect(tmp_path, django_db_blocker):
    def connect(timeout=30):
        options = SQLITE_OPTIONS | {"timeout": timeout}
        return DatabaseWrapper(connection.settings_dict | {"NAME": str(tmp_path / "db"), "OPTIONS": options})

    with django_db_blocker.unblock():
        yield connect


def write(database, pause=0):
    database.ensure_connection()
    database._start_transaction_under_autocommit()
    time.sleep(pause)
    database.connection.commit()


def test_a_writer_that_never_pauses_lets_another_in_after_each_commit(connect):
    commits, stop = [], threading.Event()

    def keep_writing():
        database = connect()
        while not stop.is_set():
            commits.append(write(database, 0.05))

    write(other := connect())
    (busy := threading.Thread(target=keep_writing)).start()
    try:
        wait_for(lambda: commits)
        before = len(commits)
        write(other)
        assert len(commits) - before <= 3
    finally:
        stop.set()
        busy.join()


def test_the_wait_at_the_turnstile_ends(connect):
    with connect()._turnstile(), pytest.raises(OperationalError, match="locked"):
        write(connect(timeout=0.01))
