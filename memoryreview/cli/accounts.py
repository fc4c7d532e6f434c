"""The `user` and `token` commands."""

import click

from memoryreview.cli.base import open_database, operator_transaction, project_option, say
from memoryreview.lib import environment
from memoryreview.lib.text.cleaning import clean_name
from memoryreview.schemas.accounts import MemberIn, TokenIn
from memoryreview.vocabulary import PERSON_ROLES, Role


@click.group()
def user() -> None:
    """Add members, and print their sign-in links."""


@user.command()
@click.argument("name")
@click.option(
    "--role",
    required=True,
    type=click.Choice([str(role) for role in PERSON_ROLES]),
    help="The member's role in the project.",
)
@project_option
def add(name: str, role: str, project: str | None) -> None:
    """Add the user NAME to a project, or change their role."""
    data = MemberIn.read({"name": name, "role": role})
    open_database()
    from memoryreview.core.accounts import links
    from memoryreview.core.accounts.members import set_member

    had_link = links.has_link(data.name)
    with operator_transaction(project) as actor:
        member = set_member(data, actor=actor)
    if had_link and not links.has_link(data.name):
        say(links.REVOKED.format(name=data.name))
    click.echo(f"{member.user.username} has the role {role} in {actor.project.name}.")
    say(f"For a sign-in link, run: memoryreview user link {member.user.username}")


@user.command()
@click.argument("name")
@project_option
def link(name: str, project: str | None) -> None:
    """Print a single-use sign-in link for the user NAME.

    The link starts with MEMORYREVIEW_URL, and gives access to all of the user's projects.
    """
    open_database()
    from memoryreview.core.accounts.links import operator_link

    click.echo(operator_link(clean_name(name)))


@click.group()
def token() -> None:
    """Create API tokens."""


@token.command()
@click.option(
    "--role",
    required=True,
    type=click.Choice([str(role) for role in Role]),
    help="The token's role, which decides what it may do.",
)
@click.option("--user", metavar="NAME", help="The owner of a viewer, reviewer or admin token.")
@click.option(
    "--family", "families", metavar="NAME", multiple=True, help="Limit the token to this family. Repeatable."
)
@click.option("--name", help="The token's name in the review queue and the audit log.")
@project_option
def create(
    role: str, user: str | None, families: tuple[str, ...], name: str | None, project: str | None
) -> None:
    """Create a token and print it. It cannot be shown again."""
    if (role in PERSON_ROLES) != (user is not None):
        raise click.UsageError(f"The role {role} {'takes no' if user is not None else 'needs'} --user.")
    data = TokenIn.read({"role": role, "user": user, "families": list(families), "name": name})
    open_database()
    from memoryreview.core.accounts.tokens import create_token

    with operator_transaction(project) as actor:
        _, secret = create_token(data, actor=actor)
    click.echo(secret)


def token_for_init(project: str | None, family: str) -> str | None:
    """Create an agent's token if this machine has a server's data, which saves `init` a step."""
    if not environment.has_data():
        return None
    data = TokenIn.read({"role": Role.AGENT, "families": [family]})
    open_database()
    from memoryreview.core.accounts.tokens import create_token

    with operator_transaction(project) as actor:
        token, secret = create_token(data, actor=actor)
    say(f"Created the token {token.name}, which can record and recall in the family {family}.")
    return secret
