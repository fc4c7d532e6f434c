import os

import click

from memoryreview.cli.base import open_database, say
from memoryreview.errors import Refusal
from memoryreview.ops.address import Address


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8000, show_default=True, type=click.IntRange(1, 65535))
@click.option("--workers", default=1, show_default=True, type=click.IntRange(1), help="Web processes.")
@click.option("--demo", is_flag=True, help="Load the demo into its own project, unless it was once removed.")
@click.option("--only", type=click.Choice(["web", "worker"]), help="Run one half, and the other elsewhere.")
def serve(host: str, port: int, workers: int, demo: bool, only: str | None) -> None:
    """Run the web server and the background worker."""
    address = Address(host, port)
    if only != "worker":
        # First of all: a second `serve` must not migrate under the first, or replace its link.
        address.claim()
    if not os.environ.get("MEMORYREVIEW_URL"):
        os.environ["MEMORYREVIEW_URL"] = address.url
        if address.everywhere:
            os.environ.setdefault("MEMORYREVIEW_ALLOWED_HOSTS", "*")
            say("Set MEMORYREVIEW_URL to the address that people use: sign-in links are built on it.")
    _check_embeddings()
    open_database()
    from django.conf import settings

    from memoryreview.accounts.links import first_admin_link
    from memoryreview.ops import supervisor

    if demo:
        _offer_demo()
    link = None if only == "worker" else first_admin_link(settings.PUBLIC_URL)
    ready = (
        "The worker has started" if only == "worker" else f"memoryreview is ready at {settings.PUBLIC_URL}"
    )

    def announce() -> None:
        say(f"{ready}, with its data in {settings.HOME}")
        if link:
            click.echo(f"Open this link to sign in as the first admin. It works once.\n\n    {link}\n")
        say("Press Ctrl-C to stop.")

    supervisor.serve(address, workers, only=only, when_ready=announce)


def _offer_demo() -> None:
    from memoryreview.demo import offer_demo

    try:
        project = offer_demo()
    except Refusal as refusal:
        # The user's own projects matter more than the demo, so the server starts anyway.
        say(f"The demo was not loaded. {refusal}")
        return
    if project:
        say(f"Added the demo, as the project {project.name}. To remove it, run: memoryreview demo remove")


def _check_embeddings() -> None:
    """Here, so that a mistake stops the start, and a local model is downloaded only once."""
    from memoryreview.llm import ModelError, embeddings

    try:
        if model := embeddings.configured():
            model.load()
    except ModelError as error:
        raise click.ClickException(str(error)) from error
