"""Keeps a family as a memory folder. It is only a client: it opens no database and no data folder."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memoryreview.lib.errors import Refusal

if TYPE_CHECKING:
    from memoryreview.client.sync.syncing import Report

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
    "--subject", metavar="NAME", callback=_not_blank, help="Add this subject's memory, and propose for them."
)
@click.option("--watch", is_flag=True, help="Sync every few seconds, until interrupted.")
@click.option(
    "--adopt", is_flag=True, help="Back the folder up, propose its contents, and take it over once reviewed."
)
@click.option(
    "--url", envvar="MEMORYREVIEW_URL", default="http://127.0.0.1:8000", show_default=True, show_envvar=True
)
def sync(folder: Path, family: str, subject: str | None, watch: bool, adopt: bool, url: str) -> None:
    """Write approved memory as a MEMORY.md folder.

    What an agent changed there is proposed, and the approved text is put back. Set MEMORYREVIEW_TOKEN to an
    agent's token. A folder is only as gated as its last sync.
    """
    from memoryreview.client import Client, Error, Unavailable
    from memoryreview.client.sync import syncing

    try:
        with Client(url) as client:
            once = partial(syncing.sync, client, folder, family, subject=subject, adopt=adopt)
            if watch:
                with suppress(KeyboardInterrupt):
                    _watch(once)
            else:
                _sync_once(once)
    except Unavailable as error:
        raise click.ClickException(_down(error)) from error
    except (Error, Refusal, OSError) as error:
        raise click.ClickException(str(error)) from error


def _sync_once(once: Callable[[], "Report"]) -> None:
    report = once()
    _tell(report)
    if report.refused:
        sys.exit(1)


def _watch(once: Callable[[], "Report"]) -> None:
    """Says each thing once, and outlasts a server that is down or another sync."""
    from memoryreview.client import Unavailable
    from memoryreview.client.sync.disk import Busy

    last = None
    while True:
        try:
            report = once()
        except (Unavailable, Busy) as error:
            state = f"{_down(error)} Trying again."
            if state != last:
                click.echo(state, err=True)
        else:
            state = _summary(report)
            if state != last or report.changed or report.proposed or report.refused:
                _tell(report)
        last = state
        time.sleep(POLL_SECONDS)


def _down(error: Exception) -> str:
    return f"{str(error).rstrip('.')}. The folder is as it was, and may be out of date."


def _tell(report: "Report") -> None:
    for line in _news(report):
        click.echo(line, err=True)
    click.echo(_summary(report))


def _news(report: "Report") -> Iterator[str]:
    """File names are quoted, as an agent chose them."""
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


def _summary(report: "Report") -> str:
    if report.memories is None:
        return (
            f"Awaiting review: {report.awaited:,}. Until then the folder is left as it is, and is not gated."
        )
    return f"Memories: {report.memories:,}. Proposed: {len(report.proposed):,}."
