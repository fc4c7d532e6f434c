import json
import logging
import sys

import pytest
from django.db import OperationalError

from memoryreview.lib.logs import Json, Text

PRIVATE = "Kim lives in Oslo"


def record(message, error=None):
    try:
        if error:
            raise error
        caught = None
    except Exception:
        caught = sys.exc_info()
    return logging.LogRecord("test", logging.ERROR, __file__, 1, message, (), caught)


@pytest.mark.parametrize("formatter", [Json(), Text()])
def test_a_failure_is_told_by_its_type_and_frames_and_never_its_words(formatter):
    line = formatter.format(record("Internal Server Error: /link/s3cret", ValueError(PRIVATE)))
    assert "ValueError" in line and "in record" in line and "/link/" in line
    assert PRIVATE not in line and "s3cret" not in line


def test_a_failed_task_keeps_its_name_and_frames():
    trace = f'{PRIVATE} : Traceback\n  File "/app/tasks.py", line 7, in tick\nValueError: {PRIVATE}'
    fields = json.loads(Json().format(record(f"Failed 'tasks.tick' (a-b) - {trace}")))
    assert (fields["message"], fields["frames"]) == ("Failed 'tasks.tick' (a-b)", ["/app/tasks.py:7 in tick"])


@pytest.mark.parametrize(
    ("error", "told"),
    [
        (OSError(28, "No space left on device", PRIVATE), "OSError: No space left on device"),
        (OperationalError(f"disk is full\nDETAIL: {PRIVATE}"), "OperationalError: disk is full"),
    ],
)
def test_what_the_operator_must_mend_is_named(error, told):
    assert json.loads(Json().format(record("Failed.", error)))["error"] == told
