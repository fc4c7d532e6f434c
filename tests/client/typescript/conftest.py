import json
import shutil
from pathlib import Path

import pytest

from tests.client.typescript.node import PACKAGE, Project


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A copy of the folder `project`, with the packed client installed."""
    if not (shutil.which("node") and shutil.which("npm")):
        pytest.skip("The TypeScript client's tests need Node 20 or newer, with npm.")
    if not (PACKAGE / "node_modules").is_dir():
        pytest.skip("The TypeScript client's tests need its packages. Run `npm ci` in clients/typescript.")
    folder = tmp_path_factory.mktemp("typescript") / "project"
    project = Project(shutil.copytree(Path(__file__).parent / "project", folder))
    project.install()
    return project


@pytest.fixture
def play(project, live_server, transactional_db, world):
    """Run a function of scenarios.js, and return its result. An unhandled rejection fails it."""

    def play(name):
        env = {"MEMORYREVIEW_URL": live_server.url, "MEMORYREVIEW_TOKEN": world.agent.token}
        return json.loads(project.run("node", "scenarios.js", name, **env))

    return play
