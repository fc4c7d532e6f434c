import pytest

from tests.ingest.stores.samples import FILES
from tests.ingest.tables.reader import read


@pytest.fixture
def store(tmp_path):
    """Reads the sample of this name, or other content under its name."""

    def load(name, content=None, format=None, **options):
        return read(tmp_path / name, FILES[name][1] if content is None else content, format, **options)

    return load
