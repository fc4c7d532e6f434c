import pytest

from tests.web.forms import Tab


@pytest.fixture
def reviewer(world):
    return world.browser("reviewer")


@pytest.fixture
def tab(world):
    return lambda path, role="reviewer": Tab(world.browser(role), f"/p/default/{path}")
