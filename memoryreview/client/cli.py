"""The `memoryreview-client` command. `memoryreview` has the same subcommands."""

import click

from .replay_worker import replay_worker
from .sync.command import sync


@click.group(commands=[replay_worker, sync], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="memoryreview-client")
def main() -> None:
    """Connect an agent to a running memoryreview server."""
