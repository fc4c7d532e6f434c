"""Takes erased words out of runs."""

from collections.abc import Set

from memoryreview.models import Consolidation, Project, Step
from memoryreview.models.queries import in_batches
from memoryreview.vocabulary import UNFINISHED, Progress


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
