import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from memoryreview.lib.group_commit import GroupCommit
from tests.ops.installation import wait_for


@pytest.mark.parametrize(
    ("waiting", "commits"),
    [("bcd", ["a", "bcd"]), ("b!d", ["!", "a", "b", "b!d", "d"])],
    ids=["together", "one is bad"],
)
def test_those_that_wait_share_the_next_commit(waiting, commits):
    seen, go = [], threading.Event()

    def commit(items):
        seen.append("".join(items))
        go.wait()
        if "!" in items:
            raise ValueError("A bad item.")
        return [item.upper() for item in items]

    group, results = GroupCommit(commit), {}
    with ThreadPoolExecutor(4) as threads:
        for item in "a" + waiting:
            results[item] = threads.submit(group.submit, "key", item)
            wait_for(lambda: seen and len(group._queues["key"]) == len(results))
        go.set()
    assert sorted(seen) == commits and not group._queues
    for item, result in results.items():
        assert isinstance(result.exception(), ValueError) if item == "!" else result.result() == item.upper()
