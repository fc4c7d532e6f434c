"""Finds the proposals that a destination has not been notified of, and builds the notice about them.

A notice is JSON with ids, family names, counts and links. It never holds a memory's text or a subject,
because erasure cannot delete what has been sent.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Max, Min, QuerySet, TextField
from django.db.models.functions import Cast
from django.urls import reverse

from memoryreview.models import Destination, Event, Head, Mention, Proposal
from memoryreview.models.fields import new_id
from memoryreview.vocabulary import Result, Severity, State

Notice = dict[str, Any]

MAX_LISTED = 10
TEST = "notice.test"
# A burst of proposals, such as an import, makes one notice. It is sent after a pause, or at this limit.
QUIET = timedelta(seconds=30)
LONGEST_WAIT = timedelta(minutes=5)


@dataclass(frozen=True)
class Item:
    id: str
    family: str


@dataclass(frozen=True)
class Updates:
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


def find_updates(destination: Destination, now: datetime) -> Updates | None:
    """Return what the destination has not been notified of, or None during a burst of proposals."""
    # Events commit in order under the project's lock, so none before the head can appear later.
    head = Head.objects.get(project=destination.project_id).seq
    events = Event.objects.filter(project=destination.project_id, seq__gt=destination.cursor, seq__lte=head)
    filed = events.filter(action="proposal.filed")
    if _in_a_burst(filed, now):
        return None
    pending = Proposal.objects.filter(project=destination.project_id, state=State.PENDING).order_by("seq")
    late = pending.filter(created_at__lte=now - timedelta(days=destination.overdue_days))
    topics = destination.topics
    return Updates(
        cursor=head,
        new=_items(pending.filter(pk__in=filed.values("target"))) if "new" in topics else [],
        failed_replay=_failed_replay(pending, events) if "failed" in topics else [],
        blocked=_blocked(_not_yet_notified(pending, destination, "blocked")) if "failed" in topics else [],
        overdue=_items(_not_yet_notified(late, destination, "overdue")) if "overdue" in topics else [],
    )


def _in_a_burst(filed: QuerySet[Event], now: datetime) -> bool:
    span = filed.aggregate(first=Min("at"), last=Max("at"))
    return bool(span["last"] and now - span["last"] < QUIET and now - span["first"] < LONGEST_WAIT)


def _failed_replay(pending: QuerySet[Proposal], events: QuerySet[Event]) -> list[Item]:
    finished = events.filter(action="replay.finished").order_by("seq").values_list("target", "body")
    # Only the last verdict counts: a failure that was fixed before the notice is not reported.
    verdicts = {target: json.loads(body)["data"]["verdict"] for target, body in finished}
    return _items(pending.filter(pk__in=[pk for pk, verdict in verdicts.items() if verdict == Result.FAIL]))


def _blocked(proposals: QuerySet[Proposal]) -> list[Item]:
    """Search the proposals themselves, because findings change without an event for the cursor to see."""
    likely = proposals.alias(raw=Cast("findings", TextField())).filter(raw__contains=f'"{Severity.BLOCK}"')
    return [
        Item(pk, family)
        for pk, family, findings in likely.values_list("pk", "family__name", "findings")
        if any(finding.get("severity") == Severity.BLOCK for finding in findings or ())
    ]


def _not_yet_notified(
    proposals: QuerySet[Proposal], destination: Destination, state: str
) -> QuerySet[Proposal]:
    notified = Mention.objects.filter(destination=destination, state=state)
    return proposals.exclude(pk__in=notified.values("proposal"))


def _items(proposals: QuerySet[Proposal]) -> list[Item]:
    return [Item(*row) for row in proposals.values_list("pk", "family__name")]


def build_notice(destination: Destination, by_topic: dict[str, list[Item]], now: datetime) -> Notice:
    notice = _envelope(destination, "proposals.waiting", now)
    project = destination.project.name
    for topic, items in by_topic.items():
        listed = [
            {"id": item.id, "family": item.family, "url": _url("proposal", project, item.id)}
            for item in items[:MAX_LISTED]
        ]
        notice["data"][topic] = {"count": len(items), "proposals": listed}
    notice["data"]["overdue"]["days"] = destination.overdue_days
    return notice


def build_test_notice(destination: Destination, now: datetime) -> Notice:
    return _envelope(destination, TEST, now)


def headline(notice: Notice) -> str:
    if notice["type"] == TEST:
        return "This is a test. Notices will arrive here."
    return ", ".join(title for title, _, _ in sections(notice))


def sections(notice: Notice) -> Iterator[tuple[str, list[dict[str, str]], int]]:
    """Yield each non-empty topic's title, listed proposals and number left out, most urgent first."""
    for topic in ("failed", "overdue", "new"):
        part = notice["data"].get(topic)
        if part and (count := part["count"]):
            title = f"{count:,} {topic} proposal{'' if count == 1 else 's'}"
            yield title, part["proposals"], count - len(part["proposals"])


def _envelope(destination: Destination, kind: str, now: datetime) -> Notice:
    project = destination.project.name
    data = {"project": project, "url": _url("queue", project)}
    return {"id": new_id("msg"), "type": kind, "timestamp": now.isoformat(), "data": data}


def _url(name: str, *args: str) -> str:
    return f"{settings.PUBLIC_URL}{reverse(name, args=args)}"
