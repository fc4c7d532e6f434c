"""Adds and removes the demo project, which is identified by its `is_demo` flag and never by its name."""

from itertools import count
from pathlib import Path

from django.conf import settings
from django.db import IntegrityError, transaction

from memoryreview.demo.builder import DemoBuilder
from memoryreview.demo.recorded_answers import Solver, play_back
from memoryreview.demo.story import (
    accounts,
    bookings,
    delays,
    goodwill,
    invoices,
    refunds,
    routing,
    tool_desk,
    warranty,
)
from memoryreview.lib import llm
from memoryreview.lib.errors import Conflict
from memoryreview.models import Head, Project

# The queue shows the oldest first, and `accounts` cites episodes of the families before it.
_CHAPTERS = (bookings, tool_desk, routing, refunds, warranty, delays, invoices, goodwill, accounts)


def demo_project() -> Project | None:
    return Project.objects.filter(is_demo=True).first()


def add_demo(solve: Solver = play_back) -> Project:
    """Create the demo project in one transaction."""
    # The recall index gets these versions before they are committed. That is safe only here: nobody else
    # can see the new families until then, and after a rollback their ids are never used again.
    # The user's models are paused: the demo calls none, and its answers are for prompts ranked by keywords.
    with transaction.atomic(), llm.paused():
        project = _create_project()
        demo = DemoBuilder(project, solve)
        for chapter in _CHAPTERS:
            chapter.build(demo)
        demo.close()
    return project


def offer_demo() -> Project | None:
    """Add the demo, unless it is there or was once removed. Returns the project if it is new."""
    return None if demo_project() or _removed_flag_file().exists() else add_demo()


def remove_demo() -> bool:
    """Delete the demo's project and all that is in it, whoever added it. False if there is none."""
    with transaction.atomic():
        # Take the project's lock, so that no write is in progress.
        head = Head.objects.select_for_update().filter(project__is_demo=True).first()
        if head is None:
            return False
        head.project.delete()
        _removed_flag_file().touch()
    return True


def _create_project() -> Project:
    taken = set(Project.objects.values_list("name", flat=True))
    if existing := demo_project():
        raise Conflict(f"The demo is already there, as the project {existing.name!r}.")
    names = ("demo" if number == 1 else f"demo-{number}" for number in count(1))
    try:
        # Not `ensure_project`, which would adopt a project that someone made a moment ago.
        project = Project.objects.create(name=next(name for name in names if name not in taken), is_demo=True)
    except IntegrityError:
        raise Conflict("Another project took the demo's name just now. Try again.") from None
    Head.objects.create(project=project)
    return project


def _removed_flag_file() -> Path:
    return Path(settings.HOME) / "demo-removed"
