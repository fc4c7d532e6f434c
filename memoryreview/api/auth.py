"""Bearer-token authentication, role checks and the per-token rate limit."""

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
# For each token, the time at which its allowance is full again. It is kept in the process, so that a recall
# writes nothing to the database.
_clear_at: dict[str | None, float] = {}
_lock = threading.Lock()


def admit(token_id: str | None) -> None:
    """Count one request against the token's rate limit, or raise `TooMany`.

    A token may use a minute's allowance at once, and then regains it evenly.
    """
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
    """Authenticates and checks the role, so that a wrong role gets 403 before the body is validated."""

    def __init__(self, roles: tuple[Role, ...]) -> None:
        super().__init__()
        self.roles = roles

    def __call__(self, request: HttpRequest) -> Actor | None:
        """Do what ninja's method does, without the cost of building a dictionary of all headers."""
        scheme, _, token = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        return self.authenticate(request, token) if scheme.lower() == "bearer" else None

    def authenticate(self, request: HttpRequest, token: str) -> Actor:
        return self.allow(authenticate(token.strip()))

    def allow(self, actor: Actor) -> Actor:
        """Count the request against the rate limit, and check the role."""
        admit(actor.token_id)
        actor.require(self.roles)
        return actor


admins = Bearer(access.ADMINS)
reviewers = Bearer(access.REVIEWERS)
people = Bearer(access.PEOPLE)
proposers = Bearer(access.PROPOSERS)
readers = Bearer(access.READERS)
runners = Bearer(access.RUNNERS)
