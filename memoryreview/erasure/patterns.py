"""Erases what patterns and diagnoses keep of erased data."""

from collections.abc import Set

from memoryreview.learning.patterns.store import erase_occurrences
from memoryreview.models import Diagnosis, Occurrence, Project
from memoryreview.models.queries import among, in_batches
from memoryreview.vocabulary import PatternKind


def find_diagnoses(project: Project, erased_ids: Set[str]) -> set[str]:
    """Return the episodes whose diagnosis was made from any of these episodes or versions.

    A diagnosis can quote the success that it was contrasted with. It goes too, and a later run makes a new
    one.
    """
    diagnoses = Diagnosis.objects.filter(family__project=project).values_list("pk", "holds")
    return {pk for pk, holds in diagnoses.iterator() if not erased_ids.isdisjoint(holds)}


def erase_from_patterns(episodes: Set[str], diagnoses: Set[str]) -> None:
    """Take the episodes and diagnoses out of their patterns, which are then summarised again or deleted."""
    diagnosed = Occurrence.objects.filter(pattern__kind=PatternKind.DIAGNOSIS)
    occurrences = {
        *among(Occurrence.objects.all(), "episode", episodes),
        *among(diagnosed, "episode", diagnoses),
    }
    erase_occurrences(list(occurrences))
    for rows in in_batches(Diagnosis.objects.all(), "pk", diagnoses):
        rows.delete()
