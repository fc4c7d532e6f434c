import signal
from contextlib import contextmanager

import pytest
from django.db import transaction

from memoryreview.recall import cache

# Of the processor's time, so that a busy machine cannot trip it.
_HUNG_AFTER_SECONDS = 20


class Hung(BaseException):
    """Not an Exception, which the code under test might catch."""


@pytest.fixture
def attempt(db, monkeypatch):
    """A block that fails if it hangs, and whose writes are taken back afterwards."""

    def give_up(*_):
        raise Hung

    @contextmanager
    def block():
        signal.setitimer(signal.ITIMER_PROF, _HUNG_AFTER_SECONDS)
        try:
            with transaction.atomic():
                yield
                transaction.set_rollback(True)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            monkeypatch.setattr(cache, "_cache", cache._Cache())

    before = signal.signal(signal.SIGPROF, give_up)
    yield block
    signal.signal(signal.SIGPROF, before)
