"""Tells whether what the checks read has changed, at the cost of a few index lookups."""

from dataclasses import dataclass
from functools import reduce
from operator import or_

from django.db.models import Exists

from memoryreview.models import Content, Episode, Event, Family, Feedback, Head, Memory
from memoryreview.vocabulary import EVERY_FAMILY

# A new policy changes the severities, and a rejection is what `rejected-before` looks for.
_FAMILY_EVENTS = ("family.changed", "proposal.rejected")


def last_seq(project_id: int) -> int:
    """Return the project's newest event. Call it before reading, so that no change can fall in between."""
    return Head.objects.values_list("seq", flat=True).get(pk=project_id)


@dataclass(frozen=True)
class Inputs:
    """What the checks on some content read, as it was at the event `seq`."""

    family: Family
    subject: str | None
    content: Content
    seq: int

    def changed(self) -> bool:
        """Return whether the checks could now find something that they did not find then.

        Other subjects, other episodes and newer proposals do not count, so ordinary traffic changes nothing.
        """
        project, seq = self.family.project_id, self.seq
        if last_seq(project) == seq:
            return False
        names = [self.family.name] if self.subject is None else [self.family.name, EVERY_FAMILY]
        families = Family.objects.filter(project=project, name__in=names)
        return self._erased_or(
            Exists(Event.objects.filter(family=self.family, action__in=_FAMILY_EVENTS, seq__gt=seq)),
            Exists(Memory.objects.filter(family__in=families, subject=self.subject, changed_seq__gt=seq)),
            Exists(Feedback.objects.filter(episode__in=self._episodes, seq__gt=seq)),
        )

    def erased(self) -> bool:
        """Return whether findings from then might quote text that has been erased since."""
        return last_seq(self.family.project_id) != self.seq and self._erased_or()

    @property
    def _episodes(self) -> list[str]:
        return [source.episode_id for source in self.content.sources]

    def _erased_or(self, *others: Exists) -> bool:
        project, seq = self.family.project_id, self.seq
        erasures = Event.objects.filter(project=project, action="data.erased", seq__gt=seq)
        pruned = Episode.objects.filter(pk__in=self._episodes, erased_seq__gt=seq)
        happened = reduce(or_, (Exists(erasures), Exists(pruned), *others))
        return Head.objects.filter(happened, pk=project).exists()
