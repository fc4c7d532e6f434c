"""Removes erased text from outside our own tables: sessions, task results, backups and SQLite's files."""

import fcntl
import logging

from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.db import DatabaseError, connection, transaction
from django.utils import timezone
from django_q.models import Task
from django_q.tasks import async_task

from memoryreview.core.episodes import search_index
from memoryreview.lib import limits
from memoryreview.models import Chore
from memoryreview.ops import backups

logger = logging.getLogger(__name__)

_SCRUB_CHORE = "scrub the files"
_TASK_SECONDS = 3600
# VACUUM blocks every writer while it runs, so it is skipped for a larger file.
_MAX_VACUUM_BYTES = 256 * limits.MB


def schedule_scrub() -> None:
    """Clear sessions and task results inside the erasure's transaction, and scrub the files on commit."""
    _drop_unread_toasts()
    # A task's arguments are only ids, but a failed task's traceback may contain erased text.
    Task.objects.update(result=None)
    # If this process dies first, the sweep finds the row.
    Chore.objects.update_or_create(name=_SCRUB_CHORE, defaults={"due_at": timezone.now()})
    transaction.on_commit(scrub_files)


def _drop_unread_toasts() -> None:
    for session in Session.objects.iterator():
        data = session.get_decoded()
        if data.pop("_messages", None):
            Session.objects.filter(pk=session.pk).update(session_data=SessionStore().encode(data))


def scrub_pending() -> bool:
    """Return whether the files may still hold erased text."""
    return Chore.objects.filter(name=_SCRUB_CHORE).exists()


def sweep() -> None:
    """Queue an unfinished scrub as its own task, since a large database takes longer than a tick may."""
    if scrub_pending():
        async_task("memoryreview.tasks.scrub_files", timeout=_TASK_SECONDS)


def scrub_files() -> None:
    """Rewrite the files that may hold erased text. If that cannot be done now, the sweep retries it."""
    try:
        with (settings.HOME / "scrub.lock").open("w") as lock:
            # Two at once would each delete the backup that the other is making.
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _scrub()
    except BlockingIOError:
        return
    except (DatabaseError, OSError) as error:
        logger.error("Erased text is still in the files under %s: %s", settings.HOME, error)


def _scrub() -> None:
    if (chore := Chore.objects.filter(name=_SCRUB_CHORE).first()) is None:
        return
    search_index.rewrite()
    backups.replace_automatic()
    if connection.vendor != "sqlite" or _rewrite_sqlite():
        Chore.objects.filter(name=_SCRUB_CHORE, due_at=chore.due_at).delete()


def _rewrite_sqlite() -> bool:
    """Rewrite the database file and empty its WAL. Return False if a reader still needs the old pages."""
    with connection.cursor() as cursor:
        size = cursor.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        # secure_delete zeroes what is freed, but not the stale copies that moving rows between pages leaves.
        if size.fetchone()[0] <= _MAX_VACUUM_BYTES:
            cursor.execute("VACUUM")
        return not cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
