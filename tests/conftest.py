import gc

import pytest
from django.contrib.contenttypes.management import create_contenttypes
from django.db import connection
from django.db.models.signals import post_migrate

from tests.world import World


def pytest_configure(config):
    config.addinivalue_line("markers", "postgres: has no meaning on SQLite, and is left out there")


def pytest_sessionstart():
    """The app uses neither table, and filling them again would slow every test that empties the database."""
    post_migrate.disconnect(create_contenttypes)
    post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")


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
    gc.set_threshold(20_000)


def _needs_no_database(item):
    """It would only repeat its run on SQLite."""
    marked = any(map(item.get_closest_marker, ("django_db", "postgres", "process")))
    return not marked and not {"db", "transactional_db", "installation"} & set(item.fixturenames)


@pytest.fixture
def world(db):
    """Whatever a test does in it, the log must still verify afterwards."""
    world = World()
    yield world
    assert world.fault() is None
