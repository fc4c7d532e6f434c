import click

from memoryreview.cli.base import open_database, operating, project_option, say
from memoryreview.lib.text.cleaning import clean_name
from memoryreview.schemas.accounts import MemberIn, TokenIn
from memoryreview.vocabulary import PERSON_ROLES, Role


@click.group()
def user() -> None:
    """Add members and let them sign in."""


@user.command()
@click.argument("name")
@click.option("--role", required=True, type=click.Choice([str(role) for role in PERSON_ROLES]))
@project_option
def add(name: str, role: str, project: str | None) -> None:
    """Add a member to a project, or change their role."""
    data = MemberIn.read({"name": name, "role": role})
    open_database()
    from memoryreview.core.accounts import links
    from memoryreview.core.accounts.members import set_member

    had_link = links.has_link(data.name)
    with operating(project) as actor:
        member = set_member(data, actor=actor)
    if had_link and not links.has_link(data.name):
        say(links.REVOKED.format(name=data.name))
    click.echo(f"{member.user.username} has the role {role} in {actor.project.name}.")
    say(f"For a sign-in link, run: memoryreview user link {member.user.username}")


@user.command()
@click.argument("name")
@project_option
def link(name: str, project: str | None) -> None:
    """Print a single-use sign-in link, built on MEMORYREVIEW_URL. It opens all the user's projects."""
    open_database()
    from memoryreview.core.accounts.links import operator_link

    click.echo(operator_link(clean_name(name)))


@click.group()
def token() -> None:
    """Create API tokens."""


@token.command()
@click.option("--role", required=True, type=click.Choice([str(role) for role in Role]))
@click.option("--user", metavar="NAME", help="The owner of a viewer, reviewer or admin token.")
@click.option("--family", "families", multiple=True, help="Limit the token to this family. Repeatable.")
@click.option("--name", help="What the queue and the log call it.")
@project_option
def create(
    role: str, user: str | None, families: tuple[str, ...], name: str | None, project: str | None
) -> None:
    """Print a new token, and nothing else. It cannot be shown again."""
    if (role in PERSON_ROLES) != (user is not None):
        raise click.UsageError(f"The role {role} {'takes no' if user is not None else 'needs'} --user.")
    data = TokenIn.read({"role": role, "user": user, "families": list(families), "name": name})
    open_database()
    from memoryreview.core.accounts.tokens import create_token

    with operating(project) as actor:
        _, secret = create_token(data, actor=actor)
    click.echo(secret)
