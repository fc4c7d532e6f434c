import pytest
from click.testing import CliRunner

from memoryreview.client.sync.command import sync as command


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "memory"


@pytest.fixture
def sync(live_server, transactional_db, world, folder, monkeypatch):
    """Runs the command, asserts its exit status, and returns all that it printed."""
    monkeypatch.setenv("MEMORYREVIEW_URL", live_server.url)
    monkeypatch.setenv("MEMORYREVIEW_TOKEN", world.agent.token)

    def run(*options, status=0, to=folder, family="refunds"):
        arguments = [str(to), "--family", family, *options]
        result = CliRunner().invoke(command, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run
