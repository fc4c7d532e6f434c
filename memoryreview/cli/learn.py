"""The `learn` and `consolidate` commands."""

import json
import re
import sys
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from time import sleep
from typing import TYPE_CHECKING, Any

import click

from memoryreview.cli.base import open_database, project_option, say
from memoryreview.schemas.consolidations import ConsolidationIn
from memoryreview.vocabulary import FAILURES, MODES, SCHEDULES, STRATEGY_NAMES, Outcome

if TYPE_CHECKING:
    from memoryreview.core.access import Actor

POLL_SECONDS = 0.5
_PATTERNS_LISTED = 20
_AGO = re.compile(r"(\d{1,4})([hd])")


def _time(context: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    """Turn an age such as 24h or 7d into a time. Anything else is left for the schema to read."""
    if not (ago := _AGO.fullmatch(text or "")):
        return text
    return (datetime.now(UTC) - timedelta(hours=int(ago[1]) * (24 if ago[2] == "d" else 1))).isoformat()


def _selection_options(command: Callable[..., None]) -> Callable[..., None]:
    when = "A date, a time, or an age such as 24h or 7d."
    for option in (
        click.option("--pattern", metavar="ID", help="Only this pattern."),
        click.option(
            "--episode",
            "episodes",
            metavar="ID",
            multiple=True,
            callback=lambda context, parameter, names: list(names) or None,
            help="Only this episode, by its id or key. It can be repeated.",
        ),
        click.option(
            "--outcome", type=click.Choice([*map(str, Outcome)]), help="Only episodes with this outcome."
        ),
        click.option("--until", metavar="TIME", callback=_time, help=f"Only episodes up to then. {when}"),
        click.option("--since", metavar="TIME", callback=_time, help=f"Only episodes from then on. {when}"),
    ):
        command = option(command)
    return command


@click.command()
@click.argument("family")
@_selection_options
@click.option("--subject", help="Only this end user's episodes.")
@click.option("--json", "as_json", is_flag=True, help="Print the run and the largest patterns as JSON.")
@project_option
def learn(family: str, as_json: bool, project: str | None, **options: Any) -> None:
    """Find what keeps going wrong in a family, and draft a lesson for each pattern.

    It needs no server and no model. With a model, it also diagnoses each failure. Nothing is served until a
    reviewer approves it.
    """
    data = ConsolidationIn.read({"family": family, "strategy": FAILURES, "mode": "auto", **options})
    actor = _operator(project)
    from memoryreview.learning import scheduling
    from memoryreview.learning.failures import diagnose
    from memoryreview.learning.failures.evidence import Scope
    from memoryreview.learning.patterns import queries, scan
    from memoryreview.learning.steps import has_model
    from memoryreview.models import Proposal

    (run,) = scheduling.start_runs(data, actor=actor, here=True)
    # The run would do this too, but not while it waits for room in the queue.
    while scan.is_behind(actor.project, up_to=run.seq):
        scan.scan_batch(actor.project)
    if has_model() and (estimate := diagnose.estimate(Scope(run)))[0]:
        say("Episodes to diagnose: {:,}. That will take about {:,} tokens.".format(*estimate))
    result = _work(run.pk, actor)
    reports = queries.report_on(run.family, list(queries.largest_first(run.family)[:_PATTERNS_LISTED]))
    dropped = [line for step in run.steps.all() for line in (step.words or {}).get("dropped", [])]
    if as_json:
        _print_json(result | {"patterns": list(map(queries.serialize_pattern, reports)), "dropped": dropped})
    else:
        repeated = [each.pattern for each in reports if each.pattern.episodes > 1]
        drafted = (
            Proposal.objects.filter(pk__in=result["proposals"]).select_related("current").order_by("seq")
        )
        _print_list(
            "Patterns, by episodes", [f"{p.episodes:,}  {p.tool or p.kind}: {p.summary}" for p in repeated]
        )
        _print_list("Drafted, and waiting for review", [each.current.text or "" for each in drafted])
        _print_list("Not drafted", dropped)
        click.echo(_summary(result))
    _exit_if_unfinished([result])


def _print_list(title: str, lines: list[str]) -> None:
    """Print outside text without the control characters that a terminal would obey."""
    if lines:
        printable = ("".join(each if each.isprintable() else " " for each in line) for line in lines)
        click.echo("\n  ".join([f"{title}:", *printable]) + "\n")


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
@_selection_options
@click.option("--accept-cases", is_flag=True, help="Accept the held-out episodes as replay cases.")
@click.option("--json", "as_json", is_flag=True, help="Print the runs as JSON, in the API's format.")
@project_option
def consolidate(
    name: str | None, family: str | None, as_json: bool, project: str | None, **options: Any
) -> None:
    """Draft proposals from a family's episodes, by one of the published methods.

    It needs no server, and does not change the memory that is served.
    """
    if len({name, family} - {None}) != 1:
        raise click.UsageError("Name one family, as the argument or with --family.")
    data = ConsolidationIn.read({"family": name or family or "", **options})
    actor = _operator(project)
    from memoryreview.learning import scheduling

    runs = scheduling.start_runs(data, actor=actor, here=True)
    if runs[0].mode == "force":
        say(scheduling.FORCE_WARNING)
    results = [_work(run.pk, actor) for run in runs]
    if as_json:
        _print_json({"items": results})
    else:
        click.echo("\n".join(map(_summary, results)))
    _exit_if_unfinished(results)


def _operator(project: str | None) -> "Actor":
    open_database()
    from memoryreview.core.access import Actor
    from memoryreview.core.accounts.projects import DEFAULT, get_project

    return Actor.system(get_project(DEFAULT if project is None else project), "cli")


def _print_json(value: dict[str, Any]) -> None:
    from django.core.serializers.json import DjangoJSONEncoder

    click.echo(json.dumps(value, cls=DjangoJSONEncoder, indent=2))


def _summary(run: dict[str, Any]) -> str:
    count = len(run["proposals"])
    totals = f"{count} proposal{'s' * (count != 1)}, {run['tokens']:,} tokens"
    return f"{run['id']}: {run['state']}, {totals}. {run['note'] or ''}".strip()


def _exit_if_unfinished(runs: list[dict[str, Any]]) -> None:
    if problems := [each for run in runs if (each := run["error"] or run["waiting"])]:
        say("\n".join(dict.fromkeys(problems)))
        sys.exit(1)


def _work(run_id: str, actor: "Actor") -> dict[str, Any]:
    """Advance the run until it ends or waits for review, and serialize it. A server can resume it later."""
    from memoryreview.learning import engine, scheduling
    from memoryreview.learning.serializers import serialize_run

    while (run := scheduling.get_run(run_id, actor=actor)).unfinished and not engine.waiting_for(run):
        done = run.steps.count()
        if not engine.work_once(run_id):
            sleep(POLL_SECONDS)
        elif run.steps.count() > done:
            say(f"{run_id}: step {done + 1} is done.")
    return serialize_run(run)
