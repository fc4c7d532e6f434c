"""Other people's files, which are kept beside the repository."""

from collections import Counter

import pytest

from memoryreview.lib.text.conversation import turns
from tests.ingest.conversations.reading import read_file
from tests.paths import DATA

TRACES = DATA / "traces"
pytestmark = pytest.mark.skipif(not TRACES.is_dir(), reason="The real traces are not in ../shared/data.")


@pytest.mark.parametrize(
    ("pattern", "episodes", "task", "calls", "results"),
    [
        ("atif/openhands*", 1, "Create a file called hello.txt", 2, 1),
        ("atif/terminus*", 1, "Create a file called hello.txt", 0, 3),
        ("atif/v17*", 2, "Research current ATIF", 1, 1),
        ("chatgpt/csv*", 1, "I am writing a Python program", 0, 0),
        ("chatgpt/gpt*", 1, "Can you explain how photosynthesis", 0, 0),
        ("chatgpt/node*", 1, "What popular modern network libraries", 0, 0),
        ("claude-code/258c*", 1, "Implement spotter-gqc", 20, 19),
        ("claude-code/edge*", 1, "Here's a message", 3, 2),
        ("swe-agent/*.traj", 1, "Pixel Representation attribute", 12, 12),
    ],
)
def test_comes_in_whole(pattern, episodes, task, calls, results):
    (path,) = TRACES.glob(pattern)
    result = read_file(path)
    assert (result.format, result.errors, len(result.episodes)) == (path.parent.name, [], episodes)
    first = result.episodes[0]
    kinds = Counter(turn.kind for turn in turns(first.messages))
    assert first.stated_task.startswith(task)
    assert (kinds["call"], kinds["result"], first.outcome) == (calls, results, "unknown")


def test_tau_bench_gives_200_different_runs_of_which_84_succeed():
    result = read_file(TRACES / "tau-bench/gpt-4o-airline.json")
    assert Counter(episode.outcome for episode in result.episodes) == {"success": 84, "failure": 116}
    assert len({episode.digest for episode in result.episodes}) == 200
