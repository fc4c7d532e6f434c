"""The WSGI entry point. It also handles request bodies that are too large or that state no length."""

import gc
import io
import os
from collections.abc import Iterable
from importlib import import_module
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application

from memoryreview.lib import limits

# A garbage collection that walks the loaded code and the recall index delays a request by tens of
# milliseconds. So collect less often, load everything now, and exclude it from collection.
gc.set_threshold(20_000)
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memoryreview.settings")
_django = get_wsgi_application()
import_module(settings.ROOT_URLCONF)
gc.freeze()

_CHUNK = 64 * limits.KB


def application(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
    length = environ.get("CONTENT_LENGTH")
    # Not only chunked requests: HTTP/2 can leave the length out with no header to say so.
    if not length and environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
        _buffer_body(environ)
    elif length and length.isdigit() and int(length) > limits.REQUEST_BYTES:
        # Read the body first, or a client that is still sending sees a connection reset and not our 413.
        _drain(environ["wsgi.input"], min(int(length), 4 * limits.REQUEST_BYTES))
    return _django(environ, start_response)


def _buffer_body(environ: dict[str, Any]) -> None:
    """Read the body into memory and set its length, because Django treats a body with no length as empty."""
    body = io.BytesIO()
    while body.tell() <= limits.REQUEST_BYTES and (chunk := environ["wsgi.input"].read(_CHUNK)):
        body.write(chunk)
    _drain(environ["wsgi.input"], 3 * limits.REQUEST_BYTES)
    environ["CONTENT_LENGTH"], environ["wsgi.input"] = str(body.tell()), body
    body.seek(0)


def _drain(stream: Any, size: int) -> None:
    while size > 0 and (chunk := stream.read(_CHUNK)):
        size -= len(chunk)
