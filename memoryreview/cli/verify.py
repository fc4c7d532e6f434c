import json
import sys
from functools import partial
from pathlib import Path

import click
from django.template.defaultfilters import pluralize
from pydantic import Field
from rich.markup import escape

from memoryreview.cli.base import open_database, progress_bars, project_option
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
    help="A checkpoint kept elsewhere. Only this shows a log that was rewritten whole or cut short.",
)
@project_option
def verify(path: Path | None, project: str | None) -> None:
    """Check the audit chain, and the tables against it. With no --project, checks every project."""
    kept = _read_checkpoint(path) if path else None
    if kept and project not in (None, kept.project):
        raise Invalid(f"The checkpoint is for the project {kept.project!r}, not {project!r}.")
    open_database()
    from memoryreview.core.accounts.projects import get_project
    from memoryreview.core.audit import verify as audit
    from memoryreview.models import Project

    name = kept.project if kept else project
    checkpoint = audit.Checkpoint(kept.seq, kept.hash) if kept else None
    reports = {}
    with progress_bars() as bars:
        for each in Project.objects.order_by("name") if name is None else [get_project(name)]:
            bar = bars.add_task(escape(f"Verifying {each.name}"), total=each.head.seq)
            reports[each.name] = audit.verify(each, checkpoint, advance=partial(bars.advance, bar))
    for name, report in reports.items():
        events = f"{report.events:,} event{pluralize(report.events)}"
        sound = f"OK. {events}, and the tables agree with {pluralize(report.events, 'it,them')}."
        click.echo(f"{name}: FAILED. {report.fault}" if report.fault else f"{name}: {sound}")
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
