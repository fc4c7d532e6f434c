"""Where erased text can linger outside our own tables."""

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

_OWED = "scrub the files"
_TASK_SECONDS = 3600
# Rewriting the file holds up every writer for as long as it takes.
_LARGEST_REWRITTEN = 256 * limits.MB


def clear() -> None:
    """Call it inside the erasure's transaction. The files follow once that has committed."""
    _drop_unread_toasts()
    # A task takes ids only, but the traceback of one that failed could quote anything.
    Task.objects.update(result=None)
    # If this process dies first, the sweep finds the row.
    Chore.objects.update_or_create(name=_OWED, defaults={"due_at": timezone.now()})
    transaction.on_commit(scrub_files)


def _drop_unread_toasts() -> None:
    for session in Session.objects.iterator():
        data = session.get_decoded()
        if data.pop("_messages", None):
            Session.objects.filter(pk=session.pk).update(session_data=SessionStore().encode(data))


def files_owed() -> bool:
    return Chore.objects.filter(name=_OWED).exists()


def sweep() -> None:
    """As a task of its own, since a large database takes longer than a tick may."""
    if files_owed():
        async_task("memoryreview.tasks.scrub_files", timeout=_TASK_SECONDS)


def scrub_files() -> None:
    """Safe to call at any time. What cannot be done now stays owed."""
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
    if (owed := Chore.objects.filter(name=_OWED).first()) is None:
        return
    search_index.rewrite()
    backups.replace_automatic()
    if connection.vendor != "sqlite" or _rewrite_sqlite():
        Chore.objects.filter(name=_OWED, due_at=owed.due_at).delete()


def _rewrite_sqlite() -> bool:
    """False while a reader still needs the old pages."""
    with connection.cursor() as cursor:
        size = cursor.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        # secure_delete zeroes what is freed, but not the stale copies that moving rows between pages leaves.
        if size.fetchone()[0] <= _LARGEST_REWRITTEN:
            cursor.execute("VACUUM")
        return not cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
