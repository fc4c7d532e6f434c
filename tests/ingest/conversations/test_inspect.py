import json
import warnings

import pytest

from memoryreview.ingest.formats.conversations.inspect_files import zipfile
from tests.ingest.conversations.agent_samples import INSPECT_HEADER, INSPECT_SAMPLE
from tests.ingest.conversations.reading import read_file, said, script
from tests.ingest.conversations.samples import SCRIPT


def scored(value, **more):
    return INSPECT_SAMPLE | {"scores": {"judge": {"value": value}, "other": {"value": "C"}}} | more


def packed(path, *files):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_ZSTANDARD) as archive,
        warnings.catch_warnings(action="ignore"),
    ):
        for name, value in files:
            archive.writestr(name, json.dumps(value))
    return path


@pytest.fixture
def log(tmp_path):
    """An unfinished run, in which the first epoch was run again."""
    plan = {"dataset": {"sample_ids": [1]}, "config": {"epochs": 3}}
    return packed(
        tmp_path / "run.eval",
        ("_journal/start.json", INSPECT_HEADER | {"eval": INSPECT_HEADER["eval"] | plan}),
        ("samples/1_epoch_1.json", scored("I")),
        ("samples/1_epoch_2.json", scored("I", epoch=2)),
        ("samples/1_epoch_1.json", scored("C")),
        ("summaries.json", [{"id": 1, "input": [said("user", "Refund order 88")]}]),
    )


@pytest.mark.parametrize("given", ["itself", "its folder", "unpacked"])
def test_each_epoch_of_an_eval_file_is_one_episode(log, given):
    if given == "unpacked":
        with zipfile.ZipFile(log) as archive:
            archive.extractall(log.parent)
    result = read_file(log if given == "itself" else log.parent)
    assert [(script(each), each.outcome, each.expected) for each in result.episodes] == [
        (SCRIPT, "success", "Done."),
        (SCRIPT, "failure", "Done."),
    ]
    assert (result.errors, result.left_out) == ([], {"samples that the run planned but did not log": 1})


def test_a_damaged_sample_is_named(log):
    content = log.read_bytes()
    at = content.index(b"samples/1_epoch_2.json") + 40
    log.write_bytes(content[:at] + bytes(20) + content[at + 20 :])
    (error,) = read_file(log).errors
    assert error.startswith("run.eval/samples/1_epoch_2.json: This part of the log is damaged")


@pytest.mark.parametrize(
    ("value", "metric", "outcome", "score"),
    [
        ("C", "mean", "success", 1),
        ("N", "accuracy", "failure", 0),
        ("P", "accuracy", "unknown", 0.5),
        (False, "mean", "failure", 0),
        (0, "accuracy", "failure", 0),
        (1, "mean", "unknown", 1),
        ({"right": "I", "polite": "C"}, "accuracy", "failure", 0),
        ("refused", "accuracy", "unknown", None),
    ],
)
def test_the_first_scorer_decides(read, value, metric, outcome, score):
    results = {"scores": [{"scorer": "judge", "metrics": {metric: {}}}]}
    episode = read(INSPECT_HEADER | {"results": results, "samples": [scored(value)]}).episode
    assert (episode.outcome, episode.score) == (outcome, score)


def test_a_sample_that_crashed_keeps_its_question_and_has_no_outcome(read):
    examples = [said("user", "Refund order 1"), said("assistant", "Done."), said("user", "Refund order 88")]
    sample = INSPECT_SAMPLE | {"input": examples, "messages": [], "error": {"message": "No sandbox"}}
    episode = read(INSPECT_HEADER | {"samples": [sample]}).episode
    assert (episode.task, episode.outcome) == ("Refund order 88", "unknown")
    assert script(episode)[-1] == "system: The sample ended with an error: No sandbox"


def test_summaries_alone_are_refused(read):
    (error,) = read([{"id": 1, "epoch": 1, "input": [said("user", "Hi")], "target": "", "scores": {}}]).errors
    assert error.endswith("Import the whole log.")


def test_all_of_several_choices_are_expected(read):
    sample = INSPECT_SAMPLE | {"choices": ["Cash", "Card", "Voucher"], "target": ["C", "A"]}
    assert read(INSPECT_HEADER | {"samples": [sample]}).episode.expected == "A, C"


@pytest.mark.parametrize("layout", ["packed", "indented", "one line"])
def test_a_score_or_metric_with_no_value_is_read_as_none(tmp_path, layout):
    header = INSPECT_HEADER | {
        "eval": INSPECT_HEADER["eval"] | {"run_id": "r", "task_id": "t"},
        "results": {"scores": [{"scorer": "judge", "metrics": {"accuracy": {"value": float("-inf")}}}]},
    }
    sample = scored(float("nan"), target='Say "NaN"')
    if layout == "packed":
        packed(tmp_path / "run.eval", ("header.json", header), ("samples/1_epoch_1.json", sample))
    else:
        log = json.dumps(header | {"samples": [sample]}, indent=2 if layout == "indented" else None)
        (tmp_path / "run.json").write_text(log)
    episode = read_file(tmp_path).episode
    assert (episode.outcome, episode.score, episode.expected) == ("unknown", None, 'Say "NaN"')
