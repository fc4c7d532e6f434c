"""The `sync` command."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import click

from ..clients import Client
from ..errors import Error, Unavailable
from ..wire import DEFAULT_URL
from . import engine
from .disk import Busy
from .engine import Report

POLL_SECONDS = 5.0


def _not_blank(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    # An unset shell variable must not turn a subject's folder into a shared one.
    if value is not None and not value.strip():
        raise click.BadParameter("This cannot be empty.")
    return value


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--family", required=True, metavar="NAME", callback=_not_blank, help="The family to write.")
@click.option(
    "--subject",
    metavar="NAME",
    callback=_not_blank,
    help="Include this end user's memory, and file proposals under them.",
)
@click.option("--watch", is_flag=True, help="Sync every few seconds, until interrupted.")
@click.option(
    "--adopt", is_flag=True, help="Back the folder up, propose its contents, and take it over once reviewed."
)
@click.option(
    "--url",
    envvar="MEMORYREVIEW_URL",
    default=DEFAULT_URL,
    show_default=True,
    show_envvar=True,
    help="The server's address.",
)
def sync(folder: Path, family: str, subject: str | None, watch: bool, adopt: bool, url: str) -> None:
    """Write a family's approved memory to DIR, as a MEMORY.md folder.

    An agent's edits in DIR are proposed for review, and then replaced with the approved text. The agent can
    read its own unreviewed edits until the next sync. Set MEMORYREVIEW_TOKEN to an agent token.
    """
    try:
        with Client(url) as client:
            run_sync = partial(engine.sync, client, folder, family, subject=subject, adopt=adopt)
            if watch:
                with suppress(KeyboardInterrupt):
                    _watch(run_sync)
            else:
                _sync_once(run_sync)
    except Unavailable as error:
        raise click.ClickException(_outage_message(error)) from error
    except (Error, OSError) as error:
        raise click.ClickException(str(error)) from error


def _sync_once(run_sync: Callable[[], Report]) -> None:
    report = run_sync()
    _print_report(report)
    if report.refused:
        sys.exit(1)


def _watch(run_sync: Callable[[], Report]) -> None:
    """Sync until interrupted. Retry after an outage or a held lock, and do not repeat messages."""
    last = None
    while True:
        try:
            report = run_sync()
        except (Unavailable, Busy) as error:
            state = f"{_outage_message(error)} Trying again."
            if state != last:
                click.echo(state, err=True)
        else:
            state = _summary(report)
            if state != last or report.changed or report.proposed or report.refused:
                _print_report(report)
        last = state
        time.sleep(POLL_SECONDS)


def _outage_message(error: Exception) -> str:
    return f"{str(error).rstrip('.')}. The folder is as it was, and may be out of date."


def _print_report(report: Report) -> None:
    for line in _details(report):
        click.echo(line, err=True)
    click.echo(_summary(report))


def _details(report: Report) -> Iterator[str]:
    """Yield a line for each thing that happened. File names are quoted, because an agent chose them."""
    if report.backup:
        yield f"Backed up to {report.backup}"
    for change, proposal in report.proposed:
        yield f"{change.name!r}: proposed {change.what} as {proposal.id}."
    for change, reason, copy in report.refused:
        kept = f" It is saved as {str(copy)!r}." if copy else ""
        yield f"{change.name!r}: could not propose {change.what}. {reason}{kept}"
    if report.unsent:
        yield f"The review queue is full. Changes kept for the next sync: {report.unsent:,}."
    for name in report.left:
        yield f"{name!r} is not approved memory, but an agent can read it. With --adopt, sync removes it."


def _summary(report: Report) -> str:
    if report.memories is None:
        return (
            f"Awaiting review: {report.awaited:,}. Until then the folder is left as it is, and is not gated."
        )
    return f"Memories: {report.memories:,}. Proposed: {len(report.proposed):,}."
