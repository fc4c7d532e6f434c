from django.http import HttpRequest
from ninja.security import HttpBearer

from memoryreview.api import throttling
from memoryreview.core import access
from memoryreview.core.access import Actor
from memoryreview.core.accounts.tokens import authenticate
from memoryreview.vocabulary import Role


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
        throttling.admit(actor.token_id)
        actor.require(self.roles)
        return actor


admins = Bearer(access.ADMINS)
reviewers = Bearer(access.REVIEWERS)
people = Bearer(access.PEOPLE)
proposers = Bearer(access.PROPOSERS)
readers = Bearer(access.READERS)
runners = Bearer(access.RUNNERS)
