import random

import pytest

from memoryreview.ingest.detection import GENERIC, detect
from memoryreview.ingest.formats import FORMATS
from memoryreview.ingest.source import ImportSource
from tests.fuzz.test_importers import CODEX, CURSOR, SAMPLES, as_lines
from tests.ingest.tables.reader import read

ASKED = [{"role": "user", "content": "Refund order 88"}]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_is_recognised_in_any_order_of_the_registry(tmp_path, name):
    format, content = SAMPLES[name]
    (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    source, formats = ImportSource(path, name), list(FORMATS.values())
    for seed in range(5):
        random.Random(seed).shuffle(formats)
        assert detect(source, formats).name == detect(source, reversed(formats)).name == format


def test_every_generic_format_is_in_the_registry():
    assert {name for row in GENERIC for name in row} <= FORMATS.keys()


def test_two_equal_claims_are_refused_and_both_are_named(tmp_path):
    error = read(tmp_path / "both.jsonl", CODEX + CURSOR).error
    assert "a Codex session and like a Cursor transcript" in error
    assert "--format codex or --format cursor" in error


@pytest.mark.parametrize(
    "content",
    [
        as_lines({"messages": ASKED}),
        as_lines({"type": "episode", "uuid": "1", "group_id": "g", "content": "Hi", "source": "text"}),
        as_lines({"family": "Felidae", "task": "Name it", "genus": "Lynx", "legs": 4, "wild": True}),
        as_lines({"key": "colour", "value": "red"}),
        '{"name": "cut off',
        "[1, 2, 3]",
    ],
)
def test_another_producers_file_is_not_called_our_own(tmp_path, content):
    assert FORMATS["native"].title not in read(tmp_path / "other.json", content).titles
