"""The automatic backups that are made in the data folder before each migration."""

from pathlib import Path

from django.conf import settings
from django.db import connection
from django.utils import timezone

from memoryreview.ops import archive

_KEPT = 3


def automatic() -> list[Path]:
    """Return the automatic backups, oldest first, including any that a crash left half written."""
    return sorted(_folder().glob("auto-*"))


def make_automatic() -> None:
    """Make a backup and delete old ones.

    One is kept per migration, so that an upgrade that keeps failing cannot push out the earlier backups.
    """
    if (migration := archive.last_migration()) is None:
        return
    _folder().mkdir(mode=0o700, exist_ok=True)
    ending = f"-{migration.partition('_')[0]}"
    made = _copy_to(_folder() / f"auto-{timezone.now():%Y%m%dT%H%M%S.%fZ}{ending}.part")
    others = [path for path in automatic() if path != made]
    kept = [path for path in others if path.suffix != ".part" and not path.stem.endswith(ending)][1 - _KEPT :]
    for path in set(others) - set(kept):
        path.unlink(missing_ok=True)


def _copy_to(draft: Path) -> Path:
    try:
        if connection.vendor == "sqlite":
            # This is much faster than an archive, and the copy opens directly.
            connection.cursor().execute("VACUUM INTO %s", [str(draft)])
            return draft.replace(draft.with_suffix(".sqlite3"))
        with draft.open("wb") as file:
            archive.write_to(file)
        return draft.replace(draft.with_suffix(".zip"))
    finally:
        draft.unlink(missing_ok=True)


def replace_automatic() -> None:
    """Replace all automatic backups with a new one.

    The old ones are deleted first, so that erased text is gone even if the disk is too full for the new one.
    """
    if old := automatic():
        for path in old:
            path.unlink(missing_ok=True)
        make_automatic()


def _folder() -> Path:
    return Path(settings.HOME) / "backups"
