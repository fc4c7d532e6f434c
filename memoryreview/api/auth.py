"""A limit on each token's requests. It is counted in the process, so that recall still writes nothing."""

import math
import threading
import time

from django.conf import settings
from django.http import HttpRequest
from ninja.security import HttpBearer

from memoryreview.core import access
from memoryreview.core.access import Actor
from memoryreview.core.accounts.tokens import authenticate
from memoryreview.lib.errors import TooMany
from memoryreview.vocabulary import Role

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


class Request(HttpRequest):
    auth: Actor


class Bearer(HttpBearer):
    """Checks the role too, so that a caller with the wrong one hears 403 before any word about its body."""

    def __init__(self, roles: tuple[Role, ...]) -> None:
        super().__init__()
        self.roles = roles

    def __call__(self, request: HttpRequest) -> Actor | None:
        """As ninja's, which would first build a dictionary of all the headers."""
        scheme, _, token = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        return self.authenticate(request, token) if scheme.lower() == "bearer" else None

    def authenticate(self, request: HttpRequest, token: str) -> Actor:
        actor = authenticate(token.strip())
        admit(actor.token_id)
        actor.require(self.roles)
        return actor


admins = Bearer(access.ADMINS)
reviewers = Bearer(access.REVIEWERS)
people = Bearer(access.PEOPLE)
proposers = Bearer(access.PROPOSERS)
readers = Bearer(access.READERS)
runners = Bearer(access.RUNNERS)
