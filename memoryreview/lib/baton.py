"""Has short requests run one after another, in the order in which they came.

Python runs one thread at a time anyway, but threads that are free to run swap at every database call, and
each swap costs. The baton guards no data: a thread that is kept waiting goes ahead without it.
"""

import threading
import time

_PATIENCE_SECONDS = 0.005


class _Place:
    """One thread's place in the queue."""

    def __init__(self) -> None:
        self.started: float | None = None
        self.running = threading.Lock()
        self.running.acquire()

    def wait_for_end(self) -> None:
        while True:
            left = _PATIENCE_SECONDS - (time.monotonic() - self.started if self.started else 0)
            if left <= 0 or self.running.acquire(timeout=left):
                return


_last: list[_Place] = []
_lock = threading.Lock()
_own = threading.local()


def take() -> None:
    """Wait for the threads that asked earlier. Call `drop` before any long wait, and at the end."""
    _own.place = place = _Place()
    with _lock:
        ahead, _last[:] = list(_last), [place]
    for each in ahead:
        each.wait_for_end()
    place.started = time.monotonic()


def drop() -> bool:
    """Let the next thread go, and return whether this one had the baton."""
    if place := _own.__dict__.pop("place", None):
        place.running.release()
    return place is not None
