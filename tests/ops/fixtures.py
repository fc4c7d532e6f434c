"""Fixtures for the tests of the command line, the importers and the processes."""

import os
import secrets
import shutil
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
from click.testing import CliRunner
from django.conf import settings

from memoryreview.cli import main
from tests.ops.installation import Installation


@pytest.fixture
def cli(db, monkeypatch):
    """Runs a command in this process, on the test database. An exception that escapes fails the test."""
    # A command sets up the whole process, and other tests have to live in this one.
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")
    monkeypatch.setattr("django.setup", lambda: None)
    monkeypatch.setattr("os.umask", lambda mask: mask)

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def installation(tmp_path):
    with new_installation(tmp_path) as installation:
        yield installation


@cache
def _migrated_home():
    """Migrating takes seconds, so it is done once and copied."""
    first = Installation(Path(tempfile.mkdtemp(dir=settings.HOME)))
    assert first.run("verify").returncode == 0
    return first.home


@contextmanager
def new_installation(folder, *, migrated=True):
    """With an empty database of the kind under test. Without `migrated`, it is as before the first run."""
    url = os.environ.get("TEST_DATABASE_URL", "")
    if not url.startswith("postgres"):
        installation = Installation(folder)
        if migrated:
            installation.home.mkdir(mode=0o700, parents=True)
            for file in _migrated_home().glob("memoryreview.sqlite3*"):
                shutil.copy(file, installation.home)
        yield installation
        return
    name = f"test_process_{secrets.token_hex(6)}"
    with psycopg.connect(url, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            yield Installation(folder, urlsplit(url)._replace(path=f"/{name}").geturl())
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")
