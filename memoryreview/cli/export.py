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
    "form",
    type=click.Choice(["native", "folder", "markdown"]),
    default="native",
    show_default=True,
)
@click.option("--family", "families", multiple=True, help="Only this family. May be repeated.")
@click.option("--subject", help="With a folder: also this subject's memories.")
@project_option
def export(
    path: Path | None,
    output: Path | None,
    what: str,
    form: str,
    families: tuple[str, ...],
    subject: str | None,
    project: str | None,
) -> None:
    """Write a project's memory or episodes to PATH, or to standard output."""
    path = path or output
    if form != "native" and what != "memory":
        raise click.UsageError("Episodes and cases can be written only as the native file.")
    if form == "folder" and (path is None or len(families) != 1):
        raise click.UsageError("A folder needs a PATH and exactly one --family.")
    if subject and form != "folder":
        raise click.UsageError("--subject goes with --format folder.")
    open_database()
    from memoryreview.core.audit.queries import snapshot

    with snapshot():
        source = _export(project, families)
        if path and form == "folder":
            _write_folder(source.folder(subject), path)
        else:
            _write(source.native(what) if form == "native" else source.markdown(), path)
    counts = [f"{count:,} {_PLURALS[kind][count != 1]}" for kind, count in source.counts.items()]
    say(f"Exported {', '.join(counts) or 'nothing'}.")


_PLURALS = {
    "episode": ("episode", "episodes"),
    "case": ("case", "cases"),
    "memory": ("memory", "memories"),
    "proposal": ("memory", "memories"),
    "unsourced": ("left out for lack of a source",) * 2,
}


def _export(name: str | None, families: tuple[str, ...]) -> "Export":
    from memoryreview.core.access import Actor
    from memoryreview.core.accounts.projects import DEFAULT
    from memoryreview.ingest.export import Export
    from memoryreview.lib.text.cleaning import clean_name
    from memoryreview.models import Project

    if (project := Project.objects.filter(name=clean_name(name or DEFAULT)).first()) is None:
        raise NotFound(f"There is no project named {name or DEFAULT!r}.")
    return Export(Actor.system(project, "export"), [clean_name(family) for family in families])


def _write(chunks: Iterable[bytes], path: Path | None) -> None:
    """A file appears whole or not at all."""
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
