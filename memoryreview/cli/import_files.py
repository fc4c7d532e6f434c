"""The `import` command."""

import gc
import os
import shlex
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click
from rich.markup import escape
from rich.progress import Progress

from memoryreview.cli.base import open_database, operator, plain_errors, progress_bars, project_option, say
from memoryreview.client.import_report import count, print_summary
from memoryreview.ingest.formats import FORMATS
from memoryreview.ingest.reader import FileReader
from memoryreview.ingest.source import ImportSource, Options
from memoryreview.ingest.staging import Stage
from memoryreview.ingest.text_files import known_encoding
from memoryreview.lib import environment
from memoryreview.lib.errors import Refusal
from memoryreview.schemas.episodes import TaskFamilyName

if TYPE_CHECKING:
    from memoryreview.ingest.import_records import Summary

_FILES_LISTED = 20


def _valid_family(context: click.Context, parameter: click.Parameter, family: str | None) -> str | None:
    """Validate the name here, so that a bad one is reported once and not for every record."""
    try:
        return None if family is None else TaskFamilyName.read({"family": family}).family
    except Refusal as refusal:
        raise click.BadParameter(refusal.message) from refusal


def _valid_encoding(context: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    try:
        return name and known_encoding(name)
    except Refusal as refusal:
        raise click.BadParameter(refusal.message) from refusal


def _parse_columns(
    context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("Write it as FIELD=HEADER, such as task=Question.")
    return {name.strip().lower(): header for name, _, header in (pair.partition("=") for pair in pairs)}


@click.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option("--family", callback=_valid_family, help="The family for records that name none.")
@click.option("--family-from", metavar="FIELD", help="Read each record's family from this field.")
@click.option(
    "--format",
    "format_name",
    type=click.Choice(sorted(FORMATS)),
    metavar="NAME",
    help=f"The files' format, instead of detecting it: {', '.join(FORMATS)}.",
)
@click.option(
    "--column",
    "columns",
    multiple=True,
    callback=_parse_columns,
    metavar="FIELD=HEADER",
    help="Read a field from this column of a table. Repeatable.",
)
@click.option(
    "--date-order",
    type=click.Choice(["dmy", "mdy"]),
    help="Whether the day or the month comes first in a date such as 01/02/2026.",
)
@click.option(
    "--encoding",
    callback=_valid_encoding,
    help="The files' text encoding, such as cp1250, if it cannot be detected.",
)
@click.option("--subject", help="The end user that a memory store is about, if it does not name one.")
@click.option("--whole", is_flag=True, help="A memory store's copy has every entry, so retire what it lacks.")
@click.option("--dry-run", is_flag=True, help="Check the files and count their records, but save nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@project_option
def import_files(
    paths: tuple[Path, ...],
    format_name: str | None,
    dry_run: bool,
    as_json: bool,
    project: str | None,
    **options: Any,
) -> None:
    """Import traces, cases and memory stores from files, folders or zips.

    Each file's format is detected. If any record is invalid, nothing is imported. Running the same import
    again adds no duplicates.
    """
    if os.environ.get("MEMORYREVIEW_TOKEN") and not environment.has_data():
        raise click.ClickException(
            "This machine has no data folder, and MEMORYREVIEW_TOKEN is for a server elsewhere. To send the "
            "files there, use `memoryreview upload`. To start a data folder here, set MEMORYREVIEW_HOME."
        )
    open_database()
    from memoryreview.core.accounts.projects import DEFAULT
    from memoryreview.ingest import import_records

    # Collect garbage less often: each batch creates many small objects, and scanning them is slow.
    gc.set_threshold(100_000)
    checker = import_records.actor_for_check(DEFAULT if project is None else project)
    with closing(Stage()) as stage, progress_bars() as bars, tempfile.TemporaryDirectory() as scratch:
        reader = FileReader(
            Options(**options), Path(scratch), FORMATS.get(format_name or ""), watch=_file_progress(bars)
        )
        summary = import_records.check(
            reader.records_of((path, None) for path in paths), stage, actor=checker
        )
        if not summary.errors and not dry_run:
            summary = replace(_save(stage, project, bars), left_out=summary.left_out, notes=summary.notes)
    _report_files(reader)
    printed = {name: value for name, value in asdict(summary).items() if name != "episode_families"}
    print_summary(printed, dry_run=dry_run, as_json=as_json)
    if summary.errors:
        sys.exit(1)
    if summary.proposals and not dry_run:
        adopt = (
            " To adopt a memory store in one step, open it from the Import page." if summary.stores else ""
        )
        say(f"The proposals wait in the queue.{adopt}")
    if summary.episode_families and not dry_run:
        say("Next, see what keeps going wrong and draft lessons:")
        in_project = ["--project", project] if project else []
        for family in summary.episode_families:
            say(f"  memoryreview learn {shlex.join([family, *in_project])}")
        say("To test the lessons by replay, turn that on first, on the family's page.")


def _file_progress(bars: Progress) -> Callable[[ImportSource], Callable[[IO[bytes]], IO[bytes]]]:
    """Return a hook that shows each file's progress. They share one bar, as a folder may hold thousands."""
    bar = bars.add_task("Checking", total=None)

    def watch(source: ImportSource) -> Callable[[IO[bytes]], IO[bytes]]:
        size = max(source.path.stat().st_size, 1)
        bars.reset(bar, total=size, description=escape(f"Checking {Path(source.name).name}"))
        return lambda file: bars.wrap_file(file, task_id=bar)  # type: ignore[arg-type]

    return watch


def _save(stage: Stage, project: str | None, bars: Progress) -> "Summary":
    from memoryreview.ingest import import_records

    summary = import_records.Summary()
    advance = partial(bars.advance, bars.add_task("Saving", total=stage.size))
    try:
        with plain_errors():
            import_records.commit(
                stage, summary, actor=operator(project, import_records.ACTOR), advance=advance
            )
    except click.ClickException as error:
        summary.errors.append(error.message)
    except KeyboardInterrupt:
        summary.errors.append("Interrupted.")
    if summary.errors:
        summary.errors[-1] += " Run the same command again to save the rest."
    return summary


def _report_files(reader: FileReader) -> None:
    for title, number in Counter(title for _, title in reader.files_read).items():
        say(f"Read {count(number, 'file')} as {title}.")
    for name, why in reader.files_ignored[:_FILES_LISTED]:
        say(f"Ignored {name}: {why}.")
    if (more := len(reader.files_ignored) - _FILES_LISTED) > 0:
        say(f"Ignored {more:,} more.")
