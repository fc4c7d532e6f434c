import pytest

from tests.ingest.conversations.reading import as_lines, read_file


@pytest.fixture
def read(tmp_path):
    """Writes each value on a line of its own, or `text` as it is, and reads the file."""

    def read(*values, text=None, name="log.json", encoding="utf-8", **options):
        (tmp_path / name).write_bytes((text or as_lines(values)).encode(encoding))
        return read_file(tmp_path / name, **options)

    return read
