"""The `consolidate` command."""

import json
import sys
from time import sleep
from typing import TYPE_CHECKING, Any

import click

from memoryreview.cli.base import open_database, project_option, say
from memoryreview.schemas.consolidations import ConsolidationIn
from memoryreview.vocabulary import MODES, SCHEDULES, STRATEGY_NAMES

if TYPE_CHECKING:
    from memoryreview.core.access import Actor

POLL_SECONDS = 0.5


@click.command()
@click.argument("name", metavar="[FAMILY]", required=False)
@click.option("--family", metavar="NAME", help="The family, if it is not given as the argument.")
@click.option("--subject", help="Only this end user.  [default: each subject with new episodes]")
@click.option(
    "--strategy",
    type=click.Choice(STRATEGY_NAMES),
    help="How to draft memories from episodes.  [default: the family's]",
)
@click.option(
    "--mode",
    type=click.Choice(MODES),
    help="Whether the strategy may, must or must not write a lesson.  [default: the family's]",
)
@click.option(
    "--schedule",
    type=click.Choice(SCHEDULES),
    help="Read the episodes in one pass, or batch by batch.  [default: the family's]",
)
@click.option("--accept-cases", is_flag=True, help="Accept the held-out episodes as replay cases.")
@click.option("--json", "as_json", is_flag=True, help="Print the runs as JSON, in the API's format.")
@project_option
def consolidate(
    name: str | None, family: str | None, as_json: bool, project: str | None, **options: Any
) -> None:
    """Draft proposals from a family's episodes, with a model.

    It needs no server, and does not change the memory that is served.
    """
    if len({name, family} - {None}) != 1:
        raise click.UsageError("Name one family, as the argument or with --family.")
    data = ConsolidationIn.read({"family": name or family or "", **options})
    open_database()
    from django.core.serializers.json import DjangoJSONEncoder

    from memoryreview.core.access import Actor
    from memoryreview.core.accounts.projects import DEFAULT, get_project
    from memoryreview.learning import scheduling

    actor = Actor.system(get_project(DEFAULT if project is None else project), "cli")
    runs = scheduling.start_runs(data, actor=actor, here=True)
    if runs[0].mode == "force":
        say(scheduling.FORCE_WARNING)
    results = [_work(run.pk, actor) for run in runs]
    if as_json:
        click.echo(json.dumps({"items": results}, cls=DjangoJSONEncoder, indent=2))
    for run in [] if as_json else results:
        count = len(run["proposals"])
        click.echo(
            f"{run['id']}: {run['state']}, {count} proposal{'s' * (count != 1)}, {run['tokens']:,} tokens."
        )
    if problems := [each for run in results if (each := run["error"] or run["waiting"])]:
        say("\n".join(dict.fromkeys(problems)))
        sys.exit(1)


def _work(run_id: str, actor: "Actor") -> dict[str, Any]:
    """Advance the run until it ends or waits for review, and serialize it. A server can resume it later."""
    from memoryreview.learning import engine, scheduling
    from memoryreview.learning.serializers import serialize_run

    while (run := scheduling.get_run(run_id, actor=actor)).unfinished and not engine.waiting_for(run):
        if engine.work_once(run_id):
            say(f"{run_id}: step {run.steps.count()} is done.")
        else:
            sleep(POLL_SECONDS)
    return serialize_run(run)
