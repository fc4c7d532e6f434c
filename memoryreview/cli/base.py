"""What the commands share: error handling, the --project option, the database and console output."""

import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click
import django
from django.core.exceptions import ImproperlyConfigured
from django.db import Error as DatabaseError
from django.db import transaction
from rich.console import Console
from rich.progress import Progress

from memoryreview.lib.errors import Misconfigured, Refusal

if TYPE_CHECKING:
    from memoryreview.core.access import Actor


class PlainErrors(click.Group):
    """A command group that reports expected errors as one sentence and exit status 1, with no traceback."""

    def invoke(self, context: click.Context) -> Any:
        with plain_errors():
            return super().invoke(context)


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (Refusal, Misconfigured, ImproperlyConfigured) as error:
        raise click.ClickException(str(error)) from error
    except (DatabaseError, sqlite3.Error) as error:
        raise click.ClickException(f"The database failed: {error}") from error
    except BrokenPipeError:
        # Click exits quietly on this error, as `| head` expects.
        raise
    except OSError as error:
        raise click.ClickException(str(error)) from error


def _inherit_project(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    return value if value is not None else context.find_root().params.get("project")


project_option = click.option(
    "--project", metavar="NAME", callback=_inherit_project, help="The project to work in.  [default: default]"
)


def open_database() -> None:
    """Set Django up, and prepare the database for use."""
    # Overwrite it: the shell may be set up for another Django project.
    os.environ["DJANGO_SETTINGS_MODULE"] = "memoryreview.settings"
    # The files that we create hold conversations or secrets, so only their owner may read them.
    os.umask(0o077)
    django.setup()
    from memoryreview.ops import database

    database.prepare()


def operator(project: str | None, name: str = "cli") -> "Actor":
    """Return the actor for a command in this project. The project is created if it is missing."""
    from memoryreview.core.access import Actor
    from memoryreview.core.accounts.projects import DEFAULT, ensure_project
    from memoryreview.lib.text.cleaning import clean_name
    from memoryreview.models import Project

    existed = project is None or Project.objects.filter(name=clean_name(project)).exists()
    found = ensure_project(DEFAULT if project is None else project)
    if not existed and found.name != DEFAULT:
        transaction.on_commit(lambda: say(f"Created the project {found.name}."))
    return Actor.system(found, name)


@contextmanager
def operator_transaction(project: str | None) -> Iterator["Actor"]:
    """Yield the actor inside a transaction, so that a refused command creates no project."""
    with transaction.atomic():
        yield operator(project)


def progress_bars() -> Progress:
    """Return progress bars on standard error. Without a terminal, each is printed once, when it ends."""
    return Progress(console=Console(stderr=True), transient=sys.stderr.isatty(), redirect_stdout=False)


def say(message: str) -> None:
    """Print a message on standard error, which keeps standard output for results."""
    click.echo(message, err=True)
