import pytest
from click.testing import CliRunner

from memoryreview.client.cli import main


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """The current folder is a scratch repository, and the home is a scratch one too."""
    (folder := tmp_path / "refunds" / ".git").mkdir(parents=True)
    monkeypatch.chdir(folder.parent)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "*")
    return folder.parent


@pytest.fixture
def connected(repository, live_server, transactional_db, world, monkeypatch):
    monkeypatch.setenv("MEMORYREVIEW_URL", live_server.url)
    monkeypatch.setenv("MEMORYREVIEW_TOKEN", world.agent.token)
    return world


@pytest.fixture
def command():
    def run(*arguments, status=0, stdin=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
