"""The ways a request is refused. Each way in shows the message as it stands."""

from collections.abc import Iterable

# A field's name, and what is wrong with it.
Fault = tuple[str | None, str]


class Refusal(Exception):
    status = 400

    def __init__(self, message: str, *, field: str | None = None, others: Iterable[Fault] = ()) -> None:
        # A page lists each apart, under its field's label.
        self.faults = [(field, message), *others]
        self.message = " ".join([message, *(_spelt(*fault) for fault in self.faults[1:])])
        self.field = field
        super().__init__(_spelt(field, self.message))


def _spelt(field: str | None, message: str) -> str:
    return f"{field}: {message}" if field else message


class Unauthenticated(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    """There is no such object, or it is not this actor's to see. The two look alike on purpose."""

    status = 404


class Conflict(Refusal):
    status = 409


class Stale(Conflict):
    """A change was asked of something that has moved since it was shown. The message says who did what."""

    def __init__(self, thing: str, deeds: Iterable[tuple[str, str]], *, field: str | None = None) -> None:
        """Each deed is an actor's name, and words such as "approved it"."""
        *earlier, last = [f"{actor_label(actor)} {deed}" for actor, deed in deeds][-4:] or ["it has moved on"]
        story = ", then ".join([*earlier, last])
        super().__init__(
            f"This {thing} has changed since you saw it: {story}. Your change was not made.", field=field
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
    """The environment is wrong in a way that only the operator can mend."""
