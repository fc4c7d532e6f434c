from pathlib import Path

import click

from memoryreview.cli.base import open_database, say
from memoryreview.cli.verify import verify
from memoryreview.lib.errors import Invalid


@click.command()
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False))
def backup(file: Path) -> None:
    """Write every project to FILE. The server may keep running."""
    open_database()
    from memoryreview.ops import archive

    if not file.parent.is_dir():
        raise Invalid(f"There is no folder {file.parent}.")
    if file.is_file() and file.stat().st_size == 0:
        # As mktemp leaves it.
        file.unlink()
    if file.exists() and not (file.is_file() and archive.is_backup(file)):
        raise Invalid(f"{file} exists and is no backup, so it was left alone.")
    say(f"Wrote {archive.write(file.resolve()):,} rows to {file}.")


@click.command()
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.pass_context
def restore(context: click.Context, file: Path) -> None:
    """Load a backup into an empty database of either kind, and verify it."""
    open_database()
    from memoryreview.ops import archive

    say(f"Restored {archive.restore(file):,} rows.")
    context.invoke(verify)
