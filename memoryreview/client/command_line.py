"""What the client's commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from .clients import Client
from .errors import Error
from .hooks.connection import find_connection


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (Error, OSError) as error:
        raise click.ClickException(str(error)) from error


def connect(url: str | None = None, timeout: float = 10) -> Client:
    """Connect as the environment says or, failing that, as `init` did in this repository."""
    found = find_connection(Path.cwd(), None)
    # A saved token goes to no other server.
    if url and not (found and found.url == url.rstrip("/")):
        return Client(url, timeout=timeout)
    return Client(found and found.url, found and found.token, timeout=timeout)
