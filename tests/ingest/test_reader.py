import json
from dataclasses import replace

import pytest

from memoryreview.ingest.formats import FORMATS
from tests.ingest.tables.reader import read


@pytest.mark.parametrize(
    ("format", "record", "error"),
    [
        ("atif", {"steps": 7}, "steps: This must be a list."),
        ("atif", {"steps": [{"source": []}]}, "steps.0.source: This must be one of"),
        ("chatgpt", {"mapping": []}, "mapping: This must be an object"),
        ("tau-bench", {"traj": [None]}, "traj.0: This must be a JSON object."),
        ("swe-agent", {"history": "none"}, "history: This must be a list."),
        ("openai", {"messages": 7}, "messages: This must be a list"),
        ("letta", {"blocks": [7]}, "blocks.0: This must be a JSON object."),
        ("notes", {"global_memory": {"notes": 7}}, "global_memory.notes: This must be a list."),
    ],
)
def test_a_misshapen_record_names_the_field(tmp_path, format, record, error):
    assert error in read(tmp_path / "file.json", json.dumps(record), format).error


def test_a_bug_in_a_reader_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    monkeypatch.setitem(FORMATS, "csv", replace(FORMATS["csv"], read=lambda source, options: None + 1))
    with pytest.raises(TypeError):
        read(tmp_path / "runs.csv", "task\nRefund order 88\n", "csv")
