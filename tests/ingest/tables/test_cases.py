import json

import pytest

from memoryreview.schemas.episodes import EpisodeIn
from memoryreview.schemas.replays import CaseIn
from tests.ingest.tables.reader import read

RECORDS = [
    {"id": 1, "question": "Capital?", "answer": "Oslo", "tags": ["geo", "easy"]},
    {"id": 2, "question": "Price?", "answer": "1,234", "guard": True},
]
CASES = [
    CaseIn(key="1", family="desk", task="Capital?", expected="Oslo", tags=["geo", "easy"]),
    CaseIn(key="2", family="desk", task="Price?", expected="1,234", guard=True),
]
FILES = {
    "a.csv": 'id,task,expected,tags,guard\n1,Capital?,Oslo,"geo, easy",\n2,Price?,"1,234",,yes\n',
    "a.tsv": "ID\tInput\tGround truth\tTags\tGuard\n"
    "1\tCapital?\tOslo\tgeo;easy\tFALSE\n2\tPrice?\t1,234\t\tTRUE\n",
    "lines.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "array.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "cases": RECORDS}),
}


@pytest.mark.parametrize("name", FILES)
def test_cases_are_recognised_in_every_kind_of_file(tmp_path, name):
    assert read(tmp_path / name, FILES[name]).sound == CASES


@pytest.mark.parametrize("content", ["task,expected,outcome\nt,e,pass\n", "task,answer,result\nt,e,failed\n"])
def test_a_table_with_outcomes_holds_episodes(tmp_path, content):
    assert isinstance(read(tmp_path / "a.csv", content).sound[0], EpisodeIn)


def test_records_with_no_type_are_cases_only_when_asked(tmp_path):
    line = '{"task": "t", "expected": 4}\n'
    assert isinstance(read(tmp_path / "a.jsonl", line).sound[0], EpisodeIn)
    assert read(tmp_path / "a.jsonl", line, "cases").sound == [CaseIn(family="desk", task="t", expected=4)]


def test_a_native_file_gives_its_cases_and_counts_the_rest(tmp_path):
    lines = '{"type": "episode", "task": "t"}\n{"type": "Case", "family": "sales", "task": "u"}\n'
    result = read(tmp_path / "a.jsonl", lines, "cases")
    assert result.sound == [CaseIn(family="sales", task="u")]
    assert result.left_out == {"episodes in a file of cases": 1}


@pytest.mark.parametrize("content", ["Frage,Antwort\nt,e\n", '{"Frage": "t", "Antwort": "e"}'])
def test_unknown_headers_need_a_mapping(tmp_path, content):
    error = read(tmp_path / "a", content, "cases").error
    assert "Frage, Antwort" in error and "--column task=Frage" in error
    mapped = read(tmp_path / "a", content, "cases", columns={"task": "Frage", "expected": "antwort"})
    assert mapped.sound == [CaseIn(family="desk", task="t", expected="e")]


def test_naming_the_expected_column_makes_a_table_cases(tmp_path):
    result = read(tmp_path / "a.csv", "task,Antwort\nt,e\n", columns={"expected": "Antwort"})
    assert result.sound == [CaseIn(family="desk", task="t", expected="e")]


@pytest.mark.parametrize(
    "record",
    [
        {"input": [{"role": "user", "content": "Capital?"}], "ideal": "Oslo"},
        {"inputs": {"question": "Capital?"}, "outputs": {"answer": "Oslo"}},
    ],
)
def test_the_records_of_evaluation_tools_are_read(tmp_path, record):
    (case,) = read(tmp_path / "a.jsonl", json.dumps(record), "cases").sound
    assert (case.stated_task, case.expected) == ("Capital?", "Oslo")


def test_columns_that_a_case_cannot_hold_are_counted(tmp_path):
    result = read(tmp_path / "a.csv", "task,expected,Author\nt,e,Kim\nu,f,\n")
    assert result.left_out == {"values of 'author', which is not a field of a case": 1}
