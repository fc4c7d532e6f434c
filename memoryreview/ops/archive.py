"""The backup file: a zip with a manifest, and one JSON Lines member for each table.

The manifest names the migration that the tables stood at. Backup and restore both use that migration's
models, so any later release can restore the file, on SQLite or PostgreSQL.
"""

import json
import os
import tempfile
import zipfile
import zlib
from base64 import b64encode
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import islice
from pathlib import Path
from typing import IO, Any

from django.core.exceptions import ValidationError
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model
from django.utils import timezone

from memoryreview.core.audit.queries import snapshot
from memoryreview.core.episodes import receipts
from memoryreview.lib.errors import Conflict, Invalid
from memoryreview.models import Project, User
from memoryreview.models.queries import insert_many

_APP, _FORMAT, _MANIFEST = "memoryreview", 1, "memoryreview-backup.json"
_BATCH_SIZE = 100
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    TypeError,
    ValueError,
    ValidationError,
)


def is_backup(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return _MANIFEST in archive.namelist()
    except zipfile.BadZipFile:
        return False


def last_migration() -> str | None:
    return max(
        (name for app, name in MigrationLoader(connection).applied_migrations if app == _APP), default=None
    )


def write(path: Path) -> int:
    """Write a consistent backup without blocking writers, and return the number of rows.

    The file appears complete or not at all.
    """
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f"{path.name}.") as scratch:
        with (draft := Path(scratch) / "draft").open("wb") as file:
            rows = write_to(file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    return rows


def restore(path: Path) -> int:
    """Load a backup into a database that has no project and no user. Return the number of rows."""
    if not is_backup(path):
        raise Invalid(f"{path} is not a whole file from memoryreview backup.")
    if Project.objects.exists() or User.objects.exists():
        raise Conflict(
            "This database is in use, and a restore overwrites nothing. "
            "Point MEMORYREVIEW_HOME or MEMORYREVIEW_DATABASE_URL at a new one."
        )
    try:
        with zipfile.ZipFile(path) as archive:
            migration = _migration_of(archive)
            _migrate(_APP, migration)
            rows = _load(archive, _models_at(migration))
    except _CORRUPTION_ERRORS as error:
        raise Invalid(f"{path} is damaged ({type(error).__name__}), so nothing was restored.") from error
    finally:
        _migrate()
    # The first release left the tables of many-to-many links out of its backups.
    receipts.relink()
    return rows


def write_to(file: IO[bytes]) -> int:
    rows = 0
    with snapshot(), zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        migration = last_migration() or ""
        manifest = {"format": _FORMAT, "migration": migration, "at": timezone.now().isoformat()}
        archive.writestr(_MANIFEST, json.dumps(manifest))
        for model in _models_at(migration):
            with archive.open(_member_name(model), "w", force_zip64=True) as member:
                for row in model._base_manager.order_by("pk").values().iterator(_BATCH_SIZE):
                    member.write(json.dumps(row, default=_to_json).encode() + b"\n")
                    rows += 1
    return rows


def _to_json(value: date | bytes | memoryview) -> str:
    """Encode a value in the form that its field's `to_python` reads back."""
    return value.isoformat() if isinstance(value, date) else b64encode(value).decode()


def _migration_of(archive: zipfile.ZipFile) -> str:
    manifest = json.loads(archive.read(_MANIFEST))
    if manifest["format"] > _FORMAT or (_APP, manifest["migration"]) not in MigrationLoader(None).graph.nodes:
        raise Invalid("This backup was written by a newer release of memoryreview. Upgrade to restore it.")
    return str(manifest["migration"])


def _load(archive: zipfile.ZipFile, models: list[type[Model]]) -> int:
    rows = 0
    # Both databases check foreign keys at the commit, so the order of the tables does not matter.
    with transaction.atomic(), connection.cursor() as cursor:
        for model in models:
            # Even an unused database can hold a heartbeat and a sign-in link.
            cursor.execute(f"DELETE FROM {connection.ops.quote_name(model._meta.db_table)}")
            if model._meta.auto_created and _member_name(model) not in archive.namelist():
                continue
            with archive.open(_member_name(model)) as member:
                instances = _instances(model, member)
                while batch := list(islice(instances, _BATCH_SIZE)):
                    insert_many(batch, with_ids=True)
                    rows += len(batch)
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)
    return rows


def _instances(model: type[Model], lines: Iterable[bytes]) -> Iterator[Model]:
    fields = model._meta.fields
    for line in lines:
        row: dict[str, Any] = json.loads(line)
        yield model(*(field.to_python(row[field.attname]) for field in fields))


def _models_at(migration: str) -> list[type[Model]]:
    app = MigrationLoader(None).project_state((_APP, migration)).apps.get_app_config(_APP)
    return list(app.get_models(include_auto_created=True))


def _member_name(model: type[Model]) -> str:
    return f"{model._meta.model_name}.jsonl"


def _migrate(*target: str) -> None:
    call_command("migrate", *target, interactive=False, verbosity=0, skip_checks=True)
