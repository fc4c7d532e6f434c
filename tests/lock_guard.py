"""Watches the write lock, so that a test fails if slow work is done under it."""

from contextlib import contextmanager

import pytest
from django.db import connection

from memoryreview.core.audit import log
from memoryreview.evidence.checks import findings, load_context


def is_locked():
    """Whether this thread is inside a `write` block. It is known only under `no_checks_under_the_lock`."""
    return any(hasattr(block, "holds_the_lock") for block in connection.atomic_blocks)


@contextmanager
def no_checks_under_the_lock():
    lock = log._lock

    def mark_and_lock(actor):
        connection.atomic_blocks[-1].holds_the_lock = True
        return lock(actor)

    def only_when_unlocked(function):
        def guarded(*args, **kwargs):
            if is_locked():
                pytest.fail(f"{function.__name__} ran under the write lock.")
            return function(*args, **kwargs)

        return guarded

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(log, "_lock", mark_and_lock)
        patch.setattr(findings, "run_checks", only_when_unlocked(findings.run_checks))
        patch.setattr(load_context, "read_sources", only_when_unlocked(load_context.read_sources))
        yield
