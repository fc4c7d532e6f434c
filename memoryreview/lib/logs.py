"""Log formats that hold no memory text and no secret.

An exception's message can quote anything that it was working on, so only its type and frames are logged.
"""

import json
import logging
import re
import traceback
from datetime import UTC, datetime
from typing import Any

from django.db import OperationalError

_SECRETS = re.compile(r"(?<=/link/)[^\s/]+|(?<=\bmr_)[\w-]{20,}")
# django-q2 follows a failed task's name with its exception and traceback.
_FAILED_TASK = re.compile(r"(Failed '[^']*' \([^)]*\)) - (.*)", re.S)
_FRAME = re.compile(r'^  File "([^"\n]+\.py)", line (\d+), in (\S+)$', re.M)


class Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(_fields(record), default=str)


class Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _fields(record)
        frames = fields.pop("frames", [])
        head = "{} {} {}: {}".format(*map(fields.pop, ("at", "level", "logger", "message")))
        line = " ".join([head, *(f"{name}={value}" for name, value in fields.items())])
        return "\n    ".join([line, *frames])


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    """Return the record's fields, with secrets removed. A caller adds more with `extra={"fields": {...}}`."""
    message, more = record.getMessage(), dict(getattr(record, "fields", {}))
    if failed := _FAILED_TASK.match(message):
        message, more["frames"] = failed[1], [_frame(*each) for each in _FRAME.findall(failed[2])]
    if record.exc_info and (error := record.exc_info[1]):
        frames = traceback.extract_tb(error.__traceback__)
        more |= {
            "error": _error_summary(error),
            "frames": [_frame(f.filename, f.lineno, f.name) for f in frames],
        }
    at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
    return {
        "at": at,
        "level": record.levelname,
        "logger": record.name,
        "message": _SECRETS.sub("…", message),
    } | more


def _frame(path: str, line: object, function: str) -> str:
    return f"{path}:{line} in {function}"


def _error_summary(error: BaseException) -> str:
    """Return the error's type. Disk and database errors add their cause, which quotes no content."""
    kind = type(error).__name__
    if isinstance(error, OSError) and error.strerror:
        return f"{kind}: {error.strerror}"
    return f"{kind}: {str(error).partition(chr(10))[0]}" if isinstance(error, OperationalError) else kind
