"""The errors that refuse a request. The API, the pages and the command line all show their messages as is."""

from collections.abc import Iterable

# A field's name, and what is wrong with it.
Fault = tuple[str | None, str]


class Refusal(Exception):
    """The base class of errors that are the caller's to fix. `status` is the HTTP status."""

    status = 400

    def __init__(self, message: str, *, field: str | None = None, others: Iterable[Fault] = ()) -> None:
        # A page shows each fault separately, under its field's label.
        self.faults = [(field, message), *others]
        self.message = " ".join([message, *(_with_field(*fault) for fault in self.faults[1:])])
        self.field = field
        super().__init__(_with_field(field, self.message))


def _with_field(field: str | None, message: str) -> str:
    return f"{field}: {message}" if field else message


class Unauthenticated(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    """The object does not exist, or this actor may not see it. The two look alike on purpose."""

    status = 404


class Conflict(Refusal):
    status = 409


class Stale(Conflict):
    """The object changed after the caller saw it. The message says who did what."""

    def __init__(self, thing: str, changes: Iterable[tuple[str, str]], *, field: str | None = None) -> None:
        """Each change is an actor's name and a phrase such as "approved it"."""
        *earlier, last = [f"{actor_label(actor)} {change}" for actor, change in changes][-4:] or [
            "it has moved on"
        ]
        history = ", then ".join([*earlier, last])
        super().__init__(
            f"This {thing} has changed since you saw it: {history}. Your change was not made.", field=field
        )


def actor_label(actor: str) -> str:
    kind, _, name = actor.partition(":")
    return name if kind in ("user", "agent") else f"the {kind} {name}"


class TooLarge(Refusal):
    status = 413


class Invalid(Refusal):
    status = 422


class TooMany(Refusal):
    status = 429
    retry_after = 600


class Unavailable(Refusal):
    status = 503


class Misconfigured(Exception):
    """The environment is wrong in a way that only the operator can fix."""
