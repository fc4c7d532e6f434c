"""On SQLite, a full-text index of episodes. It only narrows a search, and never decides what matches.

A worker adds episodes in order, so a write pays nothing for it. Whatever is newer is searched row by row.
Triggers follow later changes to an indexed row. PostgreSQL needs none of this: it keeps its own index.
"""

import sys
import time
from collections.abc import Iterator
from datetime import timedelta

from django.db import connection, transaction
from django.db.models import F, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.functions import Length
from django.utils import timezone
from django_q.tasks import async_task

from memoryreview.lib import limits
from memoryreview.models import Chore, Episode, Event, Project

CHORE = "index episodes"
# Made by the migration 0002_episode_search, if this SQLite has FTS5's trigram tokenizer.
_TABLE = "memoryreview_episode_trigrams"
# A rowid holds the project's id in its high bits, and the episode's `seq` in this many low bits.
_SEQ_BITS = 40
_MAX_TRIGRAMS, _MAX_TRIGRAMS_PER_PAIR = 24, 200
# Each step holds the database's write lock, so it is short, and waiting writers get a turn after it.
_CHARACTERS_IN_A_STEP, _EPISODES_IN_A_STEP, _PAGES_IN_A_STEP = limits.MB, 2000, 1000
_PAUSE_SECONDS = 0.1
_IMPORT_WINDOW, _IMPORT_EVENTS = timedelta(seconds=5), 1500
# So that a text's last two characters begin a trigram too. The triggers add the same.
_PADDED = RawSQL("search_text || ' '", [])
_LOST_AFTER = timedelta(minutes=1)


def exists() -> bool:
    return connection.vendor == "sqlite" and bool(
        _query_int("SELECT 1 FROM sqlite_master WHERE name = %s", _TABLE)
    )


def newest(
    found: QuerySet[Episode], project: Project, words: list[str], count: int, before: int | None
) -> QuerySet[Episode]:
    """Narrow `found` to at least its newest `count` episodes, using the index to look for the words."""
    # Read this before the known trigrams, so that they cover every episode that counts as indexed.
    base, indexed = project.pk << _SEQ_BITS, _last_indexed(project)
    if not (match := _match_expression(words)):
        return found
    newer, newer_values = (
        found.filter(seq__gt=indexed).order_by("-seq").values("seq")[:count].query.sql_with_params()
    )
    same = found.filter(seq=RawSQL("candidate.rowid - %s", [base])).order_by().values("seq")
    older, older_values = same.query.sql_with_params()
    seqs = f"""
        SELECT * FROM ({newer}) UNION ALL SELECT * FROM (
            SELECT rowid - %s FROM {_TABLE} AS candidate
            WHERE {_TABLE} MATCH %s AND rowid BETWEEN %s AND %s AND EXISTS ({older})
            ORDER BY rowid DESC LIMIT %s
        )"""
    values = [
        *newer_values,
        base,
        match,
        base,
        base + min(indexed, before or indexed),
        *older_values,
        count,
    ]
    return Episode.objects.filter(project=project, seq__in=RawSQL(seqs, values))


def _match_expression(words: list[str]) -> str:
    """Return the FTS5 query for the words, or an empty string if the index cannot help."""
    starts = sorted((start, word[start : start + 3]) for word in words for start in range(len(word) - 2))
    # Prefer trigrams from the ends of words, where similar ids differ.
    chosen = list(dict.fromkeys(trigram for _, trigram in reversed(starts)))[:_MAX_TRIGRAMS]
    pairs = (_beginning_with(word) for word in words if len(word) == 2 and not word.isascii())
    return " AND ".join(filter(None, [*map(_quoted, chosen), *pairs]))


def _beginning_with(pair: str) -> str:
    """Return a query for the trigrams that start with a two-character word, as most Chinese words are.

    It is empty if there are many of them, as a scan finds such a common word quickly.
    """
    sql = f"SELECT term FROM {_TABLE}_known WHERE term >= %s AND term <= %s LIMIT %s"
    with connection.cursor() as cursor:
        known = cursor.execute(sql, [pair, pair + chr(sys.maxunicode), _MAX_TRIGRAMS_PER_PAIR]).fetchall()
    trigrams = [trigram for (trigram,) in known] or [f"{pair} "]
    return f"({' OR '.join(map(_quoted, trigrams))})" if len(trigrams) < _MAX_TRIGRAMS_PER_PAIR else ""


def _quoted(trigram: str) -> str:
    return '"{}"'.format(trigram.replace('"', '""'))


def wake_worker() -> None:
    behind = exists() and any(_last_seq_of_next_step(project) for project in Project.objects.all())
    if behind and Chore.claim(CHORE, _LOST_AFTER):
        async_task("memoryreview.tasks.index_episodes")


def fill() -> Iterator[None]:
    """Index the episodes that are not indexed yet, yielding after each step."""
    for project in Project.objects.all() if exists() else ():
        while last := _last_seq_of_next_step(project):
            with transaction.atomic():
                rows = _unindexed(project).filter(seq__lte=last)
                numbered = rows.values_list(F("seq") + (project.pk << _SEQ_BITS), _PADDED)
                select, values = numbered.query.sql_with_params()
                _query_int(f"INSERT INTO {_TABLE} (rowid, text) {select}", *values)
            time.sleep(_PAUSE_SECONDS)
            yield


def rewrite() -> None:
    """Merge the whole index, which is the only way to make FTS5 physically delete removed text."""
    pages = -_PAGES_IN_A_STEP
    while exists() and _merged_any(pages):
        pages = _PAGES_IN_A_STEP
        time.sleep(_PAUSE_SECONDS)


def _merged_any(pages: int) -> bool:
    """Do one step of a merge, and return whether it did any work. Negative `pages` start a full merge."""
    before = _query_int("SELECT total_changes()")
    _query_int(f"INSERT INTO {_TABLE} ({_TABLE}, rank) VALUES ('merge', %s)", pages)
    return _query_int("SELECT total_changes()") - before >= 2


def _last_seq_of_next_step(project: Project) -> int:
    """Return the last `seq` to index next, or 0 if there is none or an import is running."""
    recent = Event.objects.filter(project=project, at__gt=timezone.now() - _IMPORT_WINDOW)
    if recent[_IMPORT_EVENTS:].exists():
        return 0
    last, characters = 0, 0
    sizes = _unindexed(project).values_list("seq", Length("search_text"))[:_EPISODES_IN_A_STEP]
    for last, size in sizes.iterator(20):  # noqa: B007
        if (characters := characters + (size or 0)) >= _CHARACTERS_IN_A_STEP:
            break
    return last


def _unindexed(project: Project) -> QuerySet[Episode]:
    return Episode.objects.filter(project=project, seq__gt=_last_indexed(project)).order_by("seq")


def _last_indexed(project: Project) -> int:
    base = project.pk << _SEQ_BITS
    sql = f"SELECT max(id) - %s FROM {_TABLE}_docsize WHERE id >= %s AND id < %s"
    return _query_int(sql, base, base, base + (1 << _SEQ_BITS))


def _query_int(sql: str, *values: str | int) -> int:
    with connection.cursor() as cursor:
        row = cursor.execute(sql, values).fetchone()
    return int(row[0] or 0) if row else 0
