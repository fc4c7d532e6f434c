import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.ops.fixtures import new_installation
from tests.ops.installation import free_port

pytestmark = pytest.mark.process


@pytest.fixture
def installation(tmp_path):
    with new_installation(tmp_path, migrated=False) as installation:
        yield installation


def test_help_needs_no_data_folder(installation):
    result = installation.run("--help")
    assert result.returncode == 0
    assert all(name in result.stdout for name in ("serve", "user", "token", "import", "verify"))
    assert not installation.home.exists()


def test_first_commands_can_start_together_and_keep_their_files_private(installation):
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: installation.run("token", "create", "--role", "agent"), range(3)))
    assert [(result.returncode, result.stderr) for result in results] == [(0, "")] * 3
    assert "3 events" in installation.run("verify").stdout
    assert (installation.home / "secret_key").stat().st_mode & 0o777 == 0o600
    assert [
        path for path in [installation.home, *installation.home.iterdir()] if path.stat().st_mode & 0o077
    ] == []


def test_import_reads_a_pipe_in_a_shell_set_up_for_another_django_project(installation):
    line = '{"family": "refunds", "task": "退款"}\n'
    result = installation.run("import", "/dev/stdin", "--json", stdin=line, DJANGO_SETTINGS_MODULE="other")
    assert json.loads(result.stdout)["episodes"] == 1


def test_a_wrong_setting_is_one_sentence(installation):
    result = installation.run("verify", MEMORYREVIEW_URL="memory.example.com")
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("Error: MEMORYREVIEW_URL must")


def test_a_database_that_is_down_gives_no_traceback_or_password(installation):
    url = f"postgres://ada:hunter2@127.0.0.1:{free_port()}/memory"
    result = installation.run("verify", MEMORYREVIEW_DATABASE_URL=url)
    assert result.returncode == 1
    assert result.stderr.startswith("Error: The database failed")
    assert "hunter2" not in result.stderr
