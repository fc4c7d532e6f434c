"""Finds what a destination has not been notified of, and builds the notice about it.

A notice is JSON with ids, family names, counts and links. It never holds a memory's text or a subject,
because erasure cannot delete what has been sent.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import Max, Min, QuerySet, TextField
from django.db.models.functions import Cast
from django.urls import reverse

from memoryreview.models import (
    DailyCount,
    Destination,
    Event,
    Head,
    LiveTrial,
    Memory,
    Mention,
    Proposal,
    Recheck,
)
from memoryreview.models.fields import new_id
from memoryreview.review import falls, outcomes
from memoryreview.vocabulary import Result, Severity, State, TrialState, TrialVerdict

Notice = dict[str, Any]

MAX_LISTED = 10
TEST = "notice.test"
# A burst of proposals, such as an import, makes one notice. It is sent after a pause, or at this limit.
QUIET = timedelta(seconds=30)
LONGEST_WAIT = timedelta(minutes=5)


class _Section(NamedTuple):
    one: str
    many: str
    # The key of its list in a notice, and the page that an item links to.
    key: str = "proposals"
    page: str = "proposal"


# The most urgent comes first.
_SECTIONS = {
    "harmful_trials": _Section("trial stopped for harm", "trials stopped for harm", "trials", "trial"),
    "falls": _Section("memory followed by a fall", "memories followed by a fall", "memories", "memory"),
    "failed": _Section("failed proposal", "failed proposals"),
    "overdue": _Section("overdue proposal", "overdue proposals"),
    "finished_trials": _Section("finished trial", "finished trials", "trials", "trial"),
    "new": _Section("new proposal", "new proposals"),
}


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
    harmful_trials: list[Item]
    finished_trials: list[Item]
    falls: list[Item]

    @property
    def by_topic(self) -> dict[str, list[Item]]:
        failed = list(dict.fromkeys(self.failed_replay + self.blocked))
        return {name: failed if name == "failed" else getattr(self, name) for name in _SECTIONS}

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
    span = {"project": destination.project_id, "ended_seq__range": (destination.cursor + 1, head)}
    ended = LiveTrial.objects.filter(**span).order_by("ended_seq")
    harmful = _items(ended.filter(verdict=TrialVerdict.WORSE))
    if not harmful and _in_a_burst(filed, now):
        return None
    fallen = Recheck.objects.filter(
        project=destination.project_id,
        seq__gt=destination.cursor,
        seq__lte=head,
        cause=falls.CAUSE,
        open=True,
    )
    pending = Proposal.objects.filter(project=destination.project_id, state=State.PENDING).order_by("seq")
    late = pending.filter(created_at__lte=now - timedelta(days=destination.overdue_days))
    topics = destination.topics
    return Updates(
        cursor=head,
        new=_items(pending.filter(pk__in=filed.values("target"))) if "new" in topics else [],
        failed_replay=_failed_replay(pending, events) if "failed" in topics else [],
        blocked=_blocked(_not_yet_notified(pending, destination, "blocked")) if "failed" in topics else [],
        overdue=_items(_not_yet_notified(late, destination, "overdue")) if "overdue" in topics else [],
        harmful_trials=harmful if "failed" in topics else [],
        finished_trials=_items(ended.filter(state=TrialState.DONE)) if "new" in topics else [],
        falls=_items(Memory.objects.filter(pk__in=fallen.values("memory"))) if "failed" in topics else [],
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


def _items(rows: QuerySet[Proposal] | QuerySet[LiveTrial] | QuerySet[Memory]) -> list[Item]:
    return [Item(*row) for row in rows.values_list("pk", "family__name")]


def build_notice(destination: Destination, by_topic: dict[str, list[Item]], now: datetime) -> Notice:
    notice = _envelope(destination, "proposals.waiting", now)
    project = destination.project.name
    for topic, items in by_topic.items():
        section = _SECTIONS[topic]
        listed = [
            {"id": item.id, "family": item.family, "url": _url(section.page, project, item.id)}
            for item in items[:MAX_LISTED]
        ]
        notice["data"][topic] = {"count": len(items), section.key: listed}
    notice["data"]["overdue"]["days"] = destination.overdue_days
    if destination.period:
        notice["data"]["overview"] = _overview(destination)
    return notice


def _overview(destination: Destination) -> dict[str, Any]:
    project, today = destination.project, outcomes.today()
    days = DailyCount.objects.filter(family__project=project)
    return {
        "url": _url("overview", project.name),
        "week": outcomes.totals(days.filter(outcomes.in_week(today))).serialize(),
        "week_before": outcomes.totals(days.filter(outcomes.in_week(today - outcomes.WEEK))).serialize(),
        "trials_running": LiveTrial.objects.filter(project=project, state=TrialState.RUNNING).count(),
        "rechecks_open": Recheck.objects.filter(project=project, open=True).count(),
    }


def overview_lines(notice: Notice) -> list[str]:
    """Return a digest's figures in words. Other notices have none."""
    if not (figures := notice["data"].get("overview")):
        return []
    week, before = (figures[name]["success_rate"] for name in ("week", "week_before"))
    success = "no known outcome" if week is None else f"{week:.0%} success"
    earlier = "" if before is None else f" ({before:.0%} the week before)"
    return [
        f"Last 7 days: {figures['week']['episodes']:,} episodes, {success}{earlier}.",
        f"Trials running: {figures['trials_running']}. Rechecks open: {figures['rechecks_open']}.",
    ]


def build_test_notice(destination: Destination, now: datetime) -> Notice:
    return _envelope(destination, TEST, now)


def headline(notice: Notice) -> str:
    if notice["type"] == TEST:
        return "This is a test. Notices will arrive here."
    return ", ".join(title for title, _, _ in sections(notice))


def sections(notice: Notice) -> Iterator[tuple[str, list[dict[str, str]], int]]:
    """Yield each non-empty topic's title, listed items and number left out, most urgent first."""
    for topic, section in _SECTIONS.items():
        part = notice["data"].get(topic)
        if part and (count := part["count"]):
            listed = part[section.key]
            yield f"{count:,} {section.one if count == 1 else section.many}", listed, count - len(listed)


def _envelope(destination: Destination, kind: str, now: datetime) -> Notice:
    project = destination.project.name
    data = {"project": project, "url": _url("queue", project)}
    return {"id": new_id("msg"), "type": kind, "timestamp": now.isoformat(), "data": data}


def _url(name: str, *args: str) -> str:
    return f"{settings.PUBLIC_URL}{reverse(name, args=args)}"
