"""What has arrived for each of a family's subjects since a strategy last looked."""

from datetime import timedelta
from typing import Any

from django.db.models import Case, Count, Max, Min, OuterRef, QuerySet, Subquery, Sum, Value, When
from django.db.models.functions import Coalesce, Length
from django.utils import timezone

from memoryreview.consolidation.batches import readable
from memoryreview.consolidation.brief import Backlog, Strategy
from memoryreview.models import Family
from memoryreview.vocabulary import Progress

# However large the family, only its newest episodes count towards a trigger.
_NEWEST = 20_000
_TOKENS_PER_CHARACTER = 0.3
RETRY_AFTER = timedelta(minutes=15)


def _runs(family: Family, strategy: Strategy, *, asked: bool = False) -> QuerySet[Any]:
    """With `reach`, how far each has looked. A trigger tries a failed one's episodes again after a pause."""
    before = timezone.now() - (timedelta() if asked else RETRY_AFTER)
    reach = Case(When(state=Progress.ERROR, free_at__lte=before, then="cursor"), default="seq")
    return family.consolidations.filter(strategy=strategy.name, erased=False).annotate(reach=reach)


def has_backlog(family: Family, strategy: Strategy, subject: str | None) -> bool:
    last = _runs(family, strategy).filter(subject=subject).aggregate(last=Max("reach", default=0))["last"]
    return readable(family, strategy).filter(subject=subject, seq__gt=last).exists()


def backlogs(family: Family, strategy: Strategy, *, asked: bool = False) -> dict[str | None, Backlog]:
    """Longest waiting first."""
    floor = next(
        iter(family.episodes.order_by("-seq").values_list("seq", flat=True)[_NEWEST : _NEWEST + 1]), 0
    )
    episodes = readable(family, strategy).filter(seq__gt=floor)
    runs = _runs(family, strategy, asked=asked)
    last = Subquery(runs.filter(subject=OuterRef("subject")).order_by("-reach").values("reach")[:1])
    shared = episodes.filter(
        subject=None, seq__gt=runs.filter(subject=None).aggregate(last=Max("reach", default=0))["last"]
    )
    personal = episodes.filter(subject__isnull=False, seq__gt=Coalesce(last, Value(0)))
    rows = [
        row
        for part in (shared, personal)
        for row in part.order_by()
        .values("subject")
        .annotate(
            count=Count("seq"),
            size=Sum(Length("search_text")),
            sessions=Count(Coalesce("session", "pk"), distinct=True),
            since=Min("created_at"),
        )
    ]
    return {
        row["subject"]: Backlog(
            row["count"],
            round(row["size"] * _TOKENS_PER_CHARACTER),
            row["sessions"],
            timezone.now() - row["since"],
        )
        for row in sorted(rows, key=lambda row: row["since"])
    }
