import gc
import gzip
import json
import tempfile
from pathlib import Path

import pytest

from memoryreview.ingest.formats import native
from memoryreview.ingest.source import ImportSource, Options
from memoryreview.lib.errors import Invalid, Refusal

RECORDS = [
    {
        "key": "run-1",
        "family": "refunds",
        "task": 'Zoë said "{stop] \\" \u2028 周末 🙂',
        "metadata": {"a": [{}]},
    },
    {"type": "proposal", "family": "refunds", "text": "Use a voucher.", "sources": ["run-1"]},
]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]
TEXT = "\n".join(LINES) + "\n"


def read(content, family=None):
    data = content.encode() if isinstance(content, str) else content
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(data)
        return list(native.read(ImportSource(Path(file.name), "runs"), Options(family)))


def faults(content):
    return [f"{record.place}: {record.body}" for record in read(content) if isinstance(record.body, Refusal)]


SPELLINGS = {
    "plain": TEXT,
    "no final newline": TEXT.strip(),
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "blank lines": "\n" + TEXT.replace("\n", "\n \t\n"),
    "a mark on each line": "".join(f"\ufeff{line}\n" for line in LINES),
    "Ctrl-Z": TEXT + "\x1a",
    "array": json.dumps(RECORDS),
    "indented array": json.dumps(RECORDS, indent=2),
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    **{name: TEXT.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_way_to_save_a_file_reads_the_same(spelling):
    episode, proposal = (record.body for record in read(SPELLINGS[spelling]))
    assert (episode.task, episode.metadata) == (RECORDS[0]["task"], {"a": [{}]})
    assert (proposal.text, proposal.sources[0].episode) == ("Use a voucher.", "run-1")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"family": "f", "task": "cut sh', "Unterminated string"),
        (
            '{"family": "f", "task": "héllo wörld, 请退还订单 caf'.encode() + b'\xe9"}',
            "Save the file as UTF-8",
        ),
        (b'{"family": "f", "task": "t", "score": NaN}', "NaN"),
        (b'{"family": "f", "task": "t",}', "Delete the last comma"),
        (b'{"family": "f", "task": "t"},', "Delete the last comma"),
        (b"{'family': 'f', 'task': 't'}", "double quotes"),
        (b"# exported on Monday", "no comments"),
        (b"```json", "code fence"),
        (b"family,task", "one JSON object"),
        (b'"text"', "must be a JSON object"),
        (b'{"task": "t"}', "--family"),
        (b'{"family": "f", "task": "t", "remarks": 1}', "remarks: There is no such field"),
        (
            b'{"family": "f", "task": "t", "occurred_at": "01/02/2026"}',
            "occurred_at: '01/02/2026' could be day first or month first. Pass --date-order",
        ),
        (b'{"family": "f", "task": "t", "type": "lesson"}', "type: This must be one of"),
        (b'{"family": "f", "task": "t", "type": []}', "type: This must be one of"),
        pytest.param(b'{"metadata": ' + b"[" * 5000 + b"]" * 5000 + b"}", "nested", id="deep"),
    ],
)
def test_a_bad_line_is_named_with_its_cause(line, cause):
    (fault,) = faults(TEXT.encode() + b"\n" + line + b"\n" + TEXT.encode())
    assert fault.startswith("runs, line 4: ")
    assert cause in fault


@pytest.mark.parametrize("time", ["13/02/2026", "Feb 13, 2026", "2026/02/13 00:00", 1770940800])
def test_letter_case_and_the_spelling_of_a_clear_date_do_not_matter(time):
    line = {"type": "Episode", "family": "f", "task": "t", "outcome": "SUCCESS", "occurred_at": time}
    (record,) = read(json.dumps(line))
    assert (record.body.outcome, record.body.occurred_at.isoformat()) == (
        "success",
        "2026-02-13T00:00:00+00:00",
    )


def test_a_fault_in_indented_json_names_the_line_of_the_file():
    (fault,) = faults('[\n{"family": "f", "task": "t"},\n{\n"family": "f",\n"task": oops\n}\n]')
    assert fault.startswith("runs, line 3: ")
    assert "at line 5, column 9" in fault


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_sampling_a_long_array_stops_quietly(tmp_path):
    (path := tmp_path / "runs.json").write_text(json.dumps(RECORDS * 50, indent=1))
    assert ImportSource(path, "runs").sample == RECORDS * 10
    gc.collect()


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (b"", "']' at line 4, column 1. Look for an extra comma"),
        (b"// the rest", "line 3, column 1. JSON has no comments"),
        (b'{"task": "open,\n"key": "k"}', "a string that is not closed"),
        (b'{"task": "caf\xe9"}', "Line 3 is in another encoding"),
        (b'{"score": NaN}', "not valid JSON"),
        (b'{"score": 1e999}', "not valid JSON"),
        pytest.param(b'{"metadata": ' + b"[" * 5000 + b"]" * 5000 + b"}", "nested", id="deep"),
    ],
)
def test_a_fault_in_an_array_is_named_with_its_cause(second, cause):
    (fault,) = faults(f"[\n{LINES[0]},\n".encode() + second + b"\n]\n")
    assert cause in fault


def test_an_array_keeps_large_integers_and_survives_half_an_emoji():
    (record,) = read(json.dumps([{"family": "f", "task": "a\ud83db", "metadata": {"id": 2**70}}]))
    assert (record.body.task, record.body.metadata) == ("a\ufffdb", {"id": 2**70})


def test_a_fault_in_a_one_line_array_names_the_record():
    (fault,) = faults(json.dumps([*RECORDS, {"family": "f"}]))
    assert fault.startswith("runs, line 1, record 3: task")


@pytest.mark.parametrize("cut", [1, 10])
def test_an_array_that_was_cut_short_is_refused(cut):
    (fault,) = faults(json.dumps(RECORDS)[:-cut])
    assert "ends in the middle" in fault


def test_an_array_holds_only_objects():
    (fault,) = faults(json.dumps([RECORDS[0], 7]))
    assert "must be a JSON object" in fault


def test_a_compressed_file_is_called_that():
    with pytest.raises(Invalid, match="gzip"):
        read(gzip.compress(TEXT.encode(), mtime=1_798_600_000))
