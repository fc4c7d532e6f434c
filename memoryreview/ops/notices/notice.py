"""A notice, as the JSON that every kind of destination is written from.

It holds ids, family names, counts and links. Erasure cannot reach what has left, so it never holds
a memory's text or a subject.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.conf import settings
from django.urls import reverse

from memoryreview.models import Destination
from memoryreview.models.fields import new_id
from memoryreview.ops.notices.news import Item

Notice = dict[str, Any]

MOST_LISTED = 10
TEST = "notice.test"


def about(destination: Destination, by_topic: dict[str, list[Item]], now: datetime) -> Notice:
    notice = _envelope(destination, "proposals.waiting", now)
    project = destination.project.name
    for topic, items in by_topic.items():
        listed = [
            {"id": item.id, "family": item.family, "url": _url("proposal", project, item.id)}
            for item in items[:MOST_LISTED]
        ]
        notice["data"][topic] = {"count": len(items), "proposals": listed}
    notice["data"]["overdue"]["days"] = destination.overdue_days
    return notice


def trial(destination: Destination, now: datetime) -> Notice:
    return _envelope(destination, TEST, now)


def headline(notice: Notice) -> str:
    if notice["type"] == TEST:
        return "This is a test. Notices will arrive here."
    return ", ".join(title for title, _, _ in sections(notice))


def sections(notice: Notice) -> Iterator[tuple[str, list[dict[str, str]], int]]:
    """Each topic that has news, the most urgent first: its title, its list, and how many more there are."""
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
