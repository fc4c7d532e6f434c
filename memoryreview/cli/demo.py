"""The `demo` commands."""

import click

from memoryreview.cli.base import open_database, say


@click.group()
def demo() -> None:
    """Add or remove the demo project, a fictional support desk."""


@demo.command()
def add() -> None:
    """Load the demo. It needs no model, key or download."""
    open_database()
    from memoryreview.demo import add_demo, demo_project

    if project := demo_project():
        click.echo(f"The demo is already there, as the project {project.name}.")
        return
    click.echo(f"Added the demo, as the project {add_demo().name}.")
    say("To remove it, run: memoryreview demo remove")


@demo.command()
def remove() -> None:
    """Delete the demo's project, with anything that was added to it."""
    open_database()
    from memoryreview.demo import remove_demo

    click.echo("Removed the demo." if remove_demo() else "There is no demo to remove.")
