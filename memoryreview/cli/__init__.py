"""The `memoryreview` command. Django is loaded only inside a command, so that --help needs no database."""

import gc
from functools import partial

import click

from memoryreview.cli import accounts, backup, bisect, demo, export, import_files, learn, serve
from memoryreview.cli.base import PlainErrors
from memoryreview.client.cli import COMMANDS


@click.group(cls=PlainErrors, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="memoryreview")
@click.option("--project", metavar="NAME", help="The project to work in. It may also follow the subcommand.")
def main(project: str | None) -> None:
    """Code review for agent memory."""
    # Loading Django allocates many objects and frees few, so frequent collections only slow the start.
    gc.set_threshold(20_000)
    click.get_current_context().obj = partial(accounts.token_for_init, project)


for command in (
    serve.serve,
    demo.demo,
    accounts.user,
    accounts.token,
    import_files.import_files,
    export.export,
    backup.verify,
    backup.backup,
    backup.restore,
    serve.mcp,
    bisect.bisect,
    learn.learn,
    learn.consolidate,
    *COMMANDS,
):
    main.add_command(command)
