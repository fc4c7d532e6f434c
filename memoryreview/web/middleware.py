"""Security headers, the database outage page, the host check, and the API's way past the rest."""

import logging
from collections.abc import Callable

from django.core.handlers.base import BaseHandler
from django.core.handlers.exception import convert_exception_to_response
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, HttpResponsePermanentRedirect
from django.middleware.common import CommonMiddleware
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin

logger = logging.getLogger(__name__)

View = Callable[[HttpRequest], HttpResponse]

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def page_headers(get_response: View) -> View:
    """Pages show text that agents wrote, so they allow no inline script or style, and are never cached."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if response.get("Content-Type", "").startswith("text/html"):
            response["Content-Security-Policy"] = _POLICY
            response["Cache-Control"] = "no-store"
        return response

    return middleware


class DatabaseTrouble(MiddlewareMixin):
    """Answers 503, not 500, during a database outage such as a full disk or a restart."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, OperationalError):
            return None
        logger.error("The database failed.", exc_info=error)
        # Rendered without the request, whose user and session are in that database.
        return HttpResponse(render_to_string("503.html"), status=503)


class Common(CommonMiddleware):
    """Checks the host name, except on the paths that load balancers and Prometheus request by IP address."""

    def process_request(self, request: HttpRequest) -> HttpResponsePermanentRedirect | None:
        return None if request.path in ("/healthz", "/metrics") else super().process_request(request)


class _ViewOnly(BaseHandler):
    """Django's handler, with no middleware."""

    _view_middleware = _template_response_middleware = _exception_middleware = ()


def api_shortcut(get_response: View) -> View:
    """A call with a token needs no session, CSRF check or messages, so it skips the middleware after this."""
    view_only = convert_exception_to_response(_ViewOnly()._get_response)  # type: ignore[attr-defined]

    def middleware(request: HttpRequest) -> HttpResponse:
        is_call = request.path.startswith("/api/") and "HTTP_AUTHORIZATION" in request.META
        return view_only(request) if is_call else get_response(request)  # type: ignore[return-value]

    return middleware
