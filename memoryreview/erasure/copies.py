"""Erases the copies of text that replays and consolidations keep. Scores are only numbers, so they stay."""

from collections.abc import Set
from dataclasses import dataclass

from django.db.models import QuerySet

from memoryreview.models import Consolidation, Project, Prompt, Replay, Run, Step, Trial
from memoryreview.models.queries import among, in_batches
from memoryreview.vocabulary import UNFINISHED, Progress

_ERASED_MESSAGE = "Some of the data that it used has been erased. Run it again."


@dataclass(frozen=True)
class ReplayCopies:
    """The ids of the replay rows that hold or used erased text."""

    prompts: set[int]
    runs: set[str]
    replays: set[str]


def find_replay_copies(project: Project, erased_ids: Set[str], cases: Set[str]) -> ReplayCopies:
    """Find the prompts that quote these versions, revisions or episodes, and the runs that used them."""
    stored = Prompt.objects.filter(family__project=project, text__isnull=False)
    prompts = {
        pk for pk, holds in stored.values_list("pk", "holds").iterator() if not erased_ids.isdisjoint(holds)
    }
    runs = Run.objects.only("pk")
    runs_found = {run.pk for run in (*among(runs, "prompt", prompts), *among(runs, "case", cases))}
    trials = Trial.objects.filter(replay__project=project) if prompts or cases else Trial.objects.none()
    return ReplayCopies(prompts, runs_found, _replays_using(trials, prompts, cases))


def _replays_using(trials: QuerySet[Trial], prompts: Set[int], cases: Set[str]) -> set[str]:
    return {
        replay
        for replay, case, arms in trials.values_list("replay", "case", "arms").iterator()
        if case in cases or any(arm["prompt"] in prompts for arm in arms.values())
    }


def erase_replay_copies(copies: ReplayCopies) -> None:
    """Blank the prompts and answers. Call it under the project's lock.

    Unfinished runs are stopped, so that a call in flight cannot write the text back.
    """
    for prompts in in_batches(Prompt.objects.all(), "pk", copies.prompts):
        prompts.update(text=None, digest=None)
    for runs in in_batches(Run.objects.all(), "pk", copies.runs):
        runs.update(output=None, tool_calls=None, remark=None)
        runs.exclude(state=Progress.DONE).update(state=Progress.STOPPED)
    for replays in in_batches(Replay.objects.all(), "pk", copies.replays):
        replays.update(spoiled=True, error=None)
        replays.filter(state__in=(*UNFINISHED, Progress.ERROR)).update(
            state=Progress.ERROR, error=_ERASED_MESSAGE
        )


def find_steps(project: Project, erased_ids: Set[str]) -> set[int]:
    """Return the consolidation steps whose text quotes any of these rows."""
    steps = Step.objects.filter(run__project=project, words__isnull=False)
    return {
        pk for pk, holds in steps.values_list("pk", "holds").iterator() if not erased_ids.isdisjoint(holds)
    }


def erase_steps(steps: Set[int], families: Set[str]) -> None:
    """Blank the steps, and requeue these families' running consolidations, which may have read the text."""
    for rows in in_batches(Step.objects.all(), "pk", steps):
        rows.update(words=None)
    Consolidation.objects.filter(family__in=families, state=Progress.RUNNING).update(state=Progress.QUEUED)


def forget_subject(project: Project, subject: str) -> None:
    """Stop the subject's consolidations, and remove their name and text from them."""
    runs = Consolidation.objects.filter(project=project, subject=subject)
    runs.filter(state__in=UNFINISHED).update(state=Progress.STOPPED)
    Step.objects.filter(run__in=runs).update(words=None)
    runs.update(subject=None, erased=True)
