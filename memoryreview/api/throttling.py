"""A limit on each token's requests. It is counted in the process, so that recall still writes nothing."""

import math
import threading
import time

from django.conf import settings

from memoryreview.lib.errors import TooMany

_MINUTE = 60.0
# For each token, when it will have paid off every request that it has made.
_clear_at: dict[str | None, float] = {}
_lock = threading.Lock()


def admit(token_id: str | None) -> None:
    """A token may spend a minute's allowance at once, and then earns it back evenly."""
    if not (limit := settings.RATE_LIMIT):
        return
    with _lock:
        now = time.monotonic()
        owed = max(_clear_at.get(token_id, now) - now, 0) + _MINUTE / limit
        # The margin is for rounding.
        if owed <= _MINUTE + 1e-6:
            _clear_at[token_id] = now + owed
            return
    refusal = TooMany(f"This token may make {limit:,} requests a minute.")
    refusal.retry_after = math.ceil(owed - _MINUTE)
    raise refusal
