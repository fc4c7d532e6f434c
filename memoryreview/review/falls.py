"""Flags a memory for a recheck when its family's success fell after it changed. That is no proof of cause."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Exists, OuterRef

from memoryreview.core.access import Actor
from memoryreview.core.audit.log import write
from memoryreview.models import DailyCount, Exposure, Family, Recheck, Version
from memoryreview.review import rechecks
from memoryreview.vocabulary import Action, Outcome, Status

CAUSE = "fall"
_SAMPLE, _FEWEST, _MOST = 2000, 20, 200
# It is looked for again and again, so it takes more than the usual two standard errors.
_SMALLEST_FALL, _STANDARD_ERRORS = 0.1, 3


class Fall(NamedTuple):
    successes_before: int
    before: int
    successes_after: int
    after: int

    @classmethod
    def at(cls, position: int, successes: Sequence[bool]) -> "Fall":
        before, after = successes[max(position - _MOST, 0) : position], successes[position : position + _MOST]
        return cls(sum(before), len(before), sum(after), len(after))

    @property
    def standard_errors(self) -> float:
        """Return the size of the fall, or 0 if it is small or rests on too few episodes."""
        if min(self.before, self.after) < _FEWEST:
            return 0
        fall = self.successes_before / self.before - self.successes_after / self.after
        rate = (self.successes_before + self.successes_after) / (self.before + self.after)
        variance = rate * (1 - rate) * (1 / self.before + 1 / self.after)
        return fall / math.sqrt(variance) if fall >= _SMALLEST_FALL else 0


def sweep() -> None:
    new = DailyCount.objects.filter(is_new=True)
    for family in Family.objects.filter(pk__in=new.values("family")).select_related("project"):
        new.filter(family=family).update(is_new=False)
        flag_fall(family)


def flag_fall(family: Family) -> None:
    """Flag the changes that the clearest fall follows. Changes with no outcome between them share it."""
    # A change on trial answers for its own episodes.
    on_trial = Exposure.objects.filter(episode=OuterRef("pk"), in_change=True)
    newest = family.episodes.order_by("-seq").values("pk")[:_SAMPLE]
    known = family.episodes.filter(~Exists(on_trial), pk__in=newest).exclude(latest_outcome=Outcome.UNKNOWN)
    rows = list(known.order_by("occurred_at", "seq").values_list("occurred_at", "latest_outcome"))
    if len(rows) < 2 * _FEWEST:
        return
    times, successes = [at for at, _ in rows], [outcome == Outcome.SUCCESS for _, outcome in rows]
    # Replaced versions stay in, so that a fall that was mended is not blamed on an earlier change.
    changes = Version.objects.filter(memory__family=family, memory__subject=None, created_at__gt=times[0])
    by_position = defaultdict(list)
    unchanged_words = (Action.ABSORB, Action.REAFFIRM)
    for pk, at in changes.exclude(decision__action__in=unchanged_words).values_list("pk", "created_at"):
        by_position[bisect_left(times, at)].append(pk)
    falls = {position: Fall.at(position, successes) for position in by_position}
    clear = [position for position, fall in falls.items() if fall.standard_errors >= _STANDARD_ERRORS]
    while clear:
        worst = max(clear, key=lambda position: falls[position].standard_errors)
        _flag(family, by_position[worst], falls[worst])
        clear = [position for position in clear if abs(position - worst) >= _MOST]


def _flag(family: Family, version_ids: list[str], fall: Fall) -> None:
    flagged = Recheck.objects.filter(version=OuterRef("pk"), cause=CAUSE)
    served = Version.objects.filter(~Exists(flagged), pk__in=version_ids, current_of__isnull=False)
    versions = served.exclude(status=Status.RETIRED).select_related("memory__family")
    if versions.exists():
        with write(Actor.system(family.project, "outcomes")) as log:
            for version in versions:
                rechecks.flag(log, version, CAUSE, figures=fall._asdict())
