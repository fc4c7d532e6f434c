"""The `memoryreview-client` command. `memoryreview` has the same subcommands."""

import click

from .feedback import feedback
from .hooks.commands import hook, init
from .replay_worker import replay_worker
from .sync.command import sync
from .upload import upload

COMMANDS = [init, hook, upload, feedback, sync, replay_worker]


@click.group(commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="memoryreview-client")
def main() -> None:
    """Connect an agent to a running memoryreview server."""
