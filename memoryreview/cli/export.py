"""The `export` command."""

import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memoryreview.cli.base import open_database, project_option, say
from memoryreview.lib.errors import Invalid, NotFound

if TYPE_CHECKING:
    from memoryreview.ingest.export import Export


@click.command()
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.option("--output", "-o", type=click.Path(path_type=Path), help="The same as PATH.")
@click.option(
    "--what",
    type=click.Choice(["memory", "episodes", "all"]),
    default="memory",
    show_default=True,
    help="Approved memory with its sources, episodes and cases, or both.",
)
@click.option(
    "--format",
    "format_name",
    type=click.Choice(["native", "folder", "markdown"]),
    default="native",
    show_default=True,
    help="A file that `import` reads back, a MEMORY.md folder, or one Markdown document.",
)
@click.option("--family", "families", metavar="NAME", multiple=True, help="Only this family. Repeatable.")
@click.option("--subject", help="With --format folder, include this end user's memories.")
@project_option
def export(
    path: Path | None,
    output: Path | None,
    what: str,
    format_name: str,
    families: tuple[str, ...],
    subject: str | None,
    project: str | None,
) -> None:
    """Write a project's memory or episodes to PATH, or to standard output."""
    path = path or output
    if format_name != "native" and what != "memory":
        raise click.UsageError("Episodes and cases can be written only as the native file.")
    if format_name == "folder" and (path is None or len(families) != 1):
        raise click.UsageError("A folder needs a PATH and exactly one --family.")
    if subject and format_name != "folder":
        raise click.UsageError("--subject goes with --format folder.")
    open_database()
    from memoryreview.core.audit.queries import snapshot

    with snapshot():
        source = _open_export(project, families)
        if path and format_name == "folder":
            _write_folder(source.folder(subject), path)
        else:
            _write(source.native(what) if format_name == "native" else source.markdown(), path)
    counts = [f"{count:,} {_PLURALS[kind][count != 1]}" for kind, count in source.counts.items()]
    say(f"Exported {', '.join(counts) or 'nothing'}.")


_PLURALS = {
    "episode": ("episode", "episodes"),
    "case": ("case", "cases"),
    "memory": ("memory", "memories"),
    "proposal": ("memory", "memories"),
    "unsourced": ("left out for lack of a source",) * 2,
}


def _open_export(name: str | None, families: tuple[str, ...]) -> "Export":
    from memoryreview.core.access import Actor
    from memoryreview.core.accounts.projects import DEFAULT
    from memoryreview.ingest.export import Export
    from memoryreview.lib.text.cleaning import clean_name
    from memoryreview.models import Project

    if (project := Project.objects.filter(name=clean_name(name or DEFAULT)).first()) is None:
        raise NotFound(f"There is no project named {name or DEFAULT!r}.")
    return Export(Actor.system(project, "export"), [clean_name(family) for family in families])


def _write(chunks: Iterable[bytes], path: Path | None) -> None:
    """Write to standard output or a file. A regular file is replaced atomically."""
    if path is None or str(path) == "-":
        sys.stdout.buffer.writelines(chunks)
        return
    if path.exists() and not path.is_file():
        # A pipe or a device, which must not be replaced.
        with path.open("wb") as file:
            file.writelines(chunks)
        return
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        with (draft := Path(scratch) / "export").open("wb") as file:
            file.writelines(chunks)
        draft.replace(path)


def _write_folder(files: dict[str, str], folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise Invalid(f"{folder} is not empty. To keep a folder up to date, use memoryreview sync.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
