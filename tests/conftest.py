import gc
from functools import cache

import pytest
from django.contrib.contenttypes.management import create_contenttypes
from django.db import connection
from django.db.models.signals import post_migrate

from tests.lock_guard import no_checks_under_the_lock
from tests.paths import ROOT
from tests.world import World

# Races, migrations, search, erasure, backups, and what SQLite and PostgreSQL store differently.
DATABASE_MATTERS = (
    "browser/test_two_reviewers.py",
    "core/episodes",
    "erasure/test_erasing.py",
    "erasure/test_files.py",
    "learning/failures",
    "learning/patterns/test_scan.py",
    "trials/test_overview.py",
    "trials/test_verdicts.py",
    "ops/test_backup.py",
    "ops/test_deployment.py",
    "recall/test_prepared.py",
    "releases",
    "review/test_lock.py",
    "review/test_races.py",
    "sessions/test_notes.py",
)
# End-to-end and randomised tests. So is every test that starts a process or a browser.
SLOW = (
    "demo",
    "fuzz",
    "releases",
    "review/test_state_machine.py",
    "stream",
    "web/test_every_link.py",
)


def pytest_configure(config):
    config.addinivalue_line("markers", "postgres: has no meaning on SQLite, and is left out there")
    config.addinivalue_line("markers", "database: CI runs it on PostgreSQL too")
    config.addinivalue_line("markers", "slow: `make test-slow` runs it, and `make test` does not")


def pytest_sessionstart():
    """The app uses neither table, and filling them again would slow every test that empties the database."""
    post_migrate.disconnect(create_contenttypes)
    post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")


def pytest_itemcollected(item):
    if any(map(item.path.is_relative_to, _resolve(DATABASE_MATTERS))):
        item.add_marker("database")
    starts_program = any(map(item.get_closest_marker, ("process", "browser")))
    if starts_program or any(map(item.path.is_relative_to, _resolve(SLOW))):
        item.add_marker("slow")


@cache
def _resolve(names):
    """Strictly, so that a file that was renamed cannot drop out of its list unnoticed."""
    return [(ROOT / "tests" / name).resolve(strict=True) for name in names]


def pytest_collection_modifyitems(config, items):
    """Deselected rather than skipped, so that CI can treat every skip as a failure."""
    on_postgres = connection.vendor == "postgresql"
    meaningless = _needs_no_database if on_postgres else lambda item: item.get_closest_marker("postgres")
    left_out = set(filter(meaningless, items))
    items[:] = [item for item in items if item not in left_out]
    config.hook.pytest_deselected(items=list(left_out))


def pytest_collection_finish():
    """The SDKs that were imported leave a large heap, which the collector need not keep walking."""
    gc.freeze()


def _needs_no_database(item):
    """It would only repeat its run on SQLite."""
    marked = any(map(item.get_closest_marker, ("django_db", "postgres", "process")))
    return not marked and not {"db", "transactional_db", "installation"} & set(item.fixturenames)


@pytest.fixture
def world(db):
    """Whatever a test does in it, no check may run under the lock, and the log must verify afterwards."""
    world = World()
    with no_checks_under_the_lock():
        yield world
    assert world.fault() is None
