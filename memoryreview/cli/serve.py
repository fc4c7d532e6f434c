"""The `serve` and `mcp` commands."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import click
from httpx2 import InvalidURL

from memoryreview.cli.base import open_database, say
from memoryreview.client import Error
from memoryreview.client.defaults import DEFAULT_URL
from memoryreview.lib.errors import Misconfigured, Refusal
from memoryreview.ops.web_server import Address

_EMBEDDINGS = "Xenova/all-MiniLM-L6-v2"


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", default=8000, show_default=True, type=click.IntRange(1, 65535), help="The port to listen on."
)
@click.option(
    "--workers", default=1, show_default=True, type=click.IntRange(1), help="The number of web processes."
)
@click.option(
    "--demo", is_flag=True, help="Load the demo into its own project, unless it was removed before."
)
@click.option(
    "--only", type=click.Choice(["web", "worker"]), help="Run only the web server, or only the worker."
)
@click.option(
    "--hybrid",
    is_flag=True,
    help=f"Rank recall by meaning too, with {_EMBEDDINGS} unless MEMORYREVIEW_EMBEDDINGS names a model.",
)
def serve(host: str, port: int, workers: int, demo: bool, only: str | None, hybrid: bool) -> None:
    """Run the web server and the background worker."""
    address = Address(host, port)
    if only != "worker":
        # Do this first: a second `serve` must not migrate the first's database, or replace its sign-in link.
        address.claim()
    if not os.environ.get("MEMORYREVIEW_URL"):
        os.environ["MEMORYREVIEW_URL"] = address.url
        if address.everywhere:
            os.environ.setdefault("MEMORYREVIEW_ALLOWED_HOSTS", "*")
            say("Set MEMORYREVIEW_URL to the address that people use: sign-in links are built on it.")
    _check_embeddings(hybrid)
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


def _check_embeddings(hybrid: bool) -> None:
    """Load the embedding model now, so that a bad setting stops startup and any download happens once."""
    if not os.environ.get("MEMORYREVIEW_EMBEDDINGS", "").strip():
        if os.environ.get("MEMORYREVIEW_EMBEDDINGS_URL"):
            raise Misconfigured(
                "MEMORYREVIEW_EMBEDDINGS_URL is set, so name its model in MEMORYREVIEW_EMBEDDINGS."
            )
        if not hybrid:
            return
        os.environ["MEMORYREVIEW_EMBEDDINGS"] = _EMBEDDINGS
    from memoryreview.lib.llm import ModelError, embeddings

    say("Getting the embedding model ready, for hybrid recall.")
    # Use a child process, so that this one does not keep the model in memory.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            pool.submit(embeddings.check).result()
        except ModelError as error:
            raise click.ClickException(str(error)) from error


@click.command()
@click.option(
    "--url",
    envvar="MEMORYREVIEW_URL",
    default=DEFAULT_URL,
    show_default=True,
    show_envvar=True,
    help="The server's address.",
)
def mcp(url: str) -> None:
    """Serve MCP on standard input and output.

    An MCP host starts this command, which forwards each tool call to a running server. Set
    MEMORYREVIEW_TOKEN to an agent token.
    """
    from memoryreview.api.mcp import stdio

    try:
        stdio.serve(url, warn=say)
    except InvalidURL as error:
        raise click.ClickException(f"The server's URL, {url!r}, is not valid: {error}") from error
    except Error as error:
        raise click.ClickException(str(error)) from error
