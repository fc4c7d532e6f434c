from tests.ops.fixtures import cli, installation  # noqa: F401
