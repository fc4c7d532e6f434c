"""Indexes for searching episodes. A database that cannot make its kind goes without, and searches slowly.

On SQLite, a later migration that rebuilds the episodes' table drops the triggers, and must make them again.
"""

import logging
import re

from django.db import DatabaseError, migrations, transaction

TABLE = "memoryreview_episode_trigrams"
ROW = "(old.project_id << 40) + old.seq"
INDEXED = f"EXISTS (SELECT 1 FROM {TABLE}_docsize WHERE id = {ROW})"
REMOVE = f"INSERT INTO {TABLE} ({TABLE}, rowid, text) VALUES ('delete', {ROW}, old.search_text || ' ');"
ADD = f"INSERT INTO {TABLE} (rowid, text) VALUES ({ROW}, new.search_text || ' ');"

UNSUPPORTED = "no such module|no such tokenizer|InsufficientPrivilege|FeatureNotSupported|UndefinedFile"

MAKE = {
    "sqlite": [
        f"CREATE VIRTUAL TABLE {TABLE} USING fts5"
        "(text, content='', detail=none, tokenize='trigram case_sensitive 1')",
        f"CREATE VIRTUAL TABLE {TABLE}_known USING fts5vocab({TABLE}, row)",
        f"CREATE TRIGGER {TABLE}_update AFTER UPDATE OF search_text ON memoryreview_episode"
        f" WHEN old.search_text IS NOT new.search_text AND {INDEXED} BEGIN {REMOVE} {ADD} END",
        f"CREATE TRIGGER {TABLE}_delete AFTER DELETE ON memoryreview_episode"
        f" WHEN {INDEXED} BEGIN {REMOVE} END",
    ],
    "postgresql": [
        "CREATE EXTENSION IF NOT EXISTS pg_trgm",
        # The extension may have been there already, in a schema that is not searched.
        f"""DO $$ BEGIN EXECUTE 'CREATE INDEX {TABLE} ON memoryreview_episode USING gin (search_text '
            || (SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'pg_trgm')
            || '.gin_trgm_ops)'; END $$""",
    ],
}
DROP = {
    "sqlite": [
        f"DROP TRIGGER IF EXISTS {TABLE}_update",
        f"DROP TRIGGER IF EXISTS {TABLE}_delete",
        f"DROP TABLE IF EXISTS {TABLE}_known",
        f"DROP TABLE IF EXISTS {TABLE}",
    ],
    "postgresql": [f"DROP INDEX IF EXISTS {TABLE}"],
}


def make(apps, editor):
    try:
        with transaction.atomic():
            for statement in MAKE[editor.connection.vendor]:
                editor.execute(statement)
    except DatabaseError as error:
        if not re.search(UNSUPPORTED, f"{type(error.__cause__).__name__} {error}"):
            raise
        logging.getLogger(__name__).warning("Episode search will read every episode: %s", error)


def drop(apps, editor):
    for statement in DROP[editor.connection.vendor]:
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("memoryreview", "0001_initial")]
    operations = [migrations.RunPython(make, drop)]
