from datetime import UTC, datetime

import pytest

from memoryreview.ingest.formats.dates import read_time
from memoryreview.lib.errors import Invalid


@pytest.mark.parametrize(
    "text",
    [
        "2024-02-13t14:30:00z",
        "2024-02-13 15:30:00 +0100",
        "2024-02-13 14:30:00 UTC",
        "2024/2/13 14:30",
        "2024年2月13日 14:30",
        "13.02.2024, 14:30",
        "2/13/2024 2:30:00\u202fPM",
        "13-Feb-24 14:30",
        "February 13th, 2024 at 9:30 am EST",
        "Tue, 13 Feb 2024 14:30:00 GMT",
        "Tue Feb 13 14:30:00 2024",
        "Tue Feb 13 2024 16:30:00 GMT+0200 (Eastern European Standard Time)",
        "1707834600",
        "1707834600000",
        "45335,6041666667",
    ],
)
def test_every_spelling_gives_the_same_moment(text):
    assert read_time(text) == datetime(2024, 2, 13, 14, 30, tzinfo=UTC)


def test_dots_put_the_day_first():
    assert read_time("01.02.2024") == datetime(2024, 2, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    "text", ["14:30", "February 2024", "Feb 13", "31/02/2024", "7", "soon", "2024-02-13 14:30 IST", "9" * 500]
)
def test_nothing_that_is_missing_or_unclear_is_filled_in(text):
    with pytest.raises(Invalid):
        read_time(text)
