import json

import pytest

from memoryreview.ingest.reader import FileReader
from memoryreview.ingest.source import Options
from memoryreview.schemas.episodes import EpisodeIn


@pytest.fixture
def bodies(tmp_path):
    """What a file of these records yields, with its format left to be recognised."""

    def read(*records, path=None, **options):
        if path is None:
            path = tmp_path / "traces"
            path.write_text(
                "\n".join(each if isinstance(each, str) else json.dumps(each) for each in records)
            )
        reader = FileReader(Options(**{"family": "refunds"} | options), tmp_path)
        return [record.body for record in reader.records(path)]

    return read


@pytest.fixture
def episode(bodies):
    def read(*records, **options):
        found = bodies(*records, **options)
        assert not [body for body in found if isinstance(body, Exception)]
        (only,) = [body for body in found if isinstance(body, EpisodeIn)]
        return only

    return read
