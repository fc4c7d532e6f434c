import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from memoryreview.serving.lane import Lane


def in_lane(scenario):
    with ThreadPoolExecutor(2, "pool") as pool:
        return asyncio.run(asyncio.wait_for(scenario(Lane("lane", pool)), 20))


def test_a_job_that_is_stuck_holds_up_no_other_and_each_runs_once():
    release, ran = threading.Event(), []

    async def scenario(lane):
        stuck = lane.run(release.wait)
        await asyncio.gather(*(lane.run(ran.append, number) for number in range(5)))
        assert not stuck.done()
        release.set()
        await stuck
        return await lane.run(lambda: threading.current_thread().name)

    assert in_lane(scenario) == "lane"
    assert sorted(ran) == [0, 1, 2, 3, 4]


def test_an_error_reaches_its_caller_and_the_lane_goes_on():
    async def scenario(lane):
        with pytest.raises(ZeroDivisionError):
            await lane.run(divmod, 1, 0)
        lane.run(divmod, 1, 1).cancel()
        return await lane.run(divmod, 7, 2)

    assert in_lane(scenario) == (3, 1)
