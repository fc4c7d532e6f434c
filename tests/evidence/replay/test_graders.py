import pytest

from memoryreview.evidence.replay import graders
from memoryreview.evidence.replay.graders import GradingError, grade


@pytest.mark.parametrize(
    ("grader", "output", "expected", "score"),
    [
        ("exact", "  Store\n CREDIT ", "store credit", 1),
        ("exact", "store credit, I think", "store credit", 0),
        ("exact", "cafe\u0301", "CAFÉ", 1),
        ("exact", " 42\n", 42, 1),
        ("exact", "0", 0, 1),
        ("exact", "False", False, 1),
        ("exact", "1", True, 0),
        ("exact", '{"B":[1,2],"a":"Yes"}', {"a": "yes", "b": [1, 2]}, 1),
        ("exact", "[2, 1]", [1, 2], 0),
        ("contains", "We give Store\ncredit.", "store credit", 1),
        ("contains", "We give cash.", "store credit", 0),
        ("contains", "Credit in 30 days", ["credit", 30], 1),
        ("contains", "Credit soon", ["credit", 30], 0),
        ("regex", "Your code is RMA-17.", r"RMA-\d+", 1),
        ("regex", "rma-17", r"RMA-\d+", 0),
        ("regex", " yes\n", r"^yes$", 1),
        ("number", "The refund is $1,200.50.", 1200.5, 1),
        ("number", "Order 88: $1,200.50 within 30 days", "$1,200.50", 1),
        ("number", "\U00011f51", 2, 0),
        ("number", "40 € in 5 days", 40, 1),
        ("number", "US$40 in 5 days", 40, 1),
        ("number", "3 times 4 is 12", 12, 1),
        ("number", "It is 11, 12 or 13", 12, 0),
        ("number", "12 for order #881 (RMA-17, A20)", 12, 1),
        ("number", "The balance is -$5", -5, 1),
        ("number", "−5", 5, 0),
        ("number", "3-5", 5, 1),
        ("number", "About .5", 0.5, 1),
        ("number", "Well...5", 5, 1),
        ("number", "1.5e3", 1500, 1),
        ("number", "退款1200元", 1200, 1),
        ("number", "None of it", 0, 0),
        ("json", '{"b": 2.0, "a": [null]}', {"a": [None], "b": 2}, 1),
        ("json", 'Here:\n```json\n{"a": "```"}\n```\nDone.', {"a": "```"}, 1),
        ("json", "```\n[1]\n```", "[1]", 1),
        ("json", '{"a": true}', {"a": 1}, 0),
        ("json", '{"a": "X"}', {"a": "x"}, 0),
        ("json", '{"a": 1, "b": 2}', {"a": 1}, 0),
        ("json", "{oops", "{other", 0),
        pytest.param("json", "[" * 100_000, [], 0, id="deep"),
        pytest.param("number", "9" * 1_100_000, 9, 0, id="long"),
    ],
)
def test_scores(grader, output, expected, score):
    assert grade(grader, output, expected) == score


def test_the_tolerance_is_absolute_and_includes_its_edge():
    assert [grade("number", said, 1, tolerance=0.1) for said in ("1.1", "0.9", "1.11")] == [1, 1, 0]
    assert grade("number", "1001", 1000, tolerance=0.1) == 0
    with pytest.raises(GradingError, match="tolerance"):
        grade("number", "1", 1, tolerance=-1)


@pytest.mark.parametrize(
    ("grader", "expected", "words"),
    [
        ("fuzzy", "a", "no grader called"),
        ("exact", None, "has none"),
        *(("contains", expected, "phrase") for expected in (" ", [], {"a": 1}, ["a", ""])),
        ("regex", "(", "not a valid regular expression"),
        ("regex", 7, "expects a pattern"),
        *(("number", expected, "one number") for expected in ("many", "1 or 2", True, [1], float("nan"))),
    ],
)
def test_a_case_that_cannot_be_graded_is_not_scored(grader, expected, words):
    with pytest.raises(GradingError, match=words):
        grade(grader, "", expected)


def test_a_runaway_pattern_is_stopped(monkeypatch):
    monkeypatch.setattr(graders, "PATTERN_SECONDS", 0.01)
    with pytest.raises(GradingError, match="Simplify"):
        grade("regex", "a" * 200 + "!", r"^(a|aa)+$")
