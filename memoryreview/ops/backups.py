"""The copies of the database that are made in the data folder before each migration."""

from pathlib import Path

from django.conf import settings
from django.db import connection
from django.utils import timezone

from memoryreview.ops import archive

_KEPT = 3


def automatic() -> list[Path]:
    """Oldest first, with any that a crash left half written."""
    return sorted(_folder().glob("auto-*"))


def make_automatic() -> None:
    """One copy for each migration, so that an upgrade that keeps failing cannot push the earlier ones out."""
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
            # Far quicker than an archive, and it opens as it is.
            connection.cursor().execute("VACUUM INTO %s", [str(draft)])
            return draft.replace(draft.with_suffix(".sqlite3"))
        with draft.open("wb") as file:
            archive.write_to(file)
        return draft.replace(draft.with_suffix(".zip"))
    finally:
        draft.unlink(missing_ok=True)


def replace_automatic() -> None:
    """The old ones go first: a full disk must not keep erased text alive."""
    if old := automatic():
        for path in old:
            path.unlink(missing_ok=True)
        make_automatic()


def _folder() -> Path:
    return Path(settings.HOME) / "backups"
