import os

import pytest

from tests.client.frameworks.mock_model import isolated_model


@pytest.fixture(autouse=True)
def model(tmp_path):
    with isolated_model(tmp_path) as model:
        yield model


@pytest.fixture
def served(model, live_server, transactional_db, world):
    world.memory("Greet the customer by name.")
    os.environ.update(MEMORYREVIEW_URL=live_server.url, MEMORYREVIEW_TOKEN=world.agent.token)
    return world
