"""Indexes for searching episodes. A database that cannot make its kind goes without, and searches slowly.

On SQLite, a later migration that rebuilds the episodes' table drops the triggers, and must make them again.
"""

from django.db import DatabaseError, migrations, transaction

TABLE = "memoryreview_episode_trigrams"
ROW = "(old.project_id << 40) + old.seq"
INDEXED = f"EXISTS (SELECT 1 FROM {TABLE}_docsize WHERE id = {ROW})"
REMOVE = f"INSERT INTO {TABLE} ({TABLE}, rowid, text) VALUES ('delete', {ROW}, old.search_text);"
ADD = f"INSERT INTO {TABLE} (rowid, text) VALUES ({ROW}, new.search_text);"

MAKE = {
    "sqlite": [
        f"CREATE VIRTUAL TABLE {TABLE} USING fts5"
        "(text, content='', detail=none, tokenize='trigram case_sensitive 1')",
        f"CREATE TRIGGER {TABLE}_update AFTER UPDATE OF search_text ON memoryreview_episode"
        f" WHEN old.search_text IS NOT new.search_text AND {INDEXED} BEGIN {REMOVE} {ADD} END",
        f"CREATE TRIGGER {TABLE}_delete AFTER DELETE ON memoryreview_episode"
        f" WHEN {INDEXED} BEGIN {REMOVE} END",
    ],
    "postgresql": [
        "CREATE EXTENSION IF NOT EXISTS pg_trgm",
        f"CREATE INDEX {TABLE} ON memoryreview_episode USING gin (search_text gin_trgm_ops)",
    ],
}
DROP = {
    "sqlite": [
        f"DROP TRIGGER IF EXISTS {TABLE}_update",
        f"DROP TRIGGER IF EXISTS {TABLE}_delete",
        f"DROP TABLE IF EXISTS {TABLE}",
    ],
    "postgresql": [f"DROP INDEX IF EXISTS {TABLE}"],
}


def make(apps, editor):
    first, *rest = MAKE[editor.connection.vendor]
    try:
        with transaction.atomic():
            editor.execute(first)
    except DatabaseError:
        return
    for statement in rest:
        editor.execute(statement)


def drop(apps, editor):
    for statement in DROP[editor.connection.vendor]:
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("memoryreview", "0001_initial")]
    operations = [migrations.RunPython(make, drop)]
