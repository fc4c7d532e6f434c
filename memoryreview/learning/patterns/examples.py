"""Chooses a pattern's examples, and decides which of their values are general enough to repeat."""

import re
from collections.abc import Iterable, Sequence

from memoryreview.client.credentials import mask_credentials
from memoryreview.learning.patterns.masking import MaskedLine, placeholder
from memoryreview.models import Occurrence

# A shared lesson rests on this many subjects, or on episodes that have none.
MIN_SUBJECTS = 3
MIN_TASKS = 2
# An id, a date, an e-mail address or a home folder.
_PERSONAL = re.compile(r"\d{5}|[^\W\d]\d{3}|\d{4}\W\d\d|\d\d\W\d{4}|\w@\w+\.|/(?:home|Users)/")


def varied(occurrences: Iterable[Occurrence], count: int) -> list[Occurrence]:
    """Pick occurrences of as many subjects and tasks as possible, preferring those with a recovery."""
    rest, chosen = list(occurrences), list[Occurrence]()

    def rank(each: Occurrence) -> tuple[int, ...]:
        same_subject = sum(other.subject == each.subject for other in chosen) if each.subject else 0
        same_task = sum(other.task_key == each.task_key for other in chosen)
        unrecovered = each.recovery_step is None
        # The last two places go to variety alone, so that a lesson cites enough subjects.
        return unrecovered and len(chosen) < count - 2, same_subject, same_task, unrecovered

    while rest and len(chosen) < count:
        chosen.append(best := min(rest, key=rank))
        rest.remove(best)
    return chosen


def is_widespread(occurrences: Iterable[Occurrence]) -> bool:
    """Return whether something that all of these have in common belongs to no one person."""
    subjects, tasks = set(), set()
    for each in occurrences:
        subjects.add(each.subject) if each.subject else tasks.add(each.task_key)
    return len(subjects) >= MIN_SUBJECTS or len(tasks) >= MIN_TASKS


def looks_personal(value: str) -> bool:
    return bool(_PERSONAL.search(value)) or mask_credentials(value) != value


def general_error(examples: Sequence[Occurrence]) -> str:
    """Return the examples' error, with a placeholder for each value that they do not all share."""
    lines = [MaskedLine(each.text, each.details["spans"]) for each in examples]
    values = [
        column[0]
        if len(set(column)) == 1 and is_widespread(examples) and not looks_personal(column[0])
        else placeholder(column[0])
        for column in zip(*(line.values for line in lines), strict=True)
    ]
    return mask_credentials(lines[0].with_values(values))
