"""The `feedback` command."""

from pathlib import Path
from typing import Any

import click

from . import calls
from .command_line import connect, plain_errors
from .hooks.connection import find_connection
from .hooks.spool import Spool


@click.command()
@click.option(
    "--session", metavar="ID", help="The session. Its last episode gets this, as do any with no outcome."
)
@click.option("--episode", metavar="ID", help="One episode, in place of a session.")
@click.option("--outcome", type=click.Choice(["success", "failure", "unknown"]), help="How it went.")
@click.option("--score", type=float, help="A score, such as 0.8.")
@click.option("--evidence", help="What the outcome rests on, such as the address of a CI run.")
@click.option("--feedback", help="What the agent should have done. Lessons are drawn from this.")
def feedback(session: str | None, episode: str | None, **given: Any) -> None:
    """Tell the server how a session went, such as from CI or a judge."""
    fields = {name: value for name, value in given.items() if value is not None}
    if (session is None) == (episode is None):
        raise click.UsageError("Give either --session or --episode.")
    if fields.keys() <= {"evidence"}:
        raise click.UsageError("Give --outcome, --score or --feedback.")
    if "outcome" in fields:
        fields.setdefault("evidence", "Reported with the feedback command.")
    with plain_errors(), connect() as client:
        if saved := find_connection(Path.cwd(), None):
            Spool(saved).send(seconds=60)
        if episode is None:
            ids = client._send(calls.Call("POST", "feedback", fields | {"session": session}, _ids))
        else:
            ids = [client._send(calls.feedback(episode, fields)).id]
    click.echo(f"Saved for {', '.join(ids)}.")


def _ids(answer: Any) -> list[str]:
    return [each["id"] for each in answer["items"]]
