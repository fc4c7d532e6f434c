"""The `init` and `hook` commands."""

import os
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from ..calls import Call
from ..clients import Client
from ..command_line import plain_errors
from ..defaults import DEFAULT_URL
from ..errors import Error
from . import connection, home
from .connection import Connection
from .run import run_hook
from .settings_file import LAUNCHER, SettingsFile
from .spool import Spool
from .tools import TOOLS

# Given a family, returns a new token from a server on this machine, or None if there is none.
TokenMaker = Callable[[str], str | None]

_tool = click.Choice(list(TOOLS))


@click.command()
@click.argument("tool", type=_tool)
@click.option("--family", help="The family to recall from and record in.  [default: the repository's name]")
@click.option("--remove", is_flag=True, help="Take the hooks out again.")
@click.pass_obj
def init(make_token: TokenMaker | None, tool: str, family: str | None, remove: bool) -> None:
    """Connect the coding agent in this repository, through its hooks.

    It reads MEMORYREVIEW_URL and MEMORYREVIEW_TOKEN, and saves them outside the repository. Run it again to
    check the connection.
    """
    here = Path.cwd()
    root = next(
        (each for each in (here, *here.parents) if (each / ".git").exists() and each != Path.home()), here
    )
    with plain_errors():
        if root == Path.home():
            raise Error("Run this in a repository. In your home folder, it would record every project.")
        settings = SettingsFile(root, tool)
        if remove:
            _remove(settings, root)
            return
        found = _connection(root, family or _known_family(root, settings) or root.name, make_token)
        token, memories = _check(found)
        connection.save(found)
        _write_launcher()
        settings.add(found.family)
        _report(settings, found, token, memories)


@click.command()
@click.argument("tool", type=_tool, default="claude-code")
@click.option("--family", help="The family to recall from and record in.")
def hook(tool: str, family: str | None) -> None:
    """Handle one event of a coding agent, given as JSON on standard input. `init` sets this up."""
    run_hook([tool, "--family", family] if family else [tool])


def _known_family(root: Path, settings: SettingsFile) -> str | None:
    """Return the family that this repository has, for this tool or else for another."""
    families = [settings.family]
    for tool in TOOLS:
        with suppress(Error):
            families.append(SettingsFile(root, tool).family)
    return next(filter(None, families), None)


def _connection(root: Path, family: str, make_token: TokenMaker | None) -> Connection:
    found, url = connection.find_connection(root, family), os.environ.get("MEMORYREVIEW_URL", "").rstrip("/")
    if found:
        return found._replace(folder=str(root), family=family, url=url or found.url)
    if token := make_token and make_token(family):
        return Connection(str(root), family, url or DEFAULT_URL, token)
    raise Error(
        "Set MEMORYREVIEW_URL and MEMORYREVIEW_TOKEN first. Get them from Settings › Connect an agent."
    )


def _check(found: Connection) -> tuple[dict[str, Any], int]:
    """Return what the server says of the token, and the number of memories."""
    with Client(found.url, found.token) as client:
        token = client._send(Call("GET", "token", {}, dict))
        if token["role"] != "agent":
            raise Error(
                f"This token has the role {token['role']}. Use an agent's, which can never approve: "
                "the agent can read the token that is saved."
            )
        recall = client.recall(found.family)
        return token, len(recall.memories) + recall.omitted


def _write_launcher() -> None:
    # -P keeps the repository's own modules from being imported in place of ours.
    path = home.folder() / LAUNCHER
    path.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m {__package__} "$@"\n')
    path.chmod(0o700)


def _report(settings: SettingsFile, found: Connection, token: dict[str, Any], memories: int) -> None:
    spool = Spool(found)
    waited = len(spool.waiting())
    spool.send(seconds=60)
    click.echo(f"The hooks are in {settings.tool.settings_file}. It holds no token, so you can commit it.")
    click.echo(f"Connected to {found.url}: project {token['project']}, family {found.family}.")
    if waited:
        click.echo(f"Transcripts that were waiting: {waited}. Still unsent: {len(spool.waiting())}.")
    click.echo(f"\n{settings.tool.next_step}")
    approved = f"{memories} so far" if memories else "none yet"
    click.echo(
        f"Each request gets the approved memory ({approved}), and is recorded with credentials masked."
    )
    click.echo("Watch the first one arrive, and draft lessons once mistakes repeat:")
    click.echo(f"  {found.url}/p/{quote(token['project'], safe='')}/settings/connect")


def _remove(settings: SettingsFile, root: Path) -> None:
    if settings.family is None:
        click.echo(f"There are no hooks of memoryreview in {settings.tool.settings_file}.")
        return
    settings.remove()
    click.echo(f"Removed the hooks from {settings.tool.settings_file}.")
    if _known_family(root, settings) is None:
        connection.forget(root)
