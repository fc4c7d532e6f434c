"""The `bisect` command."""

import json
import sys
from time import sleep
from typing import TYPE_CHECKING, Any

import click

from memoryreview.cli.base import open_database, project_option, say
from memoryreview.schemas.studies import StudyIn, StudyKind

if TYPE_CHECKING:
    from memoryreview.core.access import Actor
    from memoryreview.models import Family, Study

POLL_SECONDS = 0.5
_LINKS = {"diff": "Diff", "reach": "Blast radius", "revert": "Revert"}
_NO_SERVER = "No server is running for it to reach. Start one with memoryreview serve."


@click.command()
@click.argument("name", metavar="[FAMILY]", required=False)
@click.option("--family", metavar="NAME", help="The family, if it is not given as the argument.")
@click.option(
    "--leave-one-out", is_flag=True, help="Replay without each served memory, instead of searching history."
)
@click.option(
    "--good", metavar="POINT", help="A point when the family was good: an audit sequence number or a time."
)
@click.option(
    "--bad", metavar="POINT", help="A point when the family was bad, in the same form.  [default: now]"
)
@click.option("--json", "as_json", is_flag=True, help="Print the study as JSON, in the API's format.")
@project_option
def bisect(
    name: str | None,
    family: str | None,
    leave_one_out: bool,
    good: str | None,
    bad: str | None,
    as_json: bool,
    project: str | None,
) -> None:
    """Find the memory change that made a family worse.

    It replays the family's cases against its memory at earlier points. If the family's runner is `model`, no
    server is needed. It exits 0 whatever it finds, and 1 if it could not finish.
    """
    if len({name, family} - {None}) != 1:
        raise click.UsageError("Name one family, as the argument or with --family.")
    if leave_one_out and (good or bad):
        raise click.UsageError("--leave-one-out looks at what is served now, so it takes no --good or --bad.")
    kind = StudyKind.LEAVE_ONE_OUT if leave_one_out else StudyKind.BISECT
    data = StudyIn.read({"family": name or family or "", "kind": kind, "good": good, "bad": bad})
    open_database()
    from django.core.serializers.json import DjangoJSONEncoder

    from memoryreview.studies.serializers import serialize_study

    result = serialize_study(_run(data, project))
    if as_json:
        click.echo(json.dumps(result, cls=DjangoJSONEncoder, indent=2))
    if result["state"] != "done":
        raise click.ClickException(result["message"])
    if not as_json:
        _print_result(result)


def _run(data: StudyIn, project: str | None) -> "Study":
    from memoryreview.core.access import Actor
    from memoryreview.core.accounts.projects import DEFAULT, get_project
    from memoryreview.core.families import get_family
    from memoryreview.studies.scheduling import start_study, stop_study

    actor = Actor.system(get_project(DEFAULT if project is None else project), "cli")
    here = _runs_in_this_process(get_family(data.family, actor=actor))
    study, created = start_study(data, actor=actor, here=here)
    try:
        return _follow(study, actor)
    except KeyboardInterrupt:
        if created:
            stop_study(study.pk, actor=actor)
            say("Stopped. The answers so far are kept, and the same command goes on from them.")
        sys.exit(1)


def _runs_in_this_process(family: "Family") -> bool:
    """Return whether to do the work here: yes if this process has the model, or if no worker is running."""
    from memoryreview.evidence.replay.case_selection import family_problem
    from memoryreview.ops import jobs

    return (family.policy.runner == "model" and family_problem(family) is None) or not jobs.health().running


def _embed() -> None:
    """Compute the missing embeddings, which is otherwise the worker's job."""
    from memoryreview.lib.llm import ModelError
    from memoryreview.recall import vectors

    say("Embedding memories and cases first.")
    try:
        for _ in vectors.fill():
            pass
    except ModelError as error:
        raise click.ClickException(str(error)) from error


def _follow(study: "Study", actor: "Actor") -> "Study":
    from memoryreview.evidence.replay import solver
    from memoryreview.recall import vectors
    from memoryreview.studies import engine
    from memoryreview.studies.queries import get_study

    printed: set[str] = set()
    while True:
        for topic, line in _progress(study).items():
            if topic not in printed:
                printed.add(topic)
                say(line)
        if not study.replay.unfinished:
            return study
        here = _runs_in_this_process(study.family)
        if here and vectors.has_missing_vectors(study.replay):
            _embed()
            engine.advance_studies(study.family)
        if not (here and solver.work_once(study.family)):
            sleep(POLL_SECONDS)
        if here:
            engine.advance_studies(study.family)
        study = get_study(study.pk, actor=actor)


def _progress(study: "Study") -> dict[str, str]:
    """Return the progress lines, each under a key so that it is printed only once."""
    from memoryreview.ops import jobs
    from memoryreview.studies import summary

    steps = {
        reading.arm: f"Step {step}. {summary.label(reading)}: {reading.score:.0%} on {reading.cases} cases"
        for step, reading in enumerate(study.report.readings, 1)
    }
    if not study.replay.unfinished:
        return steps
    unreachable = study.family.policy.runner == "external" and not jobs.health().running
    return steps | {line: line for line in (summary.message(study), *([_NO_SERVER] if unreachable else []))}


def _print_result(result: dict[str, Any]) -> None:
    rows = {}
    if culprit := result["culprit"]:
        rows = {
            "Event": f"{culprit['seq']}, {culprit['action']}, {culprit['at']:%Y-%m-%d %H:%M} UTC",
            "Memory": f"{culprit['memory']}, version {culprit['version']}",
            "Reviewer": culprit["reviewer"],
            "Proposal": culprit["proposal"] or "none: it was changed directly",
            **{label: culprit["links"][name] for name, label in _LINKS.items()},
        }
    click.echo(result["message"])
    for label, value in (rows | {"Steps": result["steps"], "Study": result["url"]}).items():
        click.echo(f"  {label:<14}{value}")
