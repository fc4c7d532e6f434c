"""`/v1/traces`: OTLP over HTTP. It follows that protocol's responses, so it is outside the JSON API."""

import logging
from http import HTTPStatus

from django.core.exceptions import RequestDataTooBig
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt

from memoryreview.api import auth
from memoryreview.ingest.otlp import protocol, staged_spans
from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid, Refusal, TooMany, Unauthenticated

logger = logging.getLogger(__name__)

_MOST_REASONS = 5


# CSRF does not apply: this needs a bearer token, which a browser never adds by itself.
@csrf_exempt
def export_traces(request: HttpRequest) -> HttpResponse:
    """Receive OpenTelemetry spans, which become episodes once their trace is complete."""
    if request.method != "POST":
        return _failure(request, HTTPStatus.METHOD_NOT_ALLOWED, "Send spans by POST.", {"Allow": "POST"})
    try:
        return _export(request)
    except Refusal as refusal:
        status = HTTPStatus.BAD_REQUEST if isinstance(refusal, Invalid) else refusal.status
        return _failure(request, status, str(refusal), _headers(refusal))
    except RequestDataTooBig:
        message = f"The request is larger than {limits.REQUEST_BYTES // limits.MB} MB."
        return _failure(request, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message, {})
    except OperationalError as error:
        logger.warning("Cannot stage spans: %s", error)
        # An exporter sends the spans again after a 503, and drops them after a 500.
        return _failure(request, HTTPStatus.SERVICE_UNAVAILABLE, "The database is busy or out of reach.", {})


def _export(request: HttpRequest) -> HttpResponse:
    if (actor := auth.proposers(request)) is None:
        raise Unauthenticated("Send a token in the header: Authorization: Bearer TOKEN")
    encoding = request.headers.get("Content-Encoding", "")
    spans = protocol.read_request(request.body, request.content_type or "", encoding)
    rejected = staged_spans.receive(spans, actor=actor)
    why = " ".join(reason for reason, _ in rejected.most_common(_MOST_REASONS))
    content_type = _response_type(request)
    return HttpResponse(protocol.write_response(content_type, rejected.total(), why), content_type)


def _failure(request: HttpRequest, status: int, message: str, headers: dict[str, str]) -> HttpResponse:
    content_type = _response_type(request)
    return HttpResponse(protocol.write_status(content_type, message), content_type, status, headers=headers)


def _headers(refusal: Refusal) -> dict[str, str]:
    if isinstance(refusal, TooMany):
        return {"Retry-After": str(refusal.retry_after)}
    return {"WWW-Authenticate": "Bearer"} if isinstance(refusal, Unauthenticated) else {}


def _response_type(request: HttpRequest) -> str:
    return protocol.PROTOBUF if request.content_type == protocol.PROTOBUF else protocol.JSON
