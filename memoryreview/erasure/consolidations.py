"""Takes erased words out of runs."""

from collections.abc import Set

from memoryreview.models import Consolidation, Project, Step
from memoryreview.models.queries import in_batches
from memoryreview.vocabulary import UNFINISHED, Progress


def find_steps(project: Project, held: Set[str]) -> set[int]:
    steps = Step.objects.filter(run__project=project, words__isnull=False)
    return {pk for pk, holds in steps.values_list("pk", "holds").iterator() if not held.isdisjoint(holds)}


def erase_steps(steps: Set[int], families: Set[str]) -> None:
    """A step at work in one of these families may have read what goes, so it is done again from the start."""
    for rows in in_batches(Step.objects.all(), "pk", steps):
        rows.update(words=None)
    Consolidation.objects.filter(family__in=families, state=Progress.RUNNING).update(state=Progress.QUEUED)


def forget_subject(project: Project, subject: str) -> None:
    runs = Consolidation.objects.filter(project=project, subject=subject)
    runs.filter(state__in=UNFINISHED).update(state=Progress.STOPPED)
    Step.objects.filter(run__in=runs).update(words=None)
    runs.update(subject=None, erased=True)
