"""Inspect's data sets and promptfoo's tests."""

import json
from types import SimpleNamespace

import pytest

from memoryreview.evidence.replay import graders, runs
from tests.ingest.tables.reader import read

ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Which form?"}]
BY_POST, BY_HAND = ({"type": "equals", "value": value} for value in ("By post", "By hand"))
LISTED = "Which form?\n\nA) Red\nB) Blue\n\nAnswer with only the letter."


@pytest.fixture
def sample(tmp_path):
    return lambda **fields: read(tmp_path / "set.jsonl", json.dumps({"input": "Which form?"} | fields))


@pytest.fixture
def asserted(tmp_path):
    def run(*cells, **options):
        headers = ",".join(f"__expected{number}" for number in range(1, len(cells) + 1))
        quoted = ",".join('"' + cell.replace('"', '""') + '"' for cell in cells)
        return read(tmp_path / "tests.csv", f"question,city,{headers}\nWhere?,Bergen,{quoted}\n", **options)

    return run


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "set.json",
            json.dumps(
                [{"id": 7, "input": ASKED, "choices": ["Red", "Blue"], "target": "B", "metadata": {"n": 1}}]
            ),
        ),
        ("set.csv", f'id,input,choices,target,metadata\n7,"{ASKED}","Red, Blue",B,"{{""n"": 1}}"\n'),
    ],
)
def test_every_field_of_a_sample_is_kept(tmp_path, name, content):
    result = read(tmp_path / name, content)
    (case,) = result.sound
    assert (case.key, case.expected, case.metadata, result.left_out) == ("7", "B", {"n": 1}, {})
    assert case.messages == [ASKED[0], {"role": "user", "content": LISTED}]


@pytest.mark.parametrize(
    ("target", "letters"), [("B", "B"), ("Blue", "B"), (["B"], "B"), (["B", "A"], "A, B")]
)
def test_the_answer_to_choices_is_their_letters(sample, target, letters):
    (case,) = sample(choices=["Red", "Blue"], target=target).sound
    assert case.expected == letters and case.task.startswith("Which form?\n\nA) Red\nB) Blue\n")


@pytest.mark.parametrize(
    ("choices", "target"),
    [(["2", "1"], 1), (["Red", "Blue"], "C"), (["Red", "", "Blue"], "C"), ({"a": 1}, "A")],
)
def test_an_unclear_choice_is_refused(sample, choices, target):
    assert "choices" in sample(choices=choices, target=target).error


def test_any_of_several_targets_is_right(sample):
    (case,) = sample(target=["R7", "the returns form"]).sound
    assert [graders.grade("exact", answer, case.expected) for answer in ("r7", "R8")] == [1, 0]
    assert sample(target=["R7"]).sound[0].expected == "R7"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Bergen"], "Bergen"),
        (["Note: by train"], "Note: by train"),
        (["equals: Bergen"], "Bergen"),
        (["icontains:{{ city }}"], "Bergen"),
        (['contains-all:quay,"1,000"', "contains:ferry"], ["quay", "1,000", "ferry"]),
        (["icontains-any:quay, pier"], {"any_of": ["quay", "pier"]}),
        (["grade:Names a street"], {"rubric": "The answer meets this: Names a street"}),
        (["similar(0.8):At the quay"], {"rubric": "The answer means the same as At the quay"}),
        (
            ["contains:quay", "not-icontains:sorry"],
            {"rubric": "The answer contains quay\nIt is not true that the answer contains sorry"},
        ),
    ],
)
def test_an_assertion_is_understood(asserted, cells, expected):
    (case,) = asserted(*cells).sound
    assert (case.task, case.expected, case.metadata) == ("Where?", expected, {"city": "Bergen"})


@pytest.mark.parametrize(
    ("cell", "name"),
    [
        ("javascript:output.length < 9", "javascript"),
        ("is-json", "is-json"),
        ("not-regex:^A", "not-regex"),
        ("latency(500)", "latency"),
        ("file://check.py", "file://check.py"),
        ("contains:{{ city | upper }}", "contains"),
    ],
)
def test_any_other_is_refused_by_name_and_can_be_left_out(asserted, cell, name):
    assert f"{name!r}" in asserted(cell).error
    assert asserted(cell, columns={"expected": ""}).sound[0].expected is None


def test_the_header_of_assertions_may_be_in_any_case(tmp_path):
    (case,) = read(tmp_path / "tests.csv", "Question,__Expected\nWhere?,equals: Bergen\n").sound
    assert case.expected == "Bergen"


def test_phrases_come_with_the_grader_to_choose(asserted):
    (notice,) = asserted("icontains:quay").left_out
    assert "choose the contains grader" in notice


def test_tests_in_json_get_the_default_assertions(tmp_path):
    config = {
        "defaultTest": {"assert": [{"type": "contains", "value": "form"}]},
        "tests": [
            {
                "description": "Returns",
                "vars": {"ask": "How?"},
                "assert": [{"type": "icontains", "value": "R7"}],
            }
        ],
    }
    (case,) = read(tmp_path / "promptfooconfig.json", json.dumps(config)).sound
    assert (case.task, case.expected, case.metadata) == ("How?", ["form", "R7"], {"description": "Returns"})


@pytest.fixture
def configured(tmp_path):
    def run(test, config, **options):
        tests = [{"vars": {"ask": "How?"}, "assert": [BY_POST]} | test]
        return read(tmp_path / "config.json", json.dumps(config | {"tests": tests}), **options)

    return run


@pytest.mark.parametrize(
    ("test", "config"),
    [
        ({"assert": [BY_POST, BY_HAND | {"weight": 0}]}, {}),
        ({"options": {"disableDefaultAsserts": True}}, {"defaultTest": {"assert": [BY_HAND]}}),
    ],
)
def test_an_assertion_that_does_not_count_is_not_expected(configured, test, config):
    assert configured(test, config).sound[0].expected == "By post"


@pytest.mark.parametrize(
    ("test", "config", "name"),
    [
        ({"assert": [BY_POST, BY_HAND], "threshold": 0.5}, {}, "threshold"),
        ({}, {"defaultTest": "file://shared.yaml"}, "defaultTest"),
        ({"options": {"transform": "output.trim()"}}, {}, "transform"),
        ({"assert": [{"$ref": "#/shared"}]}, {}, "$ref"),
    ],
)
def test_what_changes_the_assertions_is_refused_and_can_be_left_out(configured, test, config, name):
    assert repr(name) in configured(test, config).error
    assert configured(test, config, columns={"expected": ""}).sound[0].task == "How?"


def test_a_list_of_tasks_is_not_one_task(configured):
    assert "separate tests" in configured({"vars": {"ask": ["How?", "When?"]}}, {}).error


def test_prompts_and_scenarios_are_counted(configured):
    result = configured({}, {"prompts": ["Answer {{ask}}", "{{ask}}"], "scenarios": [{"tests": []}]})
    assert list(result.left_out.values()) == [2, 1]


def test_a_rubric_goes_to_the_judge_under_any_grader(asserted):
    replay = SimpleNamespace(plan=SimpleNamespace(method=SimpleNamespace(grader="exact")))
    cases = [asserted(cell).sound[0] for cell in ("grade:Polite", "Polite")]
    assert [runs.needs_judge(SimpleNamespace(case=case, replay=replay)) for case in cases] == [True, False]
