"""The whole experiment, through a stand-in model whose behaviour says what each arm must score."""

import json
import re
from xml.etree import ElementTree

import pytest

from benchmarks import scores
from benchmarks.harness import remembering
from benchmarks.stream import desk
from benchmarks.stream.__main__ import measure, parse
from benchmarks.stream.tasks import Task, split
from memoryreview.lib import llm
from memoryreview.models import Case, Episode, Family
from tests.standin import StandIn

RULE = "Swiftpost: GREEN. Vanway: GOLD. Northline: RED. Parcelo: BLUE."
ROUTING = "desk --families ticket-routing --choose newest --episodes 4 --gate-cases 10 --final-cases 4"
TINY = "--checkpoints 1 --episodes 2 --gate-cases 1 --final-cases 2"


def sheet(text):
    entry = {"text": text, "applies_when": "A parcel is damaged.", "confidence": "medium"}
    return json.dumps({"entries": [entry | {"evidence": ["1.1"], "replaces": ["M1"]}]})


def follows_its_memory(system, task):
    """A rule if it has one, or else an example with the same carrier."""
    carrier = task.split()[1].strip(".")
    found = re.search(rf"{carrier}: (\w+)", system) or re.search(rf"{carrier}\..*\nassistant: (\w+)", system)
    return found[1] if found else "DESK"


@pytest.fixture
def server(monkeypatch):
    with StandIn() as server:
        for name, value in server.env().items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def experiment(db, server, tmp_path):
    def run(arguments, rewrites, solve=follows_its_memory):
        waiting = list(rewrites)

        def answer(system, messages):
            if "cheatsheet" in system:
                return waiting.pop(0) if len(waiting) > 1 else waiting[0]
            return solve(system, messages[-1]["content"])

        server.answer = answer
        measure(parse([*arguments.split(), "--out", str(tmp_path / "run")]))
        assert "Behind the gate" in "".join(ElementTree.parse(tmp_path / "run.svg").getroot().itertext())
        return json.loads((tmp_path / "run.json").read_text())["checkpoints"]

    return run


def right(checkpoint):
    return {name: arm["right"] for name, arm in checkpoint["arms"].items()}


def decisions(checkpoint, project):
    return [each["decision"] for step in checkpoint["steps"][project] for each in step["proposals"]]


def test_on_the_desk_the_gate_lets_a_good_rule_in_and_keeps_its_bad_rewrite_out(experiment):
    first, last = experiment(
        f"{ROUTING} --checkpoints 2", [sheet(RULE), sheet(re.sub("[A-Z]{3,}", "RED", RULE))]
    )
    assert (decisions(first, "gated"), decisions(last, "gated")) == (["approved"], ["episodes kept"])
    assert [right(first)["forced"], right(last)["forced"]] == [4, 1]
    assert [right(first)["gated"], right(last)["gated"], right(last)["none"]] == [4, 4, 0]
    assert (
        all(arm["tokens"] <= 300 for arm in last["arms"].values())
        and last["arms"]["episodes"]["tokens"] > 250
    )
    final = {task.text for task in split(desk.STREAM, "ticket-routing", 0, final=4, gate=1, episodes=1).final}
    assert not any(each.objects.filter(task__in=final).exists() for each in (Case, Episode))


@pytest.mark.parametrize("option", ["", "--cited-only"])
def test_after_a_failed_run_only_examples_keep_the_episodes(experiment, option):
    (only,) = experiment(f"{ROUTING} --checkpoints 1 {option}", ["Not JSON."])
    assert "schema" in only["steps"]["gated"][0]["error"] and right(only)["episodes"] > 0
    assert right(only)["gated"] == (0 if option else right(only)["episodes"])


def test_on_arc_a_stream_takes_a_step_for_each_episode_and_a_block_is_overridden(experiment):
    looping = sheet("Keep the largest one and " * 30)
    (only,) = experiment(f"arc --families largest --schedule stream {TINY}", [looping], lambda *_: "[[0]]")
    assert len(only["steps"]["forced"]) == 2 and decisions(only, "forced") == ["overridden"]
    assert "approved" not in decisions(only, "gated") and set(right(only).values()) == {0}


def test_on_clinc_all_pools_the_families(experiment, tmp_path):
    rows = {
        part: [[f"{i} {part} {n}", i] for i in ("pay", "fly") for n in range(2)]
        for part in ("train", "val", "test")
    }
    (tmp_path / "data_full.json").write_text(json.dumps(rows))
    (tmp_path / "domains.json").write_text(json.dumps({"banking": ["pay"], "travel": ["fly"]}))
    (only,) = experiment(
        f"clinc --data {tmp_path} --schedule all {TINY}",
        [sheet("Answer with care.")],
        lambda system, task: task.split()[0] if "pay train" in system and "fly train" in system else "?",
    )
    assert right(only) == {"none": 0, "episodes": 4, "forced": 0, "gated": 4}
    assert set(Family.objects.values_list("name", flat=True)) == {"all"}


@pytest.mark.parametrize("family", desk.RULES)
def test_no_ticket_is_in_two_parts_and_the_final_cases_do_not_depend_on_the_others(family):
    parts = split(desk.STREAM, family, 3, final=24, gate=24, episodes=60)
    assert len({task.text for task in parts.final + parts.gate + parts.episodes}) == 108
    assert parts.final == split(desk.STREAM, family, 3, final=24, gate=1, episodes=1).final
    with pytest.raises(ValueError, match="has only"):
        split(desk.STREAM, family, 3, final=24, gate=24, episodes=1000)


def test_a_label_is_the_first_word():
    task = Task("routing", "", "", "GOLD")
    outputs = ["**Gold**\n\nIt is", "GOLDEN", "Not GOLD", ""]
    assert [task.is_right(each) for each in outputs] == [True, False, False, False]


def test_intervals_are_wilsons():
    intervals = [
        scores.accuracy([1] * right + [0] * (cases - right)) for right, cases in ((81, 263), (0, 20))
    ]
    assert [(each["low"], each["high"]) for each in intervals] == [(0.255, 0.366), (0, 0.161)]


def test_a_rerun_asks_only_what_changed(server, tmp_path):
    for systems in (["a", "b"], ["b", "c"]):
        with remembering(tmp_path / "answers"):
            for system in systems:
                assert llm.configured("solver").complete(system, []).text == "ok"
    assert [each["messages"][0]["content"] for each in server.requests] == ["a", "b", "c"]
