"""What a destination has not been told yet."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Max, Min, QuerySet, TextField
from django.db.models.functions import Cast

from memoryreview.models import Destination, Event, Head, Mention, Proposal
from memoryreview.vocabulary import Result, Severity, State

# A burst, such as an import, makes one notice: it goes once the burst has paused, or has gone on too long.
QUIET = timedelta(seconds=30)
LONGEST_WAIT = timedelta(minutes=5)


@dataclass(frozen=True)
class Item:
    id: str
    family: str


@dataclass(frozen=True)
class News:
    cursor: int
    new: list[Item]
    failed_replay: list[Item]
    blocked: list[Item]
    overdue: list[Item]

    @property
    def by_topic(self) -> dict[str, list[Item]]:
        failed = list(dict.fromkeys(self.failed_replay + self.blocked))
        return {"new": self.new, "failed": failed, "overdue": self.overdue}

    def mentions(self, destination: Destination) -> list[Mention]:
        return [
            Mention(destination=destination, proposal_id=item.id, state=state)
            for state, items in (("blocked", self.blocked), ("overdue", self.overdue))
            for item in items
        ]


def gather(destination: Destination, now: datetime) -> News | None:
    """None while proposals are still pouring in."""
    # Events commit in order under the project's lock, so none up to the head can turn up later.
    head = Head.objects.get(project=destination.project_id).seq
    events = Event.objects.filter(project=destination.project_id, seq__gt=destination.cursor, seq__lte=head)
    filed = events.filter(action="proposal.filed")
    if _in_a_burst(filed, now):
        return None
    pending = Proposal.objects.filter(project=destination.project_id, state=State.PENDING).order_by("seq")
    late = pending.filter(created_at__lte=now - timedelta(days=destination.overdue_days))
    topics = destination.topics
    return News(
        cursor=head,
        new=_items(pending.filter(pk__in=filed.values("target"))) if "new" in topics else [],
        failed_replay=_failed_replay(pending, events) if "failed" in topics else [],
        blocked=_blocked(_untold(pending, destination, "blocked")) if "failed" in topics else [],
        overdue=_items(_untold(late, destination, "overdue")) if "overdue" in topics else [],
    )


def _in_a_burst(filed: QuerySet[Event], now: datetime) -> bool:
    span = filed.aggregate(first=Min("at"), last=Max("at"))
    return bool(span["last"] and now - span["last"] < QUIET and now - span["first"] < LONGEST_WAIT)


def _failed_replay(pending: QuerySet[Proposal], events: QuerySet[Event]) -> list[Item]:
    finished = events.filter(action="replay.finished").order_by("seq").values_list("target", "body")
    # Only the last verdict counts: a failure that was mended before anyone was told is not news.
    verdicts = {target: json.loads(body)["data"]["verdict"] for target, body in finished}
    return _items(pending.filter(pk__in=[pk for pk, verdict in verdicts.items() if verdict == Result.FAIL]))


def _blocked(proposals: QuerySet[Proposal]) -> list[Item]:
    """Findings change without an event of the proposal's own, so the cursor cannot find these."""
    likely = proposals.alias(raw=Cast("findings", TextField())).filter(raw__contains=f'"{Severity.BLOCK}"')
    return [
        Item(pk, family)
        for pk, family, findings in likely.values_list("pk", "family__name", "findings")
        if any(finding.get("severity") == Severity.BLOCK for finding in findings or ())
    ]


def _untold(proposals: QuerySet[Proposal], destination: Destination, state: str) -> QuerySet[Proposal]:
    told = Mention.objects.filter(destination=destination, state=state)
    return proposals.exclude(pk__in=told.values("proposal"))


def _items(proposals: QuerySet[Proposal]) -> list[Item]:
    return [Item(*row) for row in proposals.values_list("pk", "family__name")]
