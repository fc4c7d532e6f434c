"""Adds the demo's project, and removes it. It is known by its flag, never by its name."""

from itertools import count
from pathlib import Path

from django.conf import settings
from django.db import IntegrityError, transaction

from memoryreview.demo.desk import Desk
from memoryreview.demo.recorded_answers import Solver, play_back
from memoryreview.demo.story import accounts, delays, goodwill, invoices, refunds, routing, warranty
from memoryreview.lib.errors import Conflict
from memoryreview.models import Head, Project
from memoryreview.recall import vectors

# The queue shows the oldest first, and `accounts` cites episodes of the families before it.
_CHAPTERS = (routing, refunds, warranty, delays, invoices, goodwill, accounts)


def demo_project() -> Project | None:
    return Project.objects.filter(is_demo=True).first()


def add_demo(solve: Solver = play_back) -> Project:
    """All or nothing."""
    # Recall's index learns of these versions before they are committed. That is safe here alone: nobody else
    # can see the new families until then, and after a rollback their ids are never used again.
    # Its recorded answers are to prompts that were ranked by words.
    with transaction.atomic(), vectors.paused():
        project = _create_project()
        desk = Desk(project, solve)
        for chapter in _CHAPTERS:
            chapter.tell(desk)
        desk.close()
    return project


def offer_demo() -> Project | None:
    """Add the demo, unless it is there or was once removed. Returns the project if it is new."""
    return None if demo_project() or _removal_mark().exists() else add_demo()


def remove_demo() -> bool:
    """Delete the demo's project and all that is in it, whoever added it. False if there is none."""
    with transaction.atomic():
        # The project's lock, so that no write is half way through.
        head = Head.objects.select_for_update().filter(project__is_demo=True).first()
        if head is None:
            return False
        head.project.delete()
        _removal_mark().touch()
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


def _removal_mark() -> Path:
    return Path(settings.HOME) / "demo-removed"
