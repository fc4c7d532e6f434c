import gc
import io
import os
from collections.abc import Iterable
from importlib import import_module
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application

from memoryreview.lib import limits

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memoryreview.settings")
_django = get_wsgi_application()
# Walking the loaded code, and recall's many small objects, would hold a request up for tens of milliseconds.
import_module(settings.ROOT_URLCONF)
gc.freeze()
gc.set_threshold(20_000)

_CHUNK = 64 * limits.KB


def application(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
    length = environ.get("CONTENT_LENGTH")
    # Not only chunked requests: HTTP/2 can leave the length out with no header to say so.
    if not length and environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
        _measure(environ)
    elif length and length.isdigit() and int(length) > limits.REQUEST_BYTES:
        # Closing on a client that is still sending would show it a reset in place of our 413.
        _drain(environ["wsgi.input"], min(int(length), 4 * limits.REQUEST_BYTES))
    return _django(environ, start_response)


def _measure(environ: dict[str, Any]) -> None:
    """Django reads a body that states no length as empty."""
    body = io.BytesIO()
    while body.tell() <= limits.REQUEST_BYTES and (chunk := environ["wsgi.input"].read(_CHUNK)):
        body.write(chunk)
    _drain(environ["wsgi.input"], 3 * limits.REQUEST_BYTES)
    environ["CONTENT_LENGTH"], environ["wsgi.input"] = str(body.tell()), body
    body.seek(0)


def _drain(stream: Any, size: int) -> None:
    while size > 0 and (chunk := stream.read(_CHUNK)):
        size -= len(chunk)
