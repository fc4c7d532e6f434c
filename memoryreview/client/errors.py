"""The client's exceptions."""


class Error(Exception):
    """The base class of every exception that the client raises."""

    # The response's status, or None if there was no response, and its Retry-After in seconds.
    status: int | None = None
    retry_after: float | None = None


class Unavailable(Error):
    """The server could not be reached, did not answer in time, or failed."""


class Refused(Error):
    """The server refused the request, and changed nothing."""

    status: int

    def __init__(self, detail: str, status: int, field: str | None = None) -> None:
        super().__init__(detail, status, field)
        self.detail, self.status, self.field = detail, status, field

    def __str__(self) -> str:
        return self.detail


class Unauthenticated(Refused):
    """The token is missing, unknown or revoked (401)."""


class Forbidden(Refused):
    """The token may not do this (403)."""


class NotFound(Refused):
    """The object does not exist, or the token may not see it (404)."""


class Conflict(Refused):
    """The request conflicts with the object's current state (409)."""


class Invalid(Refused):
    """The request is too large (413), or a field is not valid (422)."""


class TooMany(Refused):
    """A rate limit was reached, or the review queue is full (429)."""


BY_STATUS: dict[int, type[Refused]] = {
    401: Unauthenticated,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    413: Invalid,
    422: Invalid,
    429: TooMany,
}
