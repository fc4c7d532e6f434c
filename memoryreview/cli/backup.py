"""The `verify`, `backup` and `restore` commands."""

import json
import sys
from functools import partial
from pathlib import Path

import click
from django.template.defaultfilters import pluralize
from pydantic import Field
from rich.markup import escape

from memoryreview.cli.base import open_database, progress_bars, project_option, say
from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.lib.text.cleaning import parse_json
from memoryreview.schemas.base import Input


class CheckpointFile(Input):
    project: str
    seq: int = Field(ge=0)
    hash: str
    at: str | None = None


@click.command()
@click.option(
    "--checkpoint",
    "path",
    type=click.Path(path_type=Path, readable=False),
    help="A saved checkpoint. It is needed to detect a log that was truncated or entirely rewritten.",
)
@project_option
def verify(path: Path | None, project: str | None) -> None:
    """Check the audit log's hash chain, and the tables against the log.

    With no --project, it checks every project. It exits 1 if a check fails.
    """
    saved = _read_checkpoint(path) if path else None
    if saved and project not in (None, saved.project):
        raise Invalid(f"The checkpoint is for the project {saved.project!r}, not {project!r}.")
    open_database()
    from memoryreview.core.accounts.projects import get_project
    from memoryreview.core.audit import verify as audit
    from memoryreview.models import Project

    name = saved.project if saved else project
    checkpoint = audit.Checkpoint(saved.seq, saved.hash) if saved else None
    reports = {}
    with progress_bars() as bars:
        for each in Project.objects.order_by("name") if name is None else [get_project(name)]:
            bar = bars.add_task(escape(f"Verifying {each.name}"), total=each.head.seq)
            reports[each.name] = audit.verify(each, checkpoint, advance=partial(bars.advance, bar))
    for name, report in reports.items():
        events = f"{report.events:,} event{pluralize(report.events)}"
        success = f"OK. {events}, and the tables agree with {pluralize(report.events, 'it,them')}."
        click.echo(f"{name}: FAILED. {report.fault}" if report.fault else f"{name}: {success}")
    if not reports:
        click.echo("OK. There is no project yet.")
    sys.exit(1 if any(report.fault for report in reports.values()) else 0)


def _read_checkpoint(path: Path) -> CheckpointFile:
    try:
        data = path.read_bytes()
        return CheckpointFile.read(parse_json(data.decode(json.detect_encoding(data), "replace")))
    except OSError as error:
        raise Invalid(f"{path} cannot be read: {error.strerror}.") from error
    except Refusal as error:
        raise Invalid(f"{path} is not a checkpoint from GET /api/v1/audit/checkpoint. {error}") from error


@click.command()
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False))
def backup(file: Path) -> None:
    """Back up every project to FILE. The server may keep running."""
    open_database()
    from memoryreview.ops import archive

    if not file.parent.is_dir():
        raise Invalid(f"There is no folder {file.parent}.")
    if file.is_file() and file.stat().st_size == 0:
        # An empty file, such as mktemp creates, is safe to replace.
        file.unlink()
    if file.exists() and not (file.is_file() and archive.is_backup(file)):
        raise Invalid(f"{file} exists and is no backup, so it was left alone.")
    say(f"Wrote {archive.write(file.resolve()):,} rows to {file}.")


@click.command()
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.pass_context
def restore(context: click.Context, file: Path) -> None:
    """Restore the backup in FILE, and verify it.

    The database must be empty. It may be SQLite or PostgreSQL, whichever the backup came from.
    """
    open_database()
    from memoryreview.ops import archive

    say(f"Restored {archive.restore(file):,} rows.")
    context.invoke(verify)
