"""The `sync` command."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import click

from ..command_line import connect
from ..defaults import DEFAULT_URL
from ..errors import Error, Unavailable
from ..rule_files import RULE_FORMATS
from . import engine, markdown_file, rule_folder
from .disk import Busy
from .report import Report

POLL_SECONDS = 5.0
_MARKDOWN, _FOLDER = "markdown", "claude-memory"


def _not_blank(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    # An unset shell variable must not turn a subject's folder into a shared one.
    if value is not None and not value.strip():
        raise click.BadParameter("This cannot be empty.")
    return value


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--family", required=True, metavar="NAME", callback=_not_blank, help="The family to write.")
@click.option(
    "--format",
    type=click.Choice([_MARKDOWN, *RULE_FORMATS, _FOLDER]),
    help=f"What to write. The default is {_MARKDOWN} for a Markdown file, and otherwise {_FOLDER}.",
)
@click.option(
    "--check", is_flag=True, help="Change nothing, and exit 1 if PATH differs from approved memory."
)
@click.option(
    "--subject",
    metavar="NAME",
    callback=_not_blank,
    help="In a memory folder, include this end user's memory, and file proposals under them.",
)
@click.option("--watch", is_flag=True, help="Sync every few seconds, until interrupted.")
@click.option(
    "--adopt",
    is_flag=True,
    help="Take over imported originals that are now approved. A memory folder is backed up, proposed, "
    "and taken over once reviewed.",
)
@click.option(
    "--url",
    envvar="MEMORYREVIEW_URL",
    show_envvar=True,
    help=f"The server's address. The default is the one that init saved, or {DEFAULT_URL}.",
)
def sync(
    path: Path,
    family: str,
    format: str | None,
    check: bool,
    subject: str | None,
    watch: bool,
    adopt: bool,
    url: str | None,
) -> None:
    """Write a family's approved memory to PATH: a block in a file such as AGENTS.md, or a folder.

    Edits to what sync wrote are proposed for review, and then replaced with the approved text. An agent can
    read its own unreviewed edits until the next sync. Set MEMORYREVIEW_TOKEN to an agent token.
    """
    if check and watch:
        raise click.UsageError("--check runs once, so it cannot be used with --watch.")
    write = _writer(path, format, subject)
    try:
        with connect(url) as client:
            run_sync = partial(write, client, path, family, adopt=adopt, check=check)
            if check:
                _check(run_sync(), path)
            elif watch:
                with suppress(KeyboardInterrupt):
                    _watch(run_sync, path)
            else:
                _sync_once(run_sync)
    except Unavailable as error:
        raise click.ClickException(_outage_message(error, path)) from error
    except (Error, OSError) as error:
        raise click.ClickException(str(error)) from error


def _is_markdown(path: Path) -> bool:
    return path.suffix.lower() in markdown_file.SUFFIXES and not path.is_dir()


def _writer(path: Path, format: str | None, subject: str | None) -> Callable[..., Report]:
    if not format and path.name in ("skills", "rules") and not (path / "MEMORY.md").exists():
        click.echo(f"This writes a memory folder. For {path.name}, pass --format.", err=True)
    format = format or (_MARKDOWN if _is_markdown(path) else _FOLDER)
    if format == _MARKDOWN and path.is_dir():
        raise click.UsageError(f"{path} is a folder. Name a file in it, such as AGENTS.md.")
    if format != _MARKDOWN and path.is_file():
        raise click.UsageError(f"{path} is a file. Name a folder, or pass --format {_MARKDOWN}.")
    if format == _FOLDER:
        return partial(engine.sync, subject=subject)
    if subject:
        raise click.UsageError(
            "--subject is for a memory folder. One user's memory does not belong in shared files."
        )
    return (
        markdown_file.sync if format == _MARKDOWN else partial(rule_folder.sync, format=RULE_FORMATS[format])
    )


def _check(report: Report, path: Path) -> None:
    for note in report.notes:
        click.echo(note, err=True)
    for name, how in report.drift.items():
        click.echo(f"{name!r} {how}.")
    if report.drift:
        raise click.ClickException(f"{path} differs from approved memory. Run this again without --check.")
    click.echo(f"Memories: {report.memories:,}. Up to date.")
    _warn_if_empty(report)


def _sync_once(run_sync: Callable[[], Report]) -> None:
    report = run_sync()
    _print_report(report)
    _warn_if_empty(report)
    # A file that waits for room in the queue has not been brought up to date.
    if report.refused or report.held:
        sys.exit(1)


def _watch(run_sync: Callable[[], Report], path: Path) -> None:
    """Sync until interrupted. Retry after an outage or a held lock, and do not repeat messages."""
    last = None
    while True:
        try:
            report = run_sync()
        except (Unavailable, Busy) as error:
            state = f"{_outage_message(error, path)} Trying again."
            if state != last:
                click.echo(state, err=True)
        else:
            state = _summary(report)
            if state != last or report.changed or report.proposed or report.refused:
                _print_report(report)
        last = state
        time.sleep(POLL_SECONDS)


def _outage_message(error: Exception, path: Path) -> str:
    what = "file" if _is_markdown(path) else "folder"
    return f"{str(error).rstrip('.')}. The {what} is as it was, and may be out of date."


def _print_report(report: Report) -> None:
    for line in _details(report):
        click.echo(line, err=True)
    click.echo(_summary(report))


def _details(report: Report) -> Iterator[str]:
    """Yield a line for each thing that happened. File names are quoted, because an agent chose them."""
    if report.backup:
        yield f"Backed up to {report.backup}"
    for change, proposal in report.proposed:
        state = "" if proposal.state == "pending" else f", which is {proposal.state}"
        yield f"{change.name!r}: proposed {change.what} as {proposal.id}{state}."
    for change, reason, copy in report.refused:
        kept = f" It is saved as {str(copy)!r}." if copy else ""
        yield f"{change.name!r}: could not propose {change.what}. {reason}{kept}"
    if report.unsent:
        yield f"The review queue is full. Changes kept for the next sync: {report.unsent:,}."
    for name in report.held:
        yield f"{name!r} is left as it is until then."
    yield from report.notes
    for name in report.left:
        yield f"{name!r} is not approved memory, but an agent can read it. With --adopt, sync removes it."


def _summary(report: Report) -> str:
    if report.memories is None:
        return (
            f"Awaiting review: {report.awaited:,}. Until then the folder is left as it is, and is not gated."
        )
    return f"Memories: {report.memories:,}. Proposed: {len(report.proposed):,}."


def _warn_if_empty(report: Report) -> None:
    if report.memories == 0 and not report.proposed:
        click.echo("Nothing is approved in this family. If that is a surprise, check its name.", err=True)
