import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import click

from memoryreview.cli.base import open_database, say
from memoryreview.lib.errors import Misconfigured, Refusal
from memoryreview.ops.web_server import Address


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

    from memoryreview.core.accounts.links import first_admin_link
    from memoryreview.ops import supervisor

    if demo:
        _offer_demo()
    link = None if only == "worker" else first_admin_link(settings.PUBLIC_URL)
    ready = (
        "The worker has started" if only == "worker" else f"memoryreview is ready at {settings.PUBLIC_URL}"
    )

    def announce() -> None:
        on_postgres = "postgresql" in settings.DATABASES["default"]["ENGINE"]
        say(f"{ready}, with its data in {'PostgreSQL' if on_postgres else settings.HOME}")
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
    if not os.environ.get("MEMORYREVIEW_EMBEDDINGS", "").strip():
        if os.environ.get("MEMORYREVIEW_EMBEDDINGS_URL"):
            raise Misconfigured(
                "MEMORYREVIEW_EMBEDDINGS_URL is set, so name its model in MEMORYREVIEW_EMBEDDINGS."
            )
        return
    from memoryreview.lib.llm import ModelError, embeddings

    say("Getting the embedding model ready, for hybrid recall.")
    # In a process that ends, as this one has no use for the model's memory.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            pool.submit(embeddings.check).result()
        except ModelError as error:
            raise click.ClickException(str(error)) from error
