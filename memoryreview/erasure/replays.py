"""Takes erased words out of replays. Scores are only numbers, and stay."""

from collections.abc import Set
from dataclasses import dataclass

from django.db.models import QuerySet

from memoryreview.models import Project, Prompt, Replay, Run, Trial
from memoryreview.models.queries import among, in_batches
from memoryreview.vocabulary import UNFINISHED, Progress

_SPOILED = "Some of what it used has been erased. Run it again."


@dataclass(frozen=True)
class Copies:
    prompts: set[int]
    runs: set[str]
    replays: set[str]


def find_copies(project: Project, held: Set[str], cases: Set[str]) -> Copies:
    """`held` names versions, revisions and episodes. An answer may repeat its prompt or its case."""
    stored = Prompt.objects.filter(family__project=project, text__isnull=False)
    prompts = {pk for pk, holds in stored.values_list("pk", "holds").iterator() if not held.isdisjoint(holds)}
    runs = Run.objects.only("pk")
    runs_found = {run.pk for run in (*among(runs, "prompt", prompts), *among(runs, "case", cases))}
    trials = Trial.objects.filter(replay__project=project) if prompts or cases else Trial.objects.none()
    return Copies(prompts, runs_found, _replays_using(trials, prompts, cases))


def _replays_using(trials: QuerySet[Trial], prompts: Set[int], cases: Set[str]) -> set[str]:
    return {
        replay
        for replay, case, arms in trials.values_list("replay", "case", "arms").iterator()
        if case in cases or any(arm["prompt"] in prompts for arm in arms.values())
    }


def erase_copies(copies: Copies) -> None:
    """Call it under the project's lock. A stopped run takes no result, so a call in flight writes nothing."""
    for prompts in in_batches(Prompt.objects.all(), "pk", copies.prompts):
        prompts.update(text=None, digest=None)
    for runs in in_batches(Run.objects.all(), "pk", copies.runs):
        runs.update(output=None, remark=None)
        runs.exclude(state=Progress.DONE).update(state=Progress.STOPPED)
    for replays in in_batches(Replay.objects.all(), "pk", copies.replays):
        replays.update(spoiled=True, error=None)
        replays.filter(state__in=(*UNFINISHED, Progress.ERROR)).update(state=Progress.ERROR, error=_SPOILED)
