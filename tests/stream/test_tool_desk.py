"""The tool desk experiment, through a stand-in model whose behaviour says what each arm must score."""

import json
import re
from itertools import chain, islice
from xml.etree import ElementTree

import pytest

from benchmarks.tool_desk.__main__ import measure, parse
from benchmarks.tool_desk.desk import Desk
from benchmarks.tool_desk.tasks import EASY, HARD, rounds
from memoryreview.models import Episode
from tests.standin import ToolCall
from tests.stream.test_experiment import server  # noqa: F401

TASKS = list(chain.from_iterable(islice(rounds(7), 13)))
GOALS = {task.text: task.goal for task in TASKS}


def naive(task):
    """The call that the tool's definition suggests."""
    name, arguments = GOALS[task][-1]
    changes = {
        "refund": lambda: {"amount": arguments["amount"] / 100},
        "track_order": lambda: {"order": arguments["order"].removeprefix("ORD-")},
        "book_callback": lambda: {"date": "-".join(reversed(arguments["date"].split(".")))},
        "set_country": lambda: {"country": re.search(r"to (\w+)\.", task)[1]},
        "list_orders": lambda: {"count": int(re.search(r"(\d+) (?:orders|latest)", task)[1])},
    }
    return name, arguments | changes.get(name, dict)()


def follows_lessons(system, messages):
    """It recovers after an error, and follows a lesson. Examples and bare errors teach it nothing."""
    if "cheatsheet" in system:
        return json.dumps({"entries": []})
    if "Rewrite" in system or "You grade" in system:
        return json.dumps({"text": "", "reason": "It is another call.", "score": 0})
    task, results = messages[0]["content"], [each["content"] for each in messages if each["role"] == "tool"]
    has_lesson = re.search(rf"you call `{GOALS[task][-1][0]}`", system)
    return ToolCall(*(GOALS[task][results.count("OK")] if results or has_lesson else naive(task)))


@pytest.mark.parametrize("task", TASKS[:9], ids=lambda task: task.kind)
def test_the_desk_refuses_the_obvious_call_for_each_rule_and_accepts_the_goal(task):
    assert Desk().call(*naive(task.text)).startswith("Error") == (task.kind in HARD)
    desk = Desk()
    assert {desk.call(*each) for each in task.goal} == {"OK"}


def test_only_the_gated_lessons_help_an_agent_that_needs_to_be_told_the_fix(db, server, tmp_path):  # noqa: F811
    server.answer = follows_lessons
    measure(parse(["--seeds", "7", "--out", str(tmp_path / "run")]))
    results = json.loads((tmp_path / "run.json").read_text())
    right = {name: arm["right"] for name, arm in results["pooled"]["arms"].items()}
    assert right == dict.fromkeys(right, 2 * len(EASY)) | {"gated": 18}
    assert [each["replay"]["verdict"] for each in results["seeds"][0]["lessons"]] == ["pass"] * len(HARD)
    assert not Episode.objects.filter(task__in=[task.text for task in TASKS[:18]]).exists()
    assert "100%, with" in "".join(ElementTree.parse(tmp_path / "run.svg").getroot().itertext())
